"""Replicates, variances and the jackknife against plain NumPy on the resampled rows."""

import numpy as np
import polars as pl
import pytest
from scipy.stats import trim_mean

from tests.bootstrap.running import bootstrap, codes, work_of

COUNT = 60
RANDOM = np.random.default_rng(0)
X, Y = RANDOM.lognormal(size=COUNT), RANDOM.integers(0, 9, COUNT).astype(float)
TABLE = pl.DataFrame({"x": X, "y": Y, "unit": RANDOM.permutation(COUNT) % 23, "part": np.arange(COUNT) % 3})
SCHEMES = {
    "rows": "rows",
    "strata": {"scheme": "strata", "column": "part"},
    "clusters": {"scheme": "clusters", "column": "unit"},
    "blocks": {"scheme": "blocks", "block_length": 7},
}
TOTALS = {"sum(x)": lambda x, y: x.sum(), "count(where y > 3)": lambda x, y: (y > 3).sum()}
SMOOTH = {
    "mean(x) / mean(y)": lambda x, y: x.mean() / y.mean(),
    "var(x)": lambda x, y: x.var(ddof=1),
    "log(sd(x where y > 2))": lambda x, y: np.log(x[y > 2].std(ddof=1)),
    "cov(x, y)": lambda x, y: np.cov(x, y)[0, 1],
    "corr(x, y)": lambda x, y: np.corrcoef(x, y)[0, 1],
    "eigenvalue(1, x, y, x * y)": lambda x, y: np.linalg.eigvalsh(np.cov([x, y, x * y]))[1],
    "mean(x)^mean(y > 3) - sqrt(abs(-exp(mean(y))))": lambda x, y: (
        x.mean() ** (y > 3).mean() - np.exp(y.mean() / 2)
    ),
}
ORDERS = {
    "median(x) - mean(x)": lambda x, y: np.median(x) - x.mean(),
    "median(y)": lambda x, y: np.median(y),
    "quantile(x, 0.83 where y < 6)": lambda x, y: np.quantile(x[y < 6], 0.83),
    "trimmed_mean(x, 0.2)": lambda x, y: trim_mean(x, 0.2),
    "trimmed_mean(x, 0)": lambda x, y: x.mean(),
    "trimmed_mean(x, 0.5)": lambda x, y: np.median(x),
    "max(x) - min(x)": lambda x, y: np.ptp(x),
}
PLAIN = TOTALS | SMOOTH | ORDERS


def plain(rows):
    return [definition(X[rows], Y[rows]) for definition in PLAIN.values()]


@pytest.mark.parametrize("scheme", SCHEMES)
def test_replicates_match_numpy_on_expanded_resamples(scheme):
    work = work_of(TABLE, statistics=list(PLAIN), resampling=SCHEMES[scheme])
    resamples = [np.arange(COUNT).repeat(each) for each in work.resampler.weights(range(30)).astype(int)]
    drawn = work.estimand.replicates(range(30))
    np.testing.assert_allclose(drawn.values, [plain(rows) for rows in resamples], rtol=1e-10)
    np.testing.assert_allclose(work.estimand.whole().values[0], plain(slice(None)), rtol=1e-10)
    assert np.isfinite(drawn.variances[0]).tolist() == [
        scheme != "blocks" and text not in ORDERS for text in PLAIN
    ]


@pytest.mark.parametrize("scheme", ["rows", "clusters", "blocks"])
def test_jackknife_matches_leaving_each_unit_out(scheme):
    work = work_of(TABLE, statistics=list(PLAIN), resampling=SCHEMES[scheme])
    units = work.resampler.units // work.resampler.block
    count = units.max() + 1
    values = np.array([plain(units != unit) for unit in range(count)])
    values[:, : len(TOTALS)] *= count / (count - 1)
    pulls, found = values.mean(axis=0) - values, work.estimand.jackknife()
    close = {"rtol": 1e-7, "atol": 1e-9}
    np.testing.assert_allclose(found.standard_error, values.std(axis=0) * np.sqrt(count - 1), **close)
    np.testing.assert_allclose(found.bias, (count - 1) * (values.mean(axis=0) - plain(slice(None))), **close)
    with np.errstate(invalid="ignore"):
        skew = (pulls**3).sum(axis=0) / 6 / (pulls**2).sum(axis=0) ** 1.5
    np.testing.assert_allclose(found.acceleration, skew, **close)


def test_a_stratified_mean_has_the_survey_variance():
    work = work_of(TABLE, statistics=["mean(x)", "trimmed_mean(x, 0)"], resampling=SCHEMES["strata"])
    variance = sum(X[part::3].var(ddof=1) / 20 / 9 for part in range(3))
    assert work.estimand.whole().variances[0, 0] == pytest.approx(variance)
    assert work.estimand.jackknife().standard_error == pytest.approx([np.sqrt(variance)] * 2)


