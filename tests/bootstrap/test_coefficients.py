"""Coefficients against scikit-learn, statsmodels, R and NIST."""

from fractions import Fraction

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from sklearn import linear_model
from sklearn.preprocessing import StandardScaler
from statsmodels.datasets import longley

from service_core.models.fitting import fit_model
from service_core.models.recipes import Recipe
from service_core.stats.bootstrap import bases
from service_core.tables.frames import describe_features, frame_rows
from tests.bootstrap.modelling import FEATURES, TARGETS, asking, design_of, each, mixed, resamples
from tests.bootstrap.running import bootstrap, codes, ends, work_of
from tests.real_tables import real_table

TABLE = mixed()
DESIGN = sm.add_constant(design_of(TABLE))
CLUSTERS = {"scheme": "clusters", "column": "unit"}
UNPENALISED = ["linear", "logistic", "poisson"]
EXACT = {"tol": 1e-13, "max_iter": 100_000}
PENALISED = [
    ("ridge", {"alpha": 20}, linear_model.Ridge()),
    ("lasso", {"alpha": 0.1}, linear_model.Lasso(**EXACT)),
    ("elastic_net", {"alpha": 0.2}, linear_model.ElasticNet(**EXACT)),
    ("poisson", {"alpha": 0.3}, linear_model.PoissonRegressor(solver="newton-cholesky", tol=1e-12)),
    ("logistic", {"alpha": 10}, linear_model.LogisticRegression(solver="newton-cholesky", tol=1e-12)),
]


def by_statsmodels(estimator, rows=slice(None), **options):
    targets = TABLE[TARGETS.get(estimator, "y")].to_numpy()[rows]
    if estimator == "linear":
        return sm.OLS(targets, DESIGN[rows]).fit(**options)
    family = sm.families.Poisson() if estimator == "poisson" else sm.families.Binomial()
    return sm.GLM(targets, DESIGN[rows], family).fit(tol=1e-13, **options)


@pytest.mark.parametrize("cells", [2**20, 200])
@pytest.mark.parametrize("estimator", UNPENALISED)
def test_replicates_and_their_variances_match_statsmodels(estimator, cells, monkeypatch):
    monkeypatch.setattr(bases, "CELLS_AT_ONCE", cells)
    for rows, values, variances in resamples(TABLE, 5, **asking(estimator)):
        peer = by_statsmodels(estimator, rows, cov_type="HC0")
        assert_allclose(values, peer.params, atol=1e-9)
        assert_allclose(variances, peer.bse**2, rtol=1e-4)


@pytest.mark.parametrize("estimator", UNPENALISED)
def test_each_copy_of_a_cluster_is_a_cluster_of_its_own(estimator):
    for rows, values, variances in resamples(TABLE, 3, **asking(estimator), resampling=CLUSTERS):
        copies = np.arange(len(rows)) - np.searchsorted(rows, rows)
        groups = {"groups": TABLE["unit"].to_numpy()[rows] * 100 + copies, "use_correction": False}
        peer = by_statsmodels(estimator, rows, cov_type="cluster", cov_kwds=groups)
        assert_allclose(values, peer.params, atol=1e-9)
        assert_allclose(variances, peer.bse**2, rtol=1e-4)


@pytest.mark.parametrize("estimator", UNPENALISED)
@pytest.mark.parametrize(
    ("resampling", "kind", "options"),
    [
        ("rows", "HC0", {}),
        (CLUSTERS, "cluster", {"groups": TABLE["unit"].to_numpy(), "use_correction": False}),
        ({"scheme": "blocks", "block_length": 4}, "HAC", {"maxlags": 3, "use_correction": False}),
    ],
)
def test_formulas_match_statsmodels(estimator, resampling, kind, options):
    at = TABLE[:2].to_dicts()
    result = bootstrap(TABLE, **asking(estimator), resampling=resampling, replicates=100, at=at)
    plain, robust = by_statsmodels(estimator), by_statsmodels(estimator, cov_type=kind, cov_kwds=options)
    assert each(result, "name") == ["intercept", "x", "kind[b]", "kind[c]", "z"]
    assert_allclose([ends(own) for own in each(result, "wald")], plain.conf_int(), atol=1e-7)
    assert_allclose(each(result, "sandwich", "standard_error"), robust.bse, rtol=1e-7)
    bands = [ends(row["fitted_mean"]["wald"]) for row in result["at"]]
    assert_allclose(bands, plain.get_prediction(DESIGN[:2]).conf_int(), atol=1e-7)
    assert all(result["at"][0]["fitted_mean"]["intervals"].values())
    assert bool(result["at"][0]["new_target"]) == (estimator == "linear")


