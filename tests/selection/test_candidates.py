from itertools import product

import pytest

from service_core.errors import Invalid
from tests.selection.running import LINEAR, cross_validate, each, noise, signal, study_of

TABLE = signal(60, 3)


def expanded(*candidates):
    return study_of(TABLE, *candidates)[1].candidates


def test_a_grid_expands_in_place_with_its_last_key_fastest():
    grid = {"min_samples_leaf": [5, 1], "max_depth": [2, 3, None]}
    first, *trees, last = expanded(
        LINEAR, {"estimator": "decision_tree", "grid": grid}, {"estimator": "ridge"}
    )
    assert (first.model.estimator, last.model.estimator) == ("linear", "ridge")
    assert [tuple(tree.model.params.values()) for tree in trees] == list(product(*grid.values()))


@pytest.mark.parametrize(
    ("axis", "lists"),
    [
        ("nested", ["0", "01", "012"]),
        ("all_subsets", ["0", "1", "2", "01", "02", "12", "012"]),
        ([["X2", "x0"], ["x1"]], ["20", "1"]),
    ],
)
def test_lists_of_features(axis, lists):
    found = expanded(LINEAR | {"grid": {"features": axis}})
    assert ["".join(candidate.features).replace("x", "") for candidate in found] == lists


def test_a_grid_changes_a_step_where_it_stands_or_adds_it():
    steps = [{"step": "polynomial", "degree": 2}]
    [candidate] = expanded(LINEAR | {"steps": steps, "grid": {"k": [4], "degree": [3]}})
    assert candidate.shown()["steps"] == [
        {"step": "polynomial", "degree": 3},
        {"step": "select_k_best", "k": 4},
    ]


@pytest.mark.parametrize("estimator", ["lasso", "elastic_net", "ridge"])
def test_a_path_runs_from_the_intercept_to_least_squares_in_any_units(estimator):
    table = TABLE.with_columns(y=TABLE["y"] * (1e-3 if estimator == "elastic_net" else 1e4))
    result = cross_validate(
        table, {"estimator": estimator, "grid": {"alpha": "path"}, "path_length": 12}, LINEAR
    )
    alphas = [model["params"]["alpha"] for model in each(result, "model")[:12]]
    assert alphas == sorted(set(alphas), reverse=True)
    assert each(result, "complexity")[0] == pytest.approx(1, abs=0.1)
    assert each(result, "error")[11] == pytest.approx(each(result, "error")[12], rel=0.02)
    assert result["one_standard_error"] < result["best"]


@pytest.mark.parametrize(
    ("grid", "code", "words"),
    [
        ({"features": "all_subsets"}, "too_many_candidates", "8,191 points"),
        ({f"p{at}": [1, 2] for at in range(20_000)}, "too_many_candidates", "limit is 5,000"),
        ({"alpha": "path"}, "invalid_grid", "ridge, lasso and elastic_net"),
        ({"degree": "nested"}, "invalid_grid", "is for features"),
        ({"degree": [0]}, "invalid_request", "grid.degree"),
        ({"features": ["x0"]}, "invalid_grid", "a list of columns"),
        ({"features": [["y"]]}, "invalid_features", "is the target"),
        ({"fit_intercept": [True, "often"]}, "invalid_parameter", "candidate 1"),
    ],
)
def test_a_wrong_grid_is_refused(grid, code, words):
    with pytest.raises(Invalid) as refusal:
        study_of(noise(20, 13), LINEAR | {"grid": grid})
    assert (refusal.value.code, words in refusal.value.detail) == (code, True), refusal.value.detail
