import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from numba.extending import is_jitted
from numpy.testing import assert_allclose, assert_array_equal

from service_core.errors import Invalid
from service_core.models import linear, links, steps, trees, walks
from service_core.models.warmup import warm_kernels
from service_core.parts import pack
from service_core.tables.schema import Rows

from .tables import (
    EVERY_ESTIMATOR,
    MIXED,
    Holder,
    fitted,
    mixed_model,
    mixed_rows,
    new_rows,
    rows_of,
    stored_and_loaded,
)

every_estimator = pytest.mark.parametrize(("name", "task"), EVERY_ESTIMATOR)


def one_by_one(model, rows):
    return np.concatenate([model.predict(rows.take(slice(i, i + 1))) for i in range(len(rows))])


@every_estimator
def test_a_stored_model_answers_as_before(name, task):
    model = mixed_model(name, task)
    assert_array_equal(stored_and_loaded(model).predict(new_rows()), model.predict(new_rows()))


@pytest.mark.parametrize("name", ["random_forest", "nearest_neighbors"])
def test_a_stored_model_holds_each_array_once(name):
    model = mixed_model(name, "regression")
    assert len(pack(Holder(model=model))) < len(pack(model)) + 100


@every_estimator
def test_a_row_answers_the_same_alone_or_in_a_batch(name, task):
    model = mixed_model(name, task)
    assert_array_equal(one_by_one(model, new_rows()), model.predict(new_rows()))
    assert model.predict(new_rows(0)).shape == (0, model.outputs)


@pytest.mark.parametrize(
    "params", [{}, {"weights": "distance"}, {"metric": "cosine"}, {"algorithm": "brute"}]
)
def test_tied_neighbours_answer_the_same_alone_or_in_a_batch(params):
    random = np.random.default_rng(0)
    values = random.integers(0, 2, (400, 20))
    model = fitted("nearest_neighbors", values[40:], random.normal(size=360), params=params)
    assert_array_equal(one_by_one(model, rows_of(values[:40])), model.predict(rows_of(values[:40])))


@pytest.mark.parametrize("name", [name for name, task in EVERY_ESTIMATOR if task == "classification"])
def test_a_class_absent_from_training_gets_no_probability(name):
    probabilities = mixed_model(name, "classification").predict(new_rows())
    assert probabilities.any(axis=0).tolist() == [True, False, True, True]
    assert_allclose(probabilities.sum(axis=1), 1)


def test_a_large_batch_takes_little_more_memory_than_its_answer():
    steps = [{"step": "polynomial", "degree": 8}]
    model = fitted("ridge", *mixed_rows(0, 300), features=MIXED, steps=steps)
    few = model.predict(new_rows(100))
    rows = rows_of(np.tile(new_rows(100).values, (500, 1)))
    tracemalloc.start()
    answers = model.predict(rows)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 20 * 2**20
    assert_array_equal(answers, np.tile(few, (500, 1)))


def test_rows_of_another_width_never_reach_a_kernel():
    with pytest.raises(ValueError, match="reads 4 features"):
        mixed_model("linear", "regression").predict(rows_of([[1, 2, 3]]))


def test_only_compiled_models_may_run_on_the_event_loop():
    costs = [
        mixed_model(name, "regression").row_cost for name in ("linear", "extra_trees", "nearest_neighbors")
    ]
    assert 0 < costs[0] < costs[1] < 100 < costs[2] == np.inf


def test_warming_compiles_the_only_signature_that_each_kernel_needs():
    warm_kernels()
    values = np.asfortranarray(new_rows().values)
    values.flags.writeable = False
    for name, task in EVERY_ESTIMATOR:
        stored_and_loaded(mixed_model(name, task)).predict(Rows(values, {}))
    kernels = [
        each
        for module in (linear, links, steps, trees, walks)
        for each in vars(module).values()
        if is_jitted(each)
    ]
    assert all(len(kernel.signatures) <= 1 for kernel in kernels)


def test_serving_and_checking_a_plain_recipe_load_no_fitting_library():
    script = """
import sys
from service_core.models import catalog, recipes
catalog.check_recipe(recipes.Recipe(estimator="ridge"), "regression")
assert "numba" not in sys.modules
from service_core.models import model, warmup
assert not {"sklearn", "skops", "treelite", "polars"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def tampered_copies(part, random):
    """Copies of `part`, unchecked, each with one number changed or one array cut short."""
    for name, value in part:
        if isinstance(value, np.ndarray) and value.size:
            changes = [value[:-1], *(tampered_array(value, random) for _ in range(6))]
        elif isinstance(value, tuple):
            changes = [
                (*value[:i], changed, *value[i + 1 :])
                for i, step in enumerate(value)
                for changed in tampered_copies(step, random)
            ]
        elif isinstance(value, int):
            changes = [value - 1, value + 1]
        else:
            changes = tampered_copies(value, random) if hasattr(value, "kind") else []
        yield from (part.model_copy(update={name: changed}) for changed in changes)


def tampered_array(array, random):
    array = array.copy()
    cells = array[random.choice(array.dtype.names)] if array.dtype.names else array.reshape(-1)
    cells[random.integers(len(cells))] = np.array(random.choice([-1, 0, 1, 5, 99, 2**31])).astype(cells.dtype)
    return array


@pytest.mark.parametrize("name", ["logistic", "random_forest", "gradient_boosting"])
def test_a_tampered_model_is_refused_or_stays_inside_its_arrays(name, monkeypatch):
    model = mixed_model(name, "classification")
    # As plain Python, a kernel raises where its machine code would read past an array.
    monkeypatch.setattr(walks, "_prefetch", lambda *_: None)
    for module in (linear, steps, walks, trees):
        for attribute, kernel in vars(module).items():
            if is_jitted(kernel) and kernel is not trees._are_sound:
                monkeypatch.setattr(module, attribute, kernel.py_func)
    for copy in tampered_copies(model, np.random.default_rng(0)):
        try:
            loaded = stored_and_loaded(copy)
        except Invalid:
            continue
        with np.errstate(all="ignore"):
            assert loaded.predict(new_rows(4)).shape == (4, loaded.outputs)


@pytest.mark.parametrize(
    ("node", "field", "index"),
    [(1, "left", 1), (2, "left", 1), (0, "left", 2**32 - 1), (0, "operand", 99), (-1, "operand", 10**6)],
)
def test_a_node_that_loops_or_points_outside_is_refused(node, field, index):
    model = mixed_model("random_forest", "regression")
    nodes = model.head.nodes.copy()
    nodes[field][node] = index
    with pytest.raises(Invalid, match="a node's index is out of range"):
        stored_and_loaded(model.model_copy(update={"head": model.head.model_copy(update={"nodes": nodes})}))


def test_many_margins_are_the_same_in_a_batch_as_alone():
    generator = np.random.default_rng(0)
    head = linear.Linear(weights=generator.normal(size=(20, 7)), intercepts=generator.normal(size=20))
    values = generator.normal(size=(150, 7))
    assert_array_equal(head.apply(values), np.vstack([head.apply(row) for row in np.split(values, 150)]))
    assert_allclose(head.apply(values), values @ head.weights.T + head.intercepts, atol=1e-14)
