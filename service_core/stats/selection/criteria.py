"""Information criteria: the training error, corrected for its optimism. Less is better."""

import math

import numpy as np

from ...arrays import Floats, Integers


def normal_log_likelihood(squared_error: float, rows: int) -> float:
    """At the variance that maximises it, which is the mean squared error."""
    return -rows / 2 * (math.log(2 * math.pi * squared_error) + 1) if squared_error else math.inf


def poisson_log_likelihood(means: Floats, counts: Floats) -> float:
    from scipy.special import gammaln, xlogy

    return float((xlogy(counts, means) - means - gammaln(counts + 1)).sum())


def categorical_log_likelihood(probabilities: Floats, classes: Integers) -> float:
    return float(np.log(probabilities[np.arange(len(classes)), classes]).sum())


def aic(log_likelihood: float, parameters: float) -> float:
    return -2 * log_likelihood + 2 * parameters


def aicc(log_likelihood: float, parameters: float, rows: int) -> float:
    """Hurvich and Tsai, 1989. It needs more rows than `parameters` + 1."""
    return aic(log_likelihood, parameters) + 2 * parameters * (parameters + 1) / (rows - parameters - 1)


def bic(log_likelihood: float, parameters: float, rows: int) -> float:
    return -2 * log_likelihood + parameters * math.log(rows)


def cp(squared_error: float, freedom: float, rows: int, variance: float) -> float:
    return squared_error + 2 * freedom * variance / rows


def gcv(squared_error: float, freedom: float, rows: int) -> float:
    return squared_error / (1 - freedom / rows) ** 2
