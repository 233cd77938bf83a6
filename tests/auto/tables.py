"""Small searches, and a table on which they pay."""

import numpy as np
import polars as pl

from tests.conformal.calibrating import calibrate


def quickly(table, **request):
    return calibrate(table, budget_seconds=1, **request)


def skewed(count, seed=0):
    """A positive target with relative errors."""
    generator = np.random.default_rng(seed)
    x, z, error = generator.normal(size=(3, count))
    town = generator.choice(["Ayr", "Bath", "None"], count)
    target = np.exp(x + np.sin(2 * z) / 2 + (town == "Bath") / 2 + 0.3 * error)
    return pl.DataFrame({"x": x, "z": z, "town": town, "y": target})
