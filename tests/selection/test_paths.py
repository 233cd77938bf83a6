"""Each fast path of the linear models, against refits to each fold's own rows."""

from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import lars_path

from service_core.models.fitting import fit_briefly
from service_core.models.paths import cross_predict, cross_squared_errors, path_key, penalty_path
from service_core.models.recipes import Recipe
from service_core.models.whole_fits import fit_whole
from service_core.stats.selection import folds as schemes
from service_core.stats.selection.folds import Folds
from service_core.stats.selection.lasso_path import lasso_path
from service_core.stats.selection.summaries import Summary, of_training_rows
from service_core.tables.frames import describe_features, frame_rows
from tests.real_tables import real_table
from tests.selection.running import signal

ROWS = 24
ROW, PLAIN = pl.int_range(ROWS), signal(ROWS, 3)
KINDS = np.array(list("bcd"))[np.arange(ROWS) % 3]
TABLES = {
    "plain": PLAIN,
    "uneven": PLAIN.with_columns(pl.col("x0") * 1e7, pl.col("x1") + 1e5, pl.col("y") + 1e4),
    "lone": PLAIN.with_columns(flat=0.1, lone=pl.when(ROW == 0).then(3.3).otherwise(0.7)),
    "gaps": PLAIN.with_columns(pl.when(ROW % 5 > 0).then("x0")),
    "levels": PLAIN.with_columns(kind=KINDS).with_columns(pl.when(ROW % 7 > 0).then("kind")),
    "rare first level": PLAIN.with_columns(kind=np.where(np.arange(ROWS) == 20, "a", KINDS)),
    "wide": signal(ROWS, 30),
}
ONES = np.zeros(ROWS, np.int64)
FOLDS = {
    "repeated": schemes.k_fold(ONES, 3, 2, np.random.default_rng(0)),
    "holdout": schemes.holdout(ONES, 0.25, 2, np.random.default_rng(0)),
    "time": schemes.forward_in_time(np.arange(ROWS), 2),
    "each row": Folds(np.random.default_rng(0).permutation(ROWS)[np.newaxis]),
}
SQUARES = {"steps": [{"step": "polynomial", "degree": 2}]}
OPTIONS = {
    "default": {},
    "unscaled": {"standardize": False},
    "no intercept": {"params": {"fit_intercept": False}},
    "squares": SQUARES,
    "screened": {"steps": [{"step": "select_k_best", "k": 2}]},
}


def inputs(table):
    features = describe_features(table, table.drop("y").columns)
    return features, frame_rows(table, features), table["y"].to_numpy()


def recipes_of(estimator, options):
    alphas = [{}] if estimator == "linear" else [{"alpha": 0.05}, {"alpha": 0.7}]
    return [
        Recipe(estimator=estimator, **options | {"params": options.get("params", {}) | alpha})
        for alpha in alphas
    ]


def whole_fit(recipes, features, rows, targets, class_count=None):
    """The last recipe's, with its runs of rows joined."""
    fits = fit_whole(recipes, features, rows, targets, class_count)
    _, outputs, leverages, left_out = zip(*fits.fitted, strict=True)
    return SimpleNamespace(
        degrees_of_freedom=fits.degrees_of_freedom[-1],
        nonzero=fits.nonzero[-1],
        outputs=np.concatenate(outputs)[:, -1],
        leverages=None if leverages[-1] is None else np.hstack(leverages)[-1],
        left_out=None if left_out[-1] is None else np.hstack(left_out)[-1],
    )


def refit(recipe, features, rows, targets, training, test):
    if recipe.estimator in ("lasso", "elastic_net"):
        recipe = recipe.model_copy(update={"params": recipe.params | {"tol": 1e-14, "max_iter": 100_000}})
    own = rows.take(training)
    predict, _ = fit_briefly(recipe, features, own, targets[training], class_count=None, seed=0)
    return predict(rows.take(test))[:, 0]


