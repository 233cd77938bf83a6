import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from service_core.errors import Invalid
from service_core.parts import pack

from .tables import (
    EVERY_ESTIMATOR,
    MIXED,
    category,
    fitted,
    mixed_rows,
    new_rows,
    numbers,
    quick_params,
    rows_of,
)

pytestmark = pytest.mark.filterwarnings("error")
every_estimator = pytest.mark.parametrize(("name", "task"), EVERY_ESTIMATOR)


@every_estimator
@pytest.mark.parametrize("seed", range(6))
def test_awkward_little_tables_give_finite_answers(name, task, seed):
    random = np.random.default_rng(seed)
    values, targets = mixed_rows(seed, random.integers(5, 30))
    for column in np.flatnonzero(random.random(4) < seed / 5):
        values[:, column] = random.choice([np.nan, 1])
    class_count = 8 if task == "classification" else None
    if class_count:
        targets = random.integers(0, class_count, len(values))
    steps = [{"step": "select_k_best", "k": 3}, {"step": "polynomial", "degree": 2}] if seed == 1 else []
    model = fitted(
        name, values, targets, features=MIXED, class_count=class_count, params=quick_params(name), steps=steps
    )
    assert model.compiled or name == "nearest_neighbors"
    assert np.isfinite(model.predict(rows_of(values))).all()
    assert model.predict(new_rows()).shape == (200, class_count or 1)


@every_estimator
def test_one_class_or_one_value_is_always_predicted(name, task):
    class_count, expected = (3, [0, 1, 0]) if task == "classification" else (None, [1])
    model = fitted(name, mixed_rows(0, 20)[0], np.ones(20), features=MIXED, class_count=class_count)
    assert_array_equal(model.predict(new_rows(2)), [expected] * 2)


def test_the_seed_alone_decides_a_forest():
    first, again, other = (
        pack(fitted("extra_trees", *mixed_rows(0, 50), params={"n_estimators": 3}, seed=seed))
        for seed in (2**40, 2**40, 1)
    )
    assert first == again != other


@pytest.mark.parametrize("name", ["linear", "random_forest", "gradient_boosting"])
def test_a_level_that_the_training_rows_lack_counts_as_unseen(name):
    model = fitted(name, *mixed_rows(0, 300), features=MIXED, params=quick_params(name))
    in_the_table, outside = model.predict(rows_of([[0, 0, 0, 6], [0, 0, 0, 50]]))
    assert in_the_table == outside


@pytest.mark.parametrize("name", ["linear", "random_forest", "gradient_boosting", "nearest_neighbors"])
def test_ten_thousand_levels_keep_their_commonest_apart(name):
    codes = np.concatenate([np.arange(10_000), np.repeat([17, 9_000], 200)])
    targets = 10.0 * (codes == 17) - 10 * (codes == 9_000)
    params = {"learning_rate": 1, "max_iter": 3} if name == "gradient_boosting" else quick_params(name)
    model = fitted(name, codes[:, np.newaxis], targets, features=[category(10_000)], params=params)
    assert max(step.outputs for step in model.steps) <= 100
    assert_allclose(
        model.predict(rows_of([[17], [9_000], [5_000], [10_000]]))[:, 0], [10, -10, 0, 0], atol=0.1
    )


@pytest.mark.parametrize("class_count", [None, 2])
def test_one_split_of_a_tree_parts_any_subset_of_levels(class_count):
    codes = np.tile(np.arange(10), 5)[:, np.newaxis]
    options = {"features": [category(10)], "class_count": class_count, "params": {"max_depth": 1}}
    model = fitted("decision_tree", codes, codes[:, 0] % 2, **options)
    assert_array_equal(model.predict(rows_of(codes))[:, -1], codes[:, 0] % 2)


def test_a_tree_cannot_read_the_targets_from_a_column_of_ids():
    values = np.column_stack([np.arange(100), np.arange(100) % 2])
    targets = values[:, 1] + np.random.default_rng(0).normal(size=100)
    model = fitted("decision_tree", values, targets, features=[category(100), *numbers(1)])
    assert len(np.unique(model.predict(rows_of(values)))) == 2


@pytest.mark.parametrize(
    ("name", "recipe", "words"),
    [
        ("poisson", {}, "negative"),
        ("nearest_neighbors", {"params": {"n_neighbors": 31}}, "these 30 training rows.*not 31"),
        ("gradient_boosting", {"params": {"loss": "quantile"}}, "quantile"),
        ("gradient_boosting", {"params": {"monotonic_cst": [1]}}, "monotonic_cst"),
        ("random_forest", {"params": {"bootstrap": False, "max_samples": 0.5}}, "max_sample"),
        ("linear", {"steps": [{"step": "polynomial", "degree": 20}]}, "the limit is 10,000"),
    ],
)
def test_a_fit_that_cannot_work_says_why(name, recipe, words):
    values, targets = mixed_rows(0, 30)
    with pytest.raises(Invalid, match=words):
        fitted(name, values, targets - 1, **recipe)


def test_values_too_large_to_square_are_named_as_such():
    with pytest.raises(Invalid, match="too large"):
        fitted("linear", [[1e300], [-1e300], [0]], [1, 2, 3])
