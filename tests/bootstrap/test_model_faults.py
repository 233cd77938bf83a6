"""Tables and requests that a model's bootstrap must name, count or refuse."""

import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import null_space
from scipy.optimize import linprog

from service_core.errors import Invalid
from tests.bootstrap.modelling import asking, design_of, each, mixed, resamples
from tests.bootstrap.running import bootstrap, codes, work_of

TABLE = mixed()
ROW = {"x": 5, "kind": "a", "z": 1}
SQUARES = {"step": "polynomial", "degree": 2}


def determined(design):
    return np.abs(null_space(design)).max(axis=1, initial=0) < 1e-9


def overlapping(design, signs):
    """The rows that no direction predicts perfectly, by a linear programme. A sign of 0 pins a row."""
    rows, width = design.shape
    found = linprog(
        np.append(np.zeros(width), -np.ones(rows)),
        A_ub=np.hstack([-signs[:, np.newaxis] * design, np.eye(rows)]),
        b_ub=np.zeros(rows),
        A_eq=np.hstack([design, np.zeros((rows, rows))]) * (signs == 0)[:, np.newaxis],
        b_eq=np.zeros(rows),
        bounds=[(None, None)] * width + [(0, 1)] * rows,
    )
    return found.x[width:] < 0.5


@pytest.mark.parametrize("rare", ["a", "c"])
def test_a_lost_level_fails_exactly_the_coefficients_that_need_it(rare):
    table = TABLE.filter((pl.col("kind") != rare) | pl.col("kind").is_first_distinct())
    design, losses = np.column_stack([np.ones(len(table)), design_of(table)]), 0
    for rows, values, _ in resamples(table, 50, **asking("linear")):
        known, plain = determined(design[rows]), np.linalg.lstsq(design[rows], table["y"].to_numpy()[rows])[0]
        assert_allclose(values, np.where(known, plain, np.nan), atol=1e-9)
        losses += not known.all()
    result = bootstrap(table, **asking("linear"), replicates=50)
    assert each(result, "failed_replicates")[1::2] == [0, losses] != [0, 0]
    assert each(result, "jackknife", "standard_error")[1]
    assert each(result, "jackknife", "standard_error")[3] is None


@pytest.mark.parametrize("estimator", ["logistic", "poisson"])
def test_separation_fails_exactly_what_a_linear_programme_finds(estimator):
    table, asked, failures = mixed(18 if estimator == "poisson" else 26, 2), asking(estimator), 0
    design, targets = (
        np.column_stack([np.ones(len(table)), design_of(table)]),
        table[asked["target"]].to_numpy(),
    )
    signs = np.where(targets == 0, -1, estimator == "logistic")
    for rows, values, _ in resamples(table, 100, **asked):
        inside = overlapping(design[rows], signs[rows])
        assert_array_equal(np.isfinite(values), determined(design[rows] * inside[:, np.newaxis]))
        failures += not inside.all()
    assert 5 < failures < 95


def test_separation_in_the_table_is_named_and_the_rest_is_estimated():
    table = TABLE.with_columns(flag=pl.when(kind="c").then(1).otherwise("flag"))
    result = bootstrap(table, **asking("logistic"), replicates=100, at=[ROW, ROW | {"kind": "c"}])
    others = each(bootstrap(table.filter(pl.col("kind") != "c"), **asking("logistic")), "estimate")
    assert_allclose(np.array(each(result, "estimate"), float), np.insert(others, 3, np.nan))
    assert [row["fitted_mean"]["estimate"] is None for row in result["at"]] == [False, True]
    assert '"kind[c]"' in next(own["message"] for own in result["warnings"] if own["code"] == "separation")
    apart = TABLE.with_columns(flag=pl.col("x") > 5)
    assert each(bootstrap(apart, **asking("logistic"), replicates=50), "estimate") == [None] * 5
    assert all(each(bootstrap(apart, **asking("logistic", params={"C": 1}), replicates=50), "standard_error"))


def test_a_penalty_cannot_fit_a_resample_of_one_class():
    table = TABLE[:20].with_columns(flag=np.arange(20) == 0)
    for params in ({"C": 1}, {"alpha": 1}, {"l1_ratio": 1}):
        for rows, values, _ in resamples(table, 20, **asking("logistic", params=params)):
            assert np.isfinite(values[0]) == (0 in rows)


def test_aliased_columns_are_null_and_change_nothing_else():
    table = TABLE.with_columns(twice=2 * pl.col("x") - 1, fixed=0.1)
    at = [{"x": 1, "twice": twice, "fixed": 0.1, "z": 1} for twice in (1, 2)]
    result = bootstrap(table, target="y", features=list(at[0]), at=at, replicates=100)
    plain = each(bootstrap(table, target="y", features=["x", "z"], replicates=100), "standard_error")
    assert_allclose(np.array(each(result, "standard_error"), float), np.insert(plain, [2, 2], np.nan))
    assert [bool(row["new_target"]) for row in result["at"]] == [True, False]
    assert "rank_deficient" in codes(result)


