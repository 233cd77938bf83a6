import subprocess
import sys

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from pydantic import ValidationError

from service_core.errors import Invalid
from service_core.models.committees import LeftOut
from service_core.models.fitting import fit_model
from service_core.models.leave_one_out import has_shortcut, leave_each_out
from service_core.models.recipes import Recipe
from service_core.parts import pack, unpack
from service_core.stats.selection import leaving_out
from service_core.stats.selection.linear_fit import LinearFit
from tests.real_tables import real_table

from .tables import MIXED, category, mixed_rows, numbers, rows_of

RECIPES = {
    "linear": {"estimator": "linear"},
    "through zero": {"estimator": "linear", "params": {"fit_intercept": False}},
    "ridge": {"estimator": "ridge"},
    "strong ridge": {"estimator": "ridge", "params": {"alpha": 300}},
    "ridge through zero": {"estimator": "ridge", "params": {"alpha": 5, "fit_intercept": False}},
    "unscaled ridge": {"estimator": "ridge", "params": {"alpha": 5}, "standardize": False},
}
COUNT = 30


def polynomial(degree):
    return [{"step": "polynomial", "degree": degree}]


def altered(**columns):
    """Three numbers and a category, with some replaced by a function of the table."""
    random = np.random.default_rng(0)
    values = np.column_stack([random.normal([0, 50, 3], [1, 20, 0.1], (COUNT, 3)), np.arange(COUNT) % 3 + 1])
    for name, column in columns.items():
        values[:, "abck".index(name)] = column(values)
    return values


def starting(column, *cells):
    return lambda values: np.append(cells, values[len(cells) :, column])


# Each with how many rows may need a real refit.
TABLES = {
    "plain": (altered(), 0),
    "constant": (altered(a=lambda _: 0.1, k=lambda _: 2), 0),
    "collinear": (altered(c=lambda values: values[:, 0] + values[:, 1]), 0),
    "collinear with a level": (altered(c=lambda values: values[:, 3] == 2), 0),
    "collinear but for one row": (altered(c=lambda values: values[:, 0] + np.eye(COUNT)[4]), 1),
    "constant but for one row": (altered(a=lambda _: np.eye(COUNT)[4]), 1),
    "an outlier": (altered(a=starting(0, 1e7)), 1),
    "lone levels": (altered(k=starting(3, 0, 5, np.nan)), 3),
    "levels of two rows": (altered(k=starting(3, 0, 0, 5, 5)), 0),
    "a lone gap": (altered(b=starting(1, np.nan)), 1),
    "gaps": (altered(a=starting(0, *[np.nan] * 9), b=starting(1, 1, np.nan, np.nan)), 0),
    "the same gaps": (altered(a=starting(0, *[np.nan] * 5), b=starting(1, *[np.nan] * 5)), 0),
    "nearly all gaps": (altered(a=starting(0, *[np.nan] * 28), b=starting(1, *[np.nan] * 29)), 3),
    "an empty column": (altered(a=lambda _: np.nan, k=lambda _: np.nan), 0),
}


def noisy(values):
    return np.nan_to_num(values[:, 0]).clip(-3, 3) + np.random.default_rng(1).normal(5, 1, len(values))


def strange_rows():
    """With gaps, levels and combinations that the training rows lack."""
    values, _ = mixed_rows(1, 40)
    values[::9, 3], values[1::9, 3] = 6, 7
    return values


def matching_refits(recipe, features, values, targets, new, tolerance=1e-9):
    recipe, rows, new, everyone = Recipe(**recipe), rows_of(values), rows_of(new), np.arange(len(values))
    assert has_shortcut(recipe, rows)
    committee = leave_each_out(recipe, features, rows, targets)
    committee = unpack(type(committee), pack(committee))
    refits = [
        fit_model(recipe, features, rows.take(others), targets[others], class_count=None, seed=0)
        for others in (np.delete(everyone, row) for row in everyone)
    ]
    expected = np.stack([refit.predict(new) for refit in refits], axis=1)
    assert_allclose(committee.predict(new), expected, rtol=tolerance, atol=tolerance * np.abs(targets).mean())
    own = np.vstack([refit.predict(rows.take([row])) for row, refit in enumerate(refits)])
    assert_allclose(committee.held_out(rows, everyone), own, rtol=tolerance, atol=tolerance)
    return committee


@pytest.mark.parametrize("recipe", RECIPES)
@pytest.mark.parametrize("table", TABLES)
def test_members_match_refits(table, recipe):
    values, most_refits = TABLES[table]
    committee = matching_refits(RECIPES[recipe], MIXED, values, noisy(values), strange_rows(), 1e-8)
    assert len(committee.refitted) <= most_refits


@pytest.mark.parametrize("recipe", RECIPES)
@pytest.mark.parametrize("table", ["plain", "constant", "collinear with a level", "levels of two rows"])
def test_polynomials_match_refits(table, recipe):
    values, _ = TABLES[table]
    # There, reversing the rows moves a refit's own answers in the sixth digit.
    tolerance = 1e-5 if (table, recipe) == ("constant", "through zero") else 1e-8
    recipe = RECIPES[recipe] | {"steps": polynomial(2)}
    committee = matching_refits(recipe, MIXED, values, noisy(values), strange_rows(), tolerance)
    assert table != "plain" or not committee.refits


@pytest.mark.parametrize("recipe", RECIPES)
@pytest.mark.parametrize("shape", [(2, 1), (3, 2), (12, 40), (4, 1_001)])
def test_few_rows_match_refits(shape, recipe):
    values, new = np.random.default_rng(2).normal(size=(2, *shape))
    committee = matching_refits(RECIPES[recipe], numbers(shape[1]), values, noisy(values), new)
    assert (shape, recipe) != ((12, 40), "ridge") or len(committee.refitted) < 6