@pytest.mark.parametrize(("standardize", "intercept"), [(True, True), (False, True), (True, False)])
@pytest.mark.parametrize(("estimator", "params", "peer"), PENALISED)
def test_penalised_replicates_match_scikit_learn(estimator, params, peer, standardize, intercept):
    params = params | {"fit_intercept": intercept}
    asked = asking(estimator, params=params, standardize=standardize)
    for rows, values, variances in resamples(TABLE, 3, **asked):
        scaler = StandardScaler(with_mean=intercept)
        scaled = scaler.fit_transform(DESIGN[rows, 1:]) if standardize else DESIGN[rows, 1:]
        peer.set_params(**params).fit(scaled, TABLE[asked["target"]].to_numpy()[rows])
        slopes = peer.coef_.ravel() / (scaler.scale_ if standardize else 1)
        level = np.ravel(peer.intercept_)[0] - (slopes @ scaler.mean_ if standardize else 0)
        assert_allclose(values, np.append([level] * intercept, slopes), atol=1e-7)
        assert np.isnan(variances).all()


def test_logistic_lasso_matches_scikit_learn_and_its_zeros_are_exact():
    params = {"alpha": 10, "l1_ratio": 1}
    peer = linear_model.LogisticRegression(solver="saga", **EXACT, **params)
    for rows, values, _ in resamples(TABLE, 3, **asking("logistic", params=params)):
        scaler = StandardScaler()
        peer.fit(scaler.fit_transform(DESIGN[rows, 1:]), TABLE["flag"].to_numpy()[rows])
        assert_allclose(values[1:], peer.coef_[0] / scaler.scale_, rtol=1e-5)


@pytest.mark.parametrize("estimator", ["linear", "ridge", "poisson"])
def test_a_recipe_means_what_it_means_to_a_predictor(estimator):
    asked = asking(estimator, steps=[{"step": "polynomial", "degree": 2}])
    result = bootstrap(TABLE, **asked, at=TABLE[:3].to_dicts(), replicates=50)
    features = describe_features(TABLE, FEATURES)
    rows, targets = frame_rows(TABLE, features), TABLE[asked["target"]].to_numpy().astype(float)
    model = fit_model(Recipe(**asked["model"]), features, rows, targets, class_count=None, seed=0)
    means, (x, z) = model.predict(rows)[:3, 0], DESIGN[:3, [1, 4]].T
    assert_allclose([row["fitted_mean"]["estimate"] for row in result["at"]], means, rtol=1e-7)
    assert each(result, "name")[5:] == ["x^2", "x*z", "z^2"]
    linear = np.column_stack([DESIGN[:3], x * x, x * z, z * z]) @ each(result, "estimate")
    assert_allclose(np.exp(linear) if estimator == "poisson" else linear, means, rtol=1e-7)


@pytest.mark.parametrize("fault", [None, "rare", "quiet", "huge"])
@pytest.mark.parametrize("resampling", ["rows", {"scheme": "strata", "column": "flag"}])
@pytest.mark.parametrize("route", ["pairs kept", "pairs made anew", "no pairs"])
def test_a_tall_table_keeps_its_digits(monkeypatch, fault, resampling, route):
    if route != "pairs kept":
        monkeypatch.setattr("service_core.stats.bootstrap.bases._MOST_PAIRS", 0)
    if route == "no pairs":
        monkeypatch.setattr("service_core.stats.bootstrap.bases._MOST_PAIRED", 0)
    table = mixed(1_600)
    table = {
        None: table,
        "rare": table.filter((pl.col("kind") != "c") | pl.col("kind").is_first_distinct()),
        "quiet": table.with_columns(y=pl.when(kind="c").then("y").otherwise(pl.col("y") * 1e-3)),
        "huge": table.with_columns(pl.col("y") * 1e60),
    }[fault]
    features = ["kind"] if fault == "quiet" else FEATURES
    design = sm.add_constant(design_of(table))[:, [0, 2, 3] if fault == "quiet" else slice(None)]
    for rows, values, variances in resamples(table, 10, target="y", features=features, resampling=resampling):
        there = design[rows].any(axis=0)
        peer = sm.OLS(table["y"].to_numpy()[rows], design[rows][:, there]).fit(cov_type="HC0")
        assert (np.isfinite(values) == there).all()
        assert_allclose(values[there] / peer.bse, peer.tvalues, atol=1e-9)
        assert_allclose(variances[there], peer.bse**2, rtol=1e-5)