def test_missing_values_are_dropped_with_their_levels_and_the_units_are_no_feature():
    table = TABLE["x", "kind", "y", "unit"].with_columns(x=pl.when(pl.col("kind") != "a").then("x"))
    result = bootstrap(table, target="y", resampling={"scheme": "clusters", "column": "unit"})
    assert each(result, "name") == ["intercept", "x", "kind[c]"]
    assert (result["rows"], codes(result)) == ((TABLE["kind"] != "a").sum(), {"rows_dropped"})


@pytest.mark.parametrize("resampling", ["rows", "residuals", "blocks"])
@pytest.mark.parametrize(
    ("table", "asked", "code"),
    [
        (TABLE[:5], asking("linear"), "interpolating_model"),
        (TABLE.with_columns(y=3.3), asking("linear"), "interpolating_model"),
        (TABLE.with_columns(y=pl.col("x") / 3), asking("linear"), "interpolating_model"),
        (TABLE[:6], asking("ridge", steps=[SQUARES]), "many_parameters"),
        (TABLE, asking("lasso", params={"alpha": 100}), "penalised_coefficients"),
        (
            TABLE.with_columns(kind=pl.lit("a")),
            asking("ridge") | {"features": ["kind"]},
            "penalised_coefficients",
        ),
    ],
)
def test_warns(table, asked, code, resampling):
    assert code in codes(
        bootstrap(table, **asked, resampling=resampling, at=table[:1].to_dicts(), replicates=50)
    )


def test_wrong_models_are_told_from_right_ones():
    table = mixed(400)
    for estimator in ("linear", "logistic", "poisson"):
        assert not codes(bootstrap(table, **asking(estimator)))
    wrong = table.with_columns(pl.col("count") * 3, y=np.random.default_rng(1).normal(0, table["z"]))
    assert codes(bootstrap(wrong, **asking("poisson"))) == {"overdispersion", "wald_disagrees"}
    assert "wald_disagrees" in codes(bootstrap(wrong, **asking("linear")))


@pytest.mark.parametrize(
    ("asked", "code", "words"),
    [
        (asking("random_forest"), "wrong_estimator", 'the scheme "bootstrap"'),
        (asking("ridge", params={"positive": True}), "unknown_parameter", '"alpha", "fit_intercept"'),
        (asking("ridge", params={"alpha": -1}), "invalid_parameter", "not -1"),
        (asking("ridge", params={"alpha": True}), "invalid_parameter", "not true"),
        (asking("logistic", params={"C": 0}), "invalid_parameter", "not 0"),
        (asking("logistic", params={"C": 2, "alpha": 2}), "invalid_parameter", "not both"),
        (asking("linear", steps=[{"step": "select_k_best", "k": 1}]), "invalid_combination", "lasso"),
        (asking("linear", steps=[SQUARES] * 2), "invalid_combination", "higher degree"),
        (
            {"target": "y", "model": {"estimator": "linear", "steps": [SQUARES | {"degree": 20}]}},
            "too_many_columns",
            "1,000",
        ),
        (asking("poisson") | {"resampling": "residuals"}, "invalid_combination", '"rows"'),
        (asking("poisson") | {"target": "y"}, "unusable_target", "negative"),
        ({"target": "kind"}, "unusable_target", '"logistic"'),
        ({"target": "kind", "model": {"estimator": "logistic"}}, "too_many_classes", '"a", "b", "c"'),
        (asking("linear") | {"at": [ROW, ROW | {"kind": "d"}]}, "invalid_value", 'at: row 1, column "kind"'),
        (asking("linear") | {"at": [ROW | {"x": None}]}, "missing_value", 'at: row 0, column "x"'),
        (asking("linear") | {"at": [ROW | {"x": 1e200}]}, "values_too_large", "rescale"),
    ],
)
def test_refuses_at_once(asked, code, words):
    with pytest.raises(Invalid) as caught:
        work_of(TABLE, **asked)
    assert (caught.value.code, words in caught.value.detail) == (code, True)


def test_planning_loads_neither_scipys_statistics_nor_scikit_learn():
    script = """
import sys
from tests.bootstrap.modelling import asking, mixed, work_of
work_of(mixed(), **asking("lasso", params={"alpha": 1}), resampling="blocks").subject.cost
print(*{"scipy.special", "scipy.stats", "sklearn"} & set(sys.modules), end="")
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == ""
