"""From each fold's losses to an error with its standard error, and from those to a choice."""

from collections.abc import Sequence

import numpy as np

from ...arrays import Floats


def pooled(values: Floats, weights: Floats, repeats: int = 1) -> tuple[Floats, Floats]:
    """The weighted mean of [folds, candidates] values, and its standard error as cv.glmnet has it.

    Repeats test the same rows again, so they steady the mean but do not shrink its standard error.
    """
    shares, folds = weights / weights.sum(), len(values) / repeats
    mean = shares @ values
    if folds <= 1:
        return mean, np.full_like(mean, np.nan)
    return mean, np.sqrt(shares @ (values - mean) ** 2 / (folds - 1))


def over_holdouts(values: Floats, fraction: float) -> tuple[Floats, Floats]:
    """The same for holdouts that each test this `fraction`, and so overlap (Nadeau and Bengio, 2003)."""
    mean, independent = pooled(values, np.ones(len(values)))
    return mean, independent * np.sqrt(1 + len(values) * fraction / (1 - fraction))


def one_standard_error(
    errors: Floats, standard_errors: Floats, simplicity: Sequence[tuple[float, ...]]
) -> int:
    """The first by `simplicity` of the candidates within one standard error of the least error."""
    best = int(np.nanargmin(errors))
    near = np.flatnonzero(errors <= errors[best] + np.nan_to_num(standard_errors[best]))
    return min(near.tolist(), key=lambda candidate: (*simplicity[candidate], errors[candidate]))