def assert_as_refitted(recipes, table, folds):
    data, tests, errors = inputs(table), 0, []
    assert len({path_key(recipe) for recipe in recipes} - {None}) == 1
    for numbers, rows, predictions in cross_predict(recipes, *data, folds):
        tests += len(rows)
        errors.append(np.mean((predictions.T - data[-1][rows]) ** 2, axis=1))
        # Rows 0 and 20 are the ones that alone decide something.
        for fold in folds.tested_in[0, [0, 11, 20]] if folds.leaves_one_out else [numbers]:
            own = np.broadcast_to(numbers, len(rows)) == fold
            training, test = folds.split(fold)
            assert rows[own].tolist() == test.tolist()
            theirs = np.column_stack([refit(recipe, *data, training, test) for recipe in recipes])
            np.testing.assert_allclose(predictions[own], theirs, rtol=1e-8, atol=1e-7)
    assert tests == np.count_nonzero(folds.tested_in >= 0)
    if not folds.leaves_one_out:
        np.testing.assert_allclose(cross_squared_errors(recipes, *data, folds), errors, rtol=1e-9)


@pytest.mark.parametrize("estimator", ["linear", "ridge", "elastic_net"])
@pytest.mark.parametrize("options", OPTIONS)
@pytest.mark.parametrize("table", TABLES)
def test_every_scheme_matches_refits(table, options, estimator):
    if table == "uneven" and options in ("squares", "no intercept"):
        # scikit-learn's own solvers lose their digits on columns this far from 0.
        table = "plain"
    # These options change how a fold is fitted and not how folds are put together, so two schemes will do.
    some = options in ("unscaled", "screened")
    for folds in [FOLDS["time"], FOLDS["each row"]] if some else FOLDS.values():
        assert_as_refitted(recipes_of(estimator, OPTIONS[options]), TABLES[table], folds)


@pytest.mark.parametrize("estimator", ["linear", "ridge", "lasso"])
def test_pooled_levels_match_refits(estimator):
    table = signal(330, 2).with_columns(kind=(pl.int_range(330) % 110).cast(pl.String))
    folds = schemes.k_fold(np.zeros(330, np.int64), 3, 1, np.random.default_rng(0))
    assert_as_refitted(recipes_of(estimator, {}), table, folds)


@pytest.mark.parametrize("estimator", ["linear", "ridge"])
@pytest.mark.parametrize("table", TABLES)
def test_the_whole_fit_leaves_every_row_out_as_refits_do(table, estimator):
    data, recipes = inputs(TABLES[table]), recipes_of(estimator, {})
    fit, every = whole_fit(recipes, *data), np.arange(ROWS)
    theirs = [refit(recipes[-1], *data, np.delete(every, row), [row])[0] for row in every]
    np.testing.assert_allclose(fit.left_out, theirs, rtol=1e-8, atol=1e-8)
    np.testing.assert_allclose(fit.outputs[:, 0], refit(recipes[-1], *data, every, every), atol=1e-8)
    assert fit.leverages.sum() == pytest.approx(fit.degrees_of_freedom)


@pytest.mark.parametrize("alphas", [[1], [1e-9], [1e-3, 0.1, 1, 10, 100, 1e3]])
def test_more_columns_than_rows_match_refits(alphas):
    recipes = [Recipe(estimator="ridge", params={"alpha": alpha, "solver": "svd"}) for alpha in alphas]
    assert_as_refitted(recipes, signal(ROWS, 3 * ROWS), FOLDS["time"])


def test_a_summary_of_many_blocks_has_the_rows_covariance():
    values = np.random.default_rng(0).normal(1e6, size=(5_000, 4))
    values[:, 1] = 0.1
    summary = Summary.of(values[:, :-1], values[:, -1])
    np.testing.assert_allclose(summary.root.T @ summary.root / 4_999, np.cov(values.T), atol=1e-12)
    assert summary.spreads[1] == 0


@pytest.mark.parametrize("forward", [False, True])
def test_folds_summaries_are_right_where_one_leaves_a_column_constant(forward):
    values = np.random.default_rng(0).normal(1e3, size=(600, 4))
    values[:300, 1] = values[400:, 1] = 0.1
    first, *tests = np.split(np.arange(600), 6)
    summaries = of_training_rows(values[:, :-1], values[:, -1], tests, first, forward=forward)
    for at, (summary, _) in zip(range(5), summaries, strict=True):
        own = values[np.concatenate([first, *tests[:at], *([] if forward else tests[at + 1 :])])]
        np.testing.assert_allclose(summary.root.T @ summary.root / (len(own) - 1), np.cov(own.T), atol=1e-9)
        np.testing.assert_allclose(summary.means, own.mean(axis=0), rtol=1e-12)
        assert (summary.count, summary.spreads[1] == 0) == (len(own), np.ptp(own[:, 1]) == 0)


