import numpy as np
import pytest
import sklearn
from sklearn import cluster, ensemble, tree

from service_core.errors import Conflict, Invalid
from service_core.models.skops_files import dump, load

from .tables import mixed_model, mixed_rows, stored_and_loaded

VALUES, TARGETS = mixed_rows(0, 200)


@pytest.mark.parametrize(
    ("field", "symptom"), [("check_answers", "gives other answers"), ("file", "does not load")]
)
def test_a_changed_model_refuses_and_names_both_versions(field, symptom):
    model = mixed_model("nearest_neighbors", "regression")
    changes = {field: getattr(model.estimator, field) + 1, "versions": {"scikit-learn": "0.24"}}
    saved = model.estimator.model_copy(update=changes)
    with pytest.raises(
        Conflict, match=f"scikit-learn 0.24.*scikit-learn {sklearn.__version__}.*{symptom}"
    ) as refusal:
        stored_and_loaded(model.model_copy(update={"estimator": saved}))
    assert refusal.value.code == "model_changed"


def test_an_estimator_off_the_list_is_refused_even_inside_another():
    forest = ensemble.RandomForestRegressor(1).fit(VALUES, TARGETS)
    forest.estimators_.append(cluster.KMeans())
    with pytest.raises(Invalid, match="KMeans"):
        load(dump(forest))


def test_a_function_off_the_list_is_refused():
    with pytest.raises(Invalid, match="print"):
        load(dump(tree.DecisionTreeRegressor(criterion=print)))


@pytest.mark.parametrize(
    ("field", "index"), [("children_left", 0), ("children_right", 10**6), ("feature", 4)]
)
def test_a_trees_bad_index_is_refused_before_it_is_followed(field, index):
    estimator = tree.DecisionTreeRegressor().fit(VALUES, TARGETS)
    getattr(estimator.tree_, field)[0] = index
    with pytest.raises(ValueError, match="out of range"):
        load(dump(estimator))


@pytest.mark.parametrize(("field", "index"), [("left", 0), ("feature_idx", -1), ("bitset_idx", 99)])
def test_a_boosted_trees_bad_index_is_refused_before_it_is_followed(field, index):
    estimator = ensemble.HistGradientBoostingRegressor(max_iter=1, categorical_features=[3]).fit(
        VALUES, TARGETS
    )
    nodes = estimator._predictors[0][0].nodes
    nodes[field][np.argmax(nodes["is_categorical"])] = index
    with pytest.raises(ValueError, match="out of range"):
        load(dump(estimator))
