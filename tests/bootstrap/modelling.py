"""Tables for models, and their resamples written out."""

import numpy as np
import polars as pl

from tests.bootstrap.running import work_of

TARGETS = {"logistic": "flag", "poisson": "count"}
FEATURES = ["x", "kind", "z"]


def mixed(rows=120, seed=0):
    random = np.random.default_rng(seed)
    x, z, kind = random.normal(5, 2, rows), random.exponential(30, rows), random.choice(list("bca"), rows)
    linear = 0.4 * (x - 5) + 0.5 * (kind == "b")
    return pl.DataFrame(
        {
            "x": x,
            "kind": kind,
            "z": z,
            "y": linear + random.normal(size=rows),
            "count": random.poisson(np.exp(linear)),
            "flag": random.binomial(1, 1 / (1 + np.exp(-linear))),
            "unit": random.permutation(rows) // 4,
        }
    )


def design_of(table):
    return np.column_stack([table["x"], table["kind"] == "b", table["kind"] == "c", table["z"]])


def asking(estimator, **model):
    model["estimator"] = estimator
    return {"target": TARGETS.get(estimator, "y"), "features": FEATURES, "model": model}


def resamples(table, count, **fields):
    """For each replicate: its rows' positions, its values and its variances."""
    work = work_of(table, **fields)
    weights = work.resampler.weights(range(count)).astype(int)
    drawn = [np.repeat(np.arange(len(table)), counts) for counts in weights]
    return zip(drawn, *work.estimand.replicates(range(count)), strict=True)


def each(result, *path):
    found = result["estimates"]
    for key in path:
        found = [own and own[key] for own in found]
    return found