@pytest.mark.parametrize("gap", [1e-1, 1e-2, 1e-3, 1e-5])
def test_nearly_collinear_columns_keep_their_digits(gap):
    table = signal(400, 3).with_columns(x1=pl.col("x0") + gap * pl.col("x1"))
    values, targets = np.c_[np.ones(400), table.drop("y").to_numpy()], table["y"].to_numpy()
    fit = whole_fit([Recipe(estimator="linear")], *inputs(table))
    basis = np.linalg.qr(values).Q
    np.testing.assert_allclose(fit.outputs[:, 0], basis @ (targets @ basis), rtol=0, atol=1e-9)


def alike_columns(kind):
    if kind == "powers":
        auto = real_table("auto")
        values, targets = auto["horsepower"].to_numpy()[:, np.newaxis] ** np.arange(1.0, 6), auto["mpg"]
    else:
        table = signal(40, 600 if kind == "wide" else 6)
        values, targets = table.drop("y").to_numpy(), table["y"]
        values = np.c_[values, values[:, :2], values[:, 0] - values[:, 1]]
    return (values - values.mean(axis=0)) / values.std(axis=0), (targets - targets.mean()).to_numpy()


@pytest.mark.parametrize("ridge_share", [0, 0.5])
@pytest.mark.parametrize("kind", ["powers", "wide", "repeated"])
def test_the_lasso_meets_the_conditions_of_its_optimum(kind, ridge_share):
    values, targets = alike_columns(kind)
    l1 = np.abs(targets @ values).max() * np.array([1e-3, 1, 0.1, 1e-6, 0.5])
    weights = lasso_path(values, targets, l1, ridge_share * l1)
    pulls = values.T @ (targets[:, np.newaxis] - values @ weights) / l1 - ridge_share * weights
    assert np.abs(pulls).max() <= 1 + 1e-5
    np.testing.assert_allclose(pulls[weights != 0], np.sign(weights[weights != 0]), atol=1e-5)


def test_the_lasso_matches_least_angle_regression_on_powers():
    values, targets = alike_columns("powers")
    alphas, _, theirs = lars_path(values, targets, method="lasso", alpha_min=1e-5)
    ours = lasso_path(values, targets, alphas * len(values), 0 * alphas)
    np.testing.assert_allclose(values @ ours, values @ theirs, atol=1e-6)


@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("estimator", ["ridge", "lasso", "elastic_net"])
def test_a_path_runs_from_the_intercept_alone_to_nearly_least_squares(estimator, standardize):
    data = inputs(PLAIN.select(pl.all() * 50))
    recipe = Recipe(estimator=estimator, standardize=standardize)
    alphas = penalty_path(recipe, *data, 20)
    fits = fit_whole([recipe.model_copy(update={"params": {"alpha": each}}) for each in alphas], *data, None)
    assert [fits.degrees_of_freedom[at] for at in (0, -1)] == pytest.approx([1, 4], abs=0.05)
    if estimator != "ridge":
        assert fits.nonzero[0] == 0 < fits.nonzero[1]


@pytest.mark.parametrize("count", [300, 30_000])
def test_a_standardised_path_leaves_rows_out_to_full_accuracy(count):
    table = signal(count, 5).with_columns(pl.col("x2").exp())
    features = describe_features(table, table.columns[:-1])
    rows, targets = frame_rows(table, features), table["y"].to_numpy()
    recipes = [Recipe(estimator="ridge", params={"alpha": count * share}) for share in (1e-3, 1, 100)]
    ((_, _, found),) = cross_predict(recipes, features, rows, targets, Folds(np.arange(count)[np.newaxis]))
    for row in (0, 1, int(rows.values[:, 2].argmax())):
        others, known = np.delete(rows.values, row, axis=0), np.delete(targets, row)
        scaled, new = (
            (each - others.mean(axis=0)) / others.std(axis=0) for each in (others, rows.values[row])
        )
        for recipe, prediction in zip(recipes, found[row], strict=True):
            system = scaled.T @ scaled + recipe.params["alpha"] * np.eye(5)
            weights = np.linalg.solve(system, scaled.T @ (known - known.mean()))
            assert prediction == pytest.approx(known.mean() + new @ weights, abs=1e-12, rel=0)
