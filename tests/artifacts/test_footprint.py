import numpy as np
import pytest
import treelite.sklearn
from sklearn import ensemble

from service_core.models.artifacts.footprint import Footprint
from service_core.models.steps import Rescale
from service_core.parts import pack, unpack
from service_core.tables.schema import Rows
from tests.artifacts.serving import features_and_rows, stored, task


def smooth(generator, size):
    values = generator.normal(size=(size, 5))
    return values, values[:, 0] + values[:, 1] * values[:, 2] + generator.normal(size=size)


def discrete(generator, size):
    """Only 81 different rows."""
    values = generator.integers(0, 3, (size, 4)).astype(float)
    return values, values.sum(axis=1) + generator.normal(size=size)


def one_column(generator, size):
    """Leaves are the gaps between training rows, which fresh rows fill most evenly."""
    return generator.random((size, 1)), generator.normal(size=size)


ESTIMATORS = {
    "forest": lambda: ensemble.RandomForestRegressor(8, random_state=0),
    "shallow forest": lambda: ensemble.RandomForestRegressor(20, max_depth=5, random_state=0),
    "tree": lambda: ensemble.RandomForestRegressor(1, bootstrap=False, random_state=0),
    "extra trees": lambda: ensemble.ExtraTreesRegressor(5, random_state=0),
    "boosting": lambda: ensemble.GradientBoostingRegressor(n_estimators=40, random_state=0),
    "histograms": lambda: ensemble.HistGradientBoostingRegressor(
        max_iter=20, early_stopping=True, random_state=0
    ),
}


def footprint_of(name, values, targets, steps=()):
    model = treelite.sklearn.import_model(ESTIMATORS[name]().fit(values, targets))
    precision = np.float64 if name == "histograms" else np.float32
    return unpack(Footprint, pack(Footprint.of(model, steps, precision=precision)))


@pytest.mark.parametrize("name", ESTIMATORS)
def test_training_rows_are_seen_alone_and_in_their_whole_table(name):
    values, targets = smooth(np.random.default_rng(0), 1_200)
    footprint = footprint_of(name, values[:900], targets[:900])
    for size in (900, 1_000, 1_200):
        assert footprint.left_by(Rows(values[:size][::-1], {}))
    assert not footprint.left_by(Rows(values[900:], {}))


@pytest.mark.parametrize("draw", [smooth, discrete, one_column])
@pytest.mark.parametrize("name", ESTIMATORS)
def test_fresh_rows_are_never_taken_for_training_rows(name, draw):
    generator = np.random.default_rng(1)
    footprint = footprint_of(name, *draw(generator, 400))
    for size in (400, 400, 530, 800, 1_000, 1_590, 40_000):
        assert not footprint.left_by(Rows(draw(generator, size)[0], {}))


def test_rows_go_through_the_steps():
    values, targets = smooth(np.random.default_rng(0), 300)
    step = Rescale.of(5, np.array([3, 0, 1]), shift=2.0)
    assert footprint_of("forest", step.apply(values), targets, (step,)).left_by(Rows(values, {}))


@pytest.mark.parametrize("name", ["amount", "two"])
@pytest.mark.parametrize("library", ["xgboost", "lightgbm"])
def test_boosters_files_show_their_training_table(tmp_path, library, name):
    try:
        module = __import__(library)
    except OSError:
        pytest.skip("LightGBM needs the system's OpenMP library, libgomp")
    table, targets = task(name, 4_000)
    if library == "xgboost":
        params = {"objective": "binary:logistic" if name == "two" else "reg:squarederror", "nthread": 1}
        training = module.DMatrix(table[:1_080], targets[:1_080], enable_categorical=True)
    else:
        params = {"objective": "binary" if name == "two" else "l2", "num_threads": 1, "verbose": -1}
        params["zero_as_missing"], training = True, module.Dataset(table[:1_080], targets[:1_080])
    module.train(params, training, 20).save_model(path := tmp_path / "model.json")
    artifact = stored(path)
    _, rows = features_and_rows(artifact, table)
    assert artifact.footprint.left_by(rows.take(slice(1_200)))
    assert artifact.footprint.left_by(rows.take(slice(1_080)))
    assert not artifact.footprint.left_by(rows.take(slice(1_080, None)))