def test_residual_replicates_are_fits_to_widened_residuals():
    work, whole = work_of(TABLE, **asking("linear"), resampling="residuals"), by_statsmodels("linear")
    widened = whole.resid / np.sqrt(1 - whole.get_influence().hat_matrix_diag)
    values, variances = work.estimand.replicates(range(3))
    for at, picks in enumerate(work.resampler.picks(range(3), len(TABLE))):
        peer = sm.OLS(whole.fittedvalues + (widened - widened.mean())[picks], DESIGN).fit()
        assert_allclose([values[at], variances[at]], [peer.params, peer.bse**2], atol=1e-10)


@pytest.mark.parametrize("estimator", ["linear", "poisson"])
def test_jackknife_matches_refits(estimator):
    count, result = len(TABLE), bootstrap(TABLE, **asking(estimator), replicates=50)
    fits = np.array([by_statsmodels(estimator, np.arange(count) != row).params for row in range(count)])
    assert_allclose(each(result, "jackknife", "standard_error"), fits.std(axis=0) * (count - 1) ** 0.5, 1e-6)
    bias = (count - 1) * (fits.mean(axis=0) - each(result, "estimate"))
    assert_allclose(each(result, "jackknife", "bias"), bias, atol=1e-7)


def test_auto_matches_r():
    result = bootstrap(real_table("auto"), target="mpg", features=["horsepower"], replicates=10_000)
    level, slope = result["estimates"]
    assert_allclose(each(result, "estimate"), [39.9358610211705, -0.157844733353654], rtol=1e-12)
    assert_allclose(np.square(each(result, "sandwich", "standard_error")), [0.7287061727, 5.428047147e-05])
    assert level["standard_error"] == pytest.approx(0.8582, abs=0.031)
    assert slope["standard_error"] == pytest.approx(0.007437, abs=0.00026)
    for kind, levels, slopes in [
        ("normal", [38.2241, 41.5882], [-0.172068, -0.142916]),
        ("percentile", [38.3107, 41.6776], [-0.173274, -0.144151]),
        ("basic", [38.1941, 41.5610], [-0.171538, -0.142416]),
        ("bca", [38.2565, 41.6187], [-0.172357, -0.143321]),
        ("studentized", [38.2310, 41.6374], [-0.172702, -0.143086]),
    ]:
        assert ends(level["intervals"][kind]) == pytest.approx(levels, abs=0.078)
        assert ends(slope["intervals"][kind]) == pytest.approx(slopes, abs=0.00058)


def test_longley_keeps_nists_digits():
    result = bootstrap(pl.DataFrame(longley.load_pandas().data.to_dict("list")), target="TOTEMP")
    certified = [
        (-3482258.63459582, 890420.383607373),
        (15.0618722713733, 84.9149257747669),
        (-0.035819179292591, 0.0334910077722432),
        (-2.02022980381683, 0.488399681651699),
        (-1.03322686717359, 0.214274163161675),
        (-0.0511041056535807, 0.22607320006937),
        (1829.15146461355, 455.478499142212),
    ]
    found = np.transpose([each(result, "estimate"), each(result, "wald", "standard_error")])
    assert_allclose(found, certified, rtol=1e-11)
    assert "many_parameters" in codes(result)


def test_a_quintic_in_years_matches_exact_arithmetic():
    years, targets = range(1990, 2020), np.random.default_rng(0).integers(100, size=30).tolist()
    powers = np.array([[Fraction(year) ** power for power in range(6)] for year in years])
    system = powers.T @ np.column_stack([powers, targets])
    for at in range(6):
        pivot = system[at] / system[at, at]
        system -= np.outer(system[:, at], pivot)
        system[at] = pivot
    model = {"estimator": "linear", "steps": [{"step": "polynomial", "degree": 5}]}
    result = bootstrap(pl.DataFrame({"year": years, "y": targets}), target="y", model=model, replicates=50)
    assert_allclose(each(result, "estimate"), system[:, -1].astype(float), rtol=1e-9)
