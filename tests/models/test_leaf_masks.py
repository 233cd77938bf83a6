import numpy as np
import pytest
import treelite
from lightgbm import LGBMRegressor
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from xgboost import XGBClassifier

from service_core.models import trees
from service_core.models.tree_reading import read_trees

FROM_SCIKIT_LEARN = treelite.sklearn.import_model


@pytest.mark.filterwarnings("ignore:invalid value encountered in cast")
@pytest.mark.parametrize(
    ("estimator", "options", "read", "masked"),
    [
        (HistGradientBoostingClassifier(max_iter=12, categorical_features=[0]), {}, FROM_SCIKIT_LEARN, True),
        (RandomForestClassifier(32, max_leaf_nodes=64, random_state=0), {}, FROM_SCIKIT_LEARN, True),
        (RandomForestClassifier(32, max_depth=7, random_state=0), {}, FROM_SCIKIT_LEARN, False),
        (
            XGBClassifier(n_estimators=12, max_depth=4, n_jobs=1),
            {},
            lambda model: treelite.frontend.from_xgboost(model.get_booster()),
            True,
        ),
        (
            LGBMRegressor(n_estimators=32, n_jobs=1, verbose=-1),
            {"categorical_feature": [0]},
            lambda model: treelite.frontend.from_lightgbm(model.booster_),
            True,
        ),
    ],
)
def test_a_long_batch_gets_the_walks_margins_to_the_last_bit(estimator, options, read, masked, monkeypatch):
    generator = np.random.default_rng(0)
    values = generator.normal(size=(5000, 4)).round(2)
    values[:, 0] = generator.integers(0, 8, len(values))
    classes = np.digitize(np.sin(2 * values).sum(axis=1) + generator.normal(size=len(values)), [-1, 1])
    values[generator.random(values.shape) < 0.1] = np.nan
    model, _ = read_trees(read(estimator.fit(values[:600], classes[:600], **options)), precision=np.float64)
    values[600:605] = np.array([np.inf, -np.inf, 99, -1, 0.5])[:, np.newaxis]
    thresholds = model.nodes["threshold"][:1000]
    values[1000 : 1000 + len(thresholds), 1:] = thresholds[:, np.newaxis]
    walked = np.concatenate([model.apply(part) for part in np.split(values, 5)])
    if masked:
        monkeypatch.delattr(trees, "walked_margins")
    np.testing.assert_array_equal(model.apply(values), walked)