@pytest.mark.parametrize("recipe", ["linear", "ridge through zero"])
@pytest.mark.parametrize("odd", [2, 3, 1e13])
def test_targets_that_are_constant_without_a_row_match_refits(odd, recipe):
    matching_refits(
        RECIPES[recipe], MIXED, altered(), np.append(odd, np.full(COUNT - 1, 2.0)), strange_rows()
    )


@pytest.mark.parametrize("levels", [101, 110])
def test_pooled_levels_match_refits(levels):
    counts = np.ones(levels, int)
    counts[:3], counts[-2] = 3, 2
    values = np.repeat(np.arange(levels), counts)[:, np.newaxis]
    new = np.append(np.arange(levels + 1), np.nan)[:, np.newaxis]
    assert isinstance(
        matching_refits(RECIPES["ridge"], [category(levels)], values, noisy(values), new), LeftOut
    )


def test_blocks_of_rows_join_up(monkeypatch):
    monkeypatch.setattr(leaving_out, "_BLOCK_CELLS", 50)
    matching_refits(RECIPES["ridge"], MIXED, *mixed_rows(3, 60), strange_rows())


@pytest.mark.parametrize("recipe", ["linear", "ridge", "unscaled ridge"])
def test_longley_matches_refits(recipe):
    longley = sm.datasets.longley.load_pandas()
    values = longley.exog.to_numpy()
    matching_refits(RECIPES[recipe], numbers(6), values, longley.endog.to_numpy(), values, 1e-10)


@pytest.mark.parametrize(
    ("degree", "error"), [(1, 24.2315135179292), (2, 19.2482131244897), (5, 19.0332138547041)]
)
def test_leave_one_out_error_matches_r_on_auto(degree, error):
    auto = real_table("auto")
    rows, mpg = rows_of(auto.select("horsepower").to_numpy()), auto["mpg"].to_numpy()
    committee = leave_each_out(Recipe(estimator="linear", steps=polynomial(degree)), numbers(1), rows, mpg)
    assert not committee.refits
    assert np.mean((committee.held_out(rows, np.arange(len(mpg)))[:, 0] - mpg) ** 2) == pytest.approx(
        error, rel=1e-11
    )


def test_leverages_and_left_out_residuals_match_statsmodels():
    values = altered()
    fit = LinearFit.of(values, noisy(values))
    influence = sm.OLS(noisy(values), sm.add_constant(values)).fit().get_influence()
    assert_allclose(fit.leverages, influence.hat_matrix_diag)
    (block,) = leaving_out.without_each_row(fit, values, standardized=False)
    assert_allclose(fit.targets - block.predictions, influence.resid_press)


def test_blocks_predict_the_rows_that_they_left_out():
    values = altered()
    values = (values - values.mean(axis=0)) / values.std(axis=0)
    fit = LinearFit.of(values, noisy(values), penalty=10)
    (block,) = leaving_out.without_each_row(fit, values, standardized=True)
    assert_allclose(
        block.predictions, block.intercepts + (block.weights * values).sum(axis=1), equal_nan=False
    )


def test_a_row_gets_the_same_bits_alone_and_in_a_batch():
    values, _ = TABLES["lone levels"]
    committee = leave_each_out(Recipe(estimator="ridge"), MIXED, rows_of(values), noisy(values))
    alone = [committee.predict(rows_of([row])) for row in strange_rows()]
    assert_array_equal(committee.predict(rows_of(strange_rows())), np.vstack(alone))


@pytest.mark.parametrize(
    "recipe",
    [
        {"estimator": "lasso"},
        {"estimator": "linear", "params": {"positive": True}},
        {"estimator": "linear", "params": {"tol": 0.1}},
        {"estimator": "ridge", "params": {"solver": "sag"}},
        {"estimator": "ridge", "params": {"alpha": 0}},
        {"estimator": "ridge", "params": {"alpha": [1]}},
        {"estimator": "ridge", "steps": [{"step": "select_k_best", "k": 2}]},
        {"estimator": "ridge", "steps": polynomial(2)},
    ],
)
def test_there_is_no_shortcut_where_it_would_not_be_exact(recipe):
    assert not has_shortcut(Recipe(**recipe), rows_of(TABLES["gaps"][0]))


def test_too_many_refits_are_refused():
    values = np.arange(2_001.0)[:, np.newaxis] % 2
    with pytest.raises(Invalid, match="needs 2,001 refits"):
        leave_each_out(
            Recipe(estimator="linear", steps=polynomial(2)), numbers(1), rows_of(values), noisy(values)
        )


@pytest.mark.parametrize(
    "damage",
    [
        {"complete": [0, 1, 4]},
        {"means": np.zeros((COUNT - 1, 3))},
        {"refitted": [0, 1, COUNT]},
        {"refitted": [1, 0, 2]},
        {"refits": None},
        {"weights": np.zeros((2, COUNT))},
    ],
)
def test_a_damaged_committee_is_refused(damage):
    values, _ = TABLES["lone levels"]
    committee = leave_each_out(Recipe(estimator="ridge"), MIXED, rows_of(values), noisy(values))
    with pytest.raises(ValidationError):
        LeftOut(**dict(committee) | damage)


def test_asking_for_a_shortcut_needs_no_scikit_learn():
    script = "import sys, service_core.models.leave_one_out; assert 'sklearn' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True)
