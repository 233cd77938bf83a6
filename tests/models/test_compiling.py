import numpy as np
import pytest
import treelite
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import ensemble
from treelite.model_builder import Metadata, ModelBuilder, PostProcessorFunc, TreeAnnotation

from service_core.models import compiling, fitting
from service_core.models.links import LINKS
from service_core.models.saved_estimator import answers_of
from service_core.models.tree_reading import read_trees

from .tables import EVERY_ESTIMATOR, MIXED, fitted, mixed_rows, new_rows, quick_params, stored_and_loaded

CASES = [
    (name, class_count)
    for name, task in EVERY_ESTIMATOR
    for class_count in ([None] if task == "regression" else [2, 3])
]


@pytest.fixture
def fit_with_original(monkeypatch):
    """Gives a model of mixed rows, and what scikit-learn's own estimator answers for `new_rows`."""
    originals = []

    def keep_original(estimator, *args, **options):
        originals.append(estimator)
        return compiling.model_of(estimator, *args, **options)

    def fit(name, class_count):
        values, targets = mixed_rows(0, 300)
        if class_count:
            targets = np.digitize(targets, [1.5, 3][: class_count - 1])
        params = quick_params(name) | ({"alpha": 0.05} if name in ("lasso", "elastic_net") else {})
        model = fitted(name, values, targets, features=MIXED, class_count=class_count, params=params)
        values = new_rows().values
        for step in model.steps:
            values = step.apply(values)
        return model, answers_of(originals[-1], values)

    monkeypatch.setattr(fitting, "model_of", keep_original)
    return fit


@pytest.mark.parametrize(("name", "class_count"), CASES)
def test_every_estimator_matches_scikit_learn(fit_with_original, name, class_count):
    model, expected = fit_with_original(name, class_count)
    assert model.compiled == (name != "nearest_neighbors")
    assert_allclose(model.predict(new_rows()), expected, rtol=1e-12, atol=1e-14)


@pytest.mark.parametrize(("name", "class_count"), CASES)
def test_the_original_serves_when_the_compiled_model_differs(
    fit_with_original, monkeypatch, name, class_count
):
    monkeypatch.setattr(compiling, "LINKS", dict.fromkeys(LINKS, lambda margins: margins + 1))
    model, expected = fit_with_original(name, class_count)
    assert not model.compiled
    assert model.why_not_compiled
    assert_allclose(stored_and_loaded(model).predict(new_rows()), expected, rtol=1e-12, atol=1e-14)


def around(thresholds):
    """Each threshold, and its neighbours in both precisions, and the points at which rounding turns."""
    single = thresholds.astype(np.float32)
    halves = [(single.astype(float) + np.nextafter(single, end)) / 2 for end in (-np.inf, np.inf)]
    points = np.concatenate([thresholds, single, *halves])
    return np.concatenate([points, np.nextafter(points, -np.inf), np.nextafter(points, np.inf)])


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "estimator",
    [
        ensemble.RandomForestRegressor(4),
        ensemble.ExtraTreesRegressor(4),
        ensemble.HistGradientBoostingRegressor(max_iter=5),
        ensemble.HistGradientBoostingRegressor(max_iter=5, loss="quantile", quantile=0.9),
    ],
)
def test_trees_match_scikit_learn_to_the_bit_on_a_split(estimator, seed):
    values, targets = mixed_rows(seed, 300)
    values = values[:, :1] * 10.0 ** (4 * seed)
    head, _ = compiling.compile_estimator(
        estimator.set_params(random_state=seed).fit(values, targets), values
    )
    thresholds = head.nodes["threshold"][head.nodes["left"] > 0]
    probes = np.append(around(thresholds[thresholds < 1e38]), np.nan)[:, np.newaxis]
    assert_array_equal(head.apply(probes)[:, 0], estimator.predict(probes))


@pytest.mark.parametrize("leaf_rows", [1, 3, 100])
def test_a_forest_of_many_classes_matches_scikit_learn_and_stores_no_leaf_twice(leaf_rows):
    values, classes = np.random.default_rng(0).normal(size=(600, 4)), np.arange(600) % 150
    forest = ensemble.ExtraTreesClassifier(5, min_samples_leaf=leaf_rows, random_state=0).fit(values, classes)
    head, _ = compiling.head_of(forest)
    assert_array_equal(head.apply(values + 0.1), forest.predict_proba(values + 0.1))
    assert len(np.unique(head.leaves, axis=0)) == len(head.leaves)


@pytest.mark.parametrize("loss", ["poisson", "gamma"])
def test_boosting_keeps_its_log_link(loss):
    model = fitted("gradient_boosting", *mixed_rows(0, 200), params={"loss": loss, "max_iter": 3})
    assert model.link == "exponential"


def other_librarys_model(precision, operator, listed_go_right):
    """A number split over a category split, with children numbered before their parents."""
    builder = ModelBuilder(
        threshold_type=precision,
        leaf_output_type=precision,
        metadata=Metadata(2, "kBinaryClf", False, 1, [1], (1, 1)),
        tree_annotation=TreeAnnotation(1, [0], [0]),
        postprocessor=PostProcessorFunc("sigmoid"),
        base_scores=[0.25],
    )
    builder.start_tree()
    builder.start_node(0)
    builder.numerical_test(
        0, 0.1, default_left=listed_go_right, opname=operator, left_child_key=4, right_child_key=1
    )
    builder.end_node()
    for key in (1, 2, 3):
        builder.start_node(key)
        builder.leaf(key / 2)
        builder.end_node()
    builder.start_node(4)
    builder.categorical_test(
        1,
        default_left=True,
        category_list=[0, 3, 300],
        category_list_right_child=listed_go_right,
        left_child_key=3,
        right_child_key=2,
    )
    builder.end_node()
    builder.end_tree()
    return builder.commit()


@pytest.mark.parametrize("listed_go_right", [False, True])
@pytest.mark.parametrize("operator", ["<", "<="])
@pytest.mark.parametrize("precision", ["float32", "float64"])
def test_other_librarys_splits_match_treelites_own_predictor(precision, operator, listed_go_right):
    model = other_librarys_model(precision, operator, listed_go_right)
    amounts = [*around(np.array([0.1])), np.nan, np.inf, -np.inf]
    values = np.array([(amount, code) for amount in amounts for code in (0, 1, 3, 300, 301, 1e6, -1, np.nan)])
    head, link = read_trees(model, precision=getattr(np, precision))
    expected = treelite.gtil.predict(model, values.astype(precision)).ravel()
    assert_allclose(LINKS[link](head.apply(values))[:, 1], expected, rtol=1e-6)
