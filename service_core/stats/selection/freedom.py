"""Effective degrees of freedom of fits that are linear only near their optimum (Park and Hastie, 2007)."""

import numpy as np

from ...arrays import Booleans, Floats
from .linear_fit import RANK_TOLERANCE, real_directions
from .ridge_path import RidgePath

# In multiplications: about ten seconds.
_MOST_WORK = 2e11
_CELLS_AT_ONCE = 2**21


def column_rank(values: Floats, *, intercept: bool) -> int:
    """Apart from the intercept."""
    return len(real_directions(_of_one_size(values - values[0] * intercept))[1])


def weighted_leverages(values: Floats, variances: Floats, penalty: float, *, intercept: bool) -> Floats:
    """The hat matrix's diagonal in the last step of reweighted least squares."""
    shares = variances / (variances.sum() or 1) * intercept
    shifted = values - values[0] * intercept
    weighted = (shifted - shares @ shifted) * np.sqrt(variances)[:, np.newaxis]
    if not penalty:
        weighted = _of_one_size(weighted)
    leverages: Floats = RidgePath.of(weighted, np.array([penalty])).leverages(weighted)[0] + shares
    return leverages


def multinomial_freedom(
    values: Floats,
    probabilities: Floats,
    row_weights: Floats,
    active: Booleans,
    penalty: float,
    *,
    intercept: bool,
) -> float:
    """The trace of H (H + penalty)⁻¹ over the `active` [classes, columns], and the free intercepts.

    NaN if there are so many that it would take far longer than the fit.
    """
    classes = probabilities.shape[1]
    if active.all() and values.shape[1] > len(values):
        # The penalty is the same in every direction, and the rows span only so many.
        values, active = np.linalg.qr(values.T).R.T, active[:, : len(values)]
    values = values - values.mean(axis=0) * intercept
    owners, columns = np.nonzero(np.column_stack([np.ones(classes, bool), active]))
    if len(owners) ** 2 * (len(values) + 4 * len(owners)) > _MOST_WORK:
        return np.nan
    values = np.column_stack([np.ones(len(values)), values])
    hessian, levels = np.zeros((len(owners), len(owners))), np.flatnonzero(columns == 0)
    size = _CELLS_AT_ONCE // len(owners) + 1
    for rows in (slice(start, start + size) for start in range(0, len(values), size)):
        plain = values[rows][:, columns] * np.sqrt(row_weights[rows, np.newaxis])
        weighted = plain * probabilities[rows][:, owners]
        hessian -= weighted.T @ weighted
        for own in map(slice, levels, [*levels[1:], None], strict=True):
            hessian[own, own] += weighted[:, own].T @ plain[:, own]
    slopes = np.delete(np.arange(len(hessian)), levels)
    curvature = hessian[np.ix_(slopes, slopes)]
    if intercept:
        # Only differences between the classes matter, so one intercept is spare.
        across, among = hessian[np.ix_(levels[1:], slopes)], hessian[np.ix_(levels[1:], levels[1:])]
        curvature -= across.T @ np.linalg.pinv(among) @ across
    spectrum = np.linalg.eigvalsh(curvature)
    spectrum = spectrum[spectrum > RANK_TOLERANCE * spectrum.max(initial=0)]
    return float((spectrum / (spectrum + penalty)).sum() + intercept * (classes - 1))


def _of_one_size(values: Floats) -> Floats:
    sizes = np.linalg.norm(values, axis=0)
    return np.asarray(values / np.where(sizes > 0, sizes, 1))