@pytest.mark.parametrize("scheme", ["rows", "clusters"])
def test_variances_match_numerical_influence(scheme):
    def weighted(weights):
        means, matrix = np.average([X, Y], 1, weights), np.cov([X, Y, X * Y], aweights=weights, ddof=0)
        matrix *= weights.sum() / (weights.sum() - 1)
        correlation = matrix[0, 1] / np.sqrt(matrix[0, 0] * matrix[1, 1])
        mixed = means[0] ** means[1] / np.sqrt(matrix[0, 0]) + np.log(weights @ X)
        return np.array([correlation, np.linalg.eigvalsh(matrix)[1], mixed])

    texts = ["corr(x, y)", "eigenvalue(1, x, y, x * y)", "mean(x)^mean(y) / sd(x) + log(sum(x))"]
    work = work_of(TABLE, statistics=texts, resampling=SCHEMES[scheme])
    weights, counts = work.resampler.weights(range(1))[0], work.resampler.counts(range(1))[0].astype(int)
    nudges = 1e-7 * (work.resampler.units == np.arange(len(counts))[:, np.newaxis])
    pulls = np.array([weighted(weights + nudge) - weighted(weights) for nudge in nudges]) / 1e-7
    expected = pulls.repeat(counts, axis=0).var(axis=0, ddof=1) * len(counts)
    np.testing.assert_allclose(work.estimand.replicates(range(1)).variances[0], expected, rtol=1e-4)


def test_a_shift_of_a_billion_changes_no_error():
    x = np.random.default_rng(1).integers(0, 2**20, 20_000) / 2**20
    texts = ["mean(x)", "var(x)", "2 * mean(x) + 1", "trimmed_mean(x, 0.1)"]
    near, far = (
        bootstrap(pl.DataFrame({"x": x + shift}), statistics=texts, replicates=100)["estimates"]
        for shift in (0, 1e9)
    )
    for small, large in zip(near, far, strict=True):
        assert large["standard_error"] == pytest.approx(small["standard_error"], rel=1e-4)
        assert large["jackknife"] == pytest.approx(small["jackknife"], rel=1e-6, abs=1e-9)


def test_an_outlier_costs_the_other_rows_no_digits():
    x = np.append(X[:9], 1e10)
    work = work_of(pl.DataFrame({"x": x}), statistics=["log(var(x))"])
    resamples = [x.repeat(each) for each in work.resampler.weights(range(50)).astype(int)]
    assert work.estimand.replicates(range(50)).values[:, 0] == pytest.approx(
        [np.log(each.var(ddof=1)) for each in resamples]
    )
    without = [np.log(np.delete(x, row).var(ddof=1)) for row in range(10)]
    assert work.estimand.jackknife().standard_error[0] == pytest.approx(3 * np.std(without))


@pytest.mark.parametrize("text", ["mean(x)", "sum(x)", "sd(x)", "quantile(x, 0.3)", "trimmed_mean(x, 0.1)"])
def test_constant_data_give_one_replicate_and_no_bca(text):
    result = bootstrap(pl.DataFrame({"x": [0.1] * 37}), statistics=[text])
    (estimate,) = result["estimates"]
    assert (estimate["standard_error"], estimate["bias"], estimate["intervals"]["bca"]) == (0, 0, None)
    assert estimate["intervals"]["percentile"]["lower"] == estimate["estimate"]
    assert codes(result) - {"no_studentized"} == {"degenerate_bca"}


@pytest.mark.parametrize(
    ("text", "fails"),
    [
        ("corr(x, y)", lambda x: np.ptp(x) == 0),
        ("1 / sd(x)", lambda x: np.ptp(x) == 0),
        ("1 / (1 / mean(x))", lambda x: not x.any()),
        ("1 / sum(x)", lambda x: not x.any()),
        ("1 / (max(x) - mean(x))", lambda x: np.ptp(x) == 0),
        ("mean(y where x > 0.5)^0", lambda x: x.max() < 0.5),
        ("median(y where x > 0.5)", lambda x: x.max() < 0.5),
        ("var(y where x > 0.2)", lambda x: (x > 0.2).sum() < 2),
        ("1 / eigenvalue(1, x, x^2)", lambda x: len(set(x)) < 3),
    ],
)
def test_a_replicate_fails_exactly_when_it_has_no_value(text, fails):
    x = np.array([0, 0, 0.1, 0.3, 0.7])
    work = work_of(pl.DataFrame({"x": x, "y": X[:5]}), statistics=[text])
    expected = [fails(x.repeat(each)) for each in work.resampler.weights(range(2_000)).astype(int)]
    assert any(expected)
    assert (~np.isfinite(work.draw().values[:, 0])).tolist() == expected


@pytest.mark.parametrize(
    ("text", "warned"),
    [
        ("max(x)", True),
        ("mean(x) / min(x)", True),
        ("quantile(x, 0.98)", True),
        ("quantile(x, 0.8)", False),
        ("quantile(x, 0.8 where y == 1)", True),
        ("median(x where y == 1)", False),
        ("max(part)", False),
    ],
)
def test_extremes_are_warned_of_only_when_few_rows_reach_them(text, warned):
    assert ("extreme_statistic" in codes(bootstrap(TABLE, statistics=[text], replicates=100))) == warned
