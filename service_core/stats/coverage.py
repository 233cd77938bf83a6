"""What a count of covered rows says about coverage."""

import numpy as np

from ..arrays import Floats, Integers


def exact_interval(covered: int, rows: int) -> tuple[float, float]:
    """The 95% interval of Clopper and Pearson."""
    from scipy import special

    lower = special.betaincinv(covered, rows - covered + 1, 0.025) if covered else 0
    upper = special.betaincinv(covered + 1, rows - covered, 0.975) if covered < rows else 1
    return float(lower), float(upper)


def true_coverage_range(inside: int, count: int) -> tuple[float, float]:
    """The middle 90% of the true coverage, when `inside` of the gaps between `count` scores are covered."""
    from scipy import special

    if inside > count:
        return 1.0, 1.0
    lower, upper = special.betaincinv(inside, count + 1 - inside, [0.05, 0.95])
    return float(lower), float(upper)


def chance_of_so_few(covered: Integers, rows: Integers, confidence: float, counts: Integers | None) -> Floats:
    """One-sided p-values. Given the `counts` of scores behind the thresholds, they allow for their luck."""
    from scipy import stats

    if counts is None:
        return np.asarray(stats.binom.cdf(covered, rows, confidence))
    weight = counts + 1
    return np.asarray(stats.betabinom.cdf(covered, rows, confidence * weight, (1 - confidence) * weight))


def holm(p_values: Floats) -> Floats:
    """Corrected so that the chance of any false alarm is at most the level that they are compared with."""
    order = p_values.argsort()
    corrected = np.empty_like(p_values)
    corrected[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(corrected, 1)
