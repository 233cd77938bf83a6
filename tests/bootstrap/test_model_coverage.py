"""How often a model's 90% intervals hold the truth. Bounds are about three standard errors wide."""

import numpy as np
import polars as pl
import pytest
from scipy.signal import lfilter
from scipy.special import expit

from tests.bootstrap.running import bootstrap, codes

RUNS, ROWS = 120, 200
ASKED = {"target": "y", "confidence": 0.9, "replicates": 99}
UNIT = np.arange(ROWS) // 4


def uneven(random):
    x = random.normal(size=ROWS)
    return {"x": x, "y": x + random.normal(size=ROWS) * (0.5 + np.abs(x))}


def clustered(random):
    x, noise = random.normal(size=(2, ROWS))[:, UNIT] + random.normal(0, 0.5, (2, ROWS))
    return {"x": x, "y": x + noise, "unit": UNIT}


def series(random):
    x, noise = lfilter([1], [1, -0.6], random.normal(size=(2, ROWS)))
    return {"x": x, "y": x + noise}


def drawn(draw):
    return lambda random: {"x": (x := random.normal(size=ROWS)), "y": draw(random, x)}


def holds(interval, truth):
    return interval["lower"] <= truth <= interval["upper"]


@pytest.mark.parametrize(
    ("make", "estimator", "resampling", "mean"),
    [
        (uneven, "linear", "rows", 1),
        (clustered, "linear", {"scheme": "clusters", "column": "unit"}, 1),
        (series, "linear", "blocks", 1),
        (drawn(lambda random, x: random.normal(x)), "linear", "residuals", 1),
        (drawn(lambda random, x: random.binomial(1, expit(x))), "logistic", "rows", expit(1)),
        (drawn(lambda random, x: random.poisson(np.exp(x))), "poisson", "rows", np.e),
    ],
)
def test_slopes_and_bands(make, estimator, resampling, mean):
    random, hits, alarms = np.random.default_rng(0), [], 0
    asked = ASKED | {"model": {"estimator": estimator}, "resampling": resampling, "at": [[1]]}
    for seed in range(RUNS):
        result = bootstrap(pl.DataFrame(make(random)), **asked, seed=seed)
        pairs = (result["estimates"][1], 1), (result["at"][0]["fitted_mean"], mean)
        hits.append([holds(ends, truth) for own, truth in pairs for ends in own["intervals"].values()])
        alarms += bool(codes(result) & {"wald_disagrees", "overdispersion"})
    assert np.mean(hits, axis=0) == pytest.approx(0.89, abs=0.085)
    assert alarms > RUNS / 3 if make in (uneven, clustered, series) else alarms <= 4


@pytest.mark.parametrize("estimator", ["linear", "ridge", "lasso"])
def test_a_new_target_under_skewed_noise_misses_evenly_on_both_sides(estimator):
    random, misses = np.random.default_rng(0), []
    model = {"estimator": estimator, "params": {"alpha": 0.02} if estimator == "lasso" else {}}
    for seed in range(40):
        x = random.normal(size=100)
        table = pl.DataFrame({"x": x, "y": x + random.gamma(4, 0.5, 100)})
        ends = bootstrap(table, **ASKED, model=model, at=[[1]], seed=seed)["at"][0]["new_target"]
        new = 1 + random.gamma(4, 0.5, 2_000)
        misses.append([np.mean(new < ends["lower"]), np.mean(new > ends["upper"])])
    assert np.mean(misses, axis=0) == pytest.approx(0.05, abs=0.02)
