"""The prediction interval of least squares, which is exact for normal errors of one variance."""

from collections.abc import Sequence

import numpy as np

from ..arrays import Floats
from .selection.linear_fit import RANK_TOLERANCE
from .singular import thin_svd


def triangle_of(design: Floats, targets: Floats) -> Floats:
    """A few rows, each with its target last, that have the same sums of squares and products as these."""
    return np.asarray(np.linalg.qr(np.column_stack([design, targets]), mode="r"))


def prediction_intervals(
    triangles: Floats, count: int, new: Floats, confidences: Sequence[float]
) -> list[tuple[Floats, Floats]]:
    """For each confidence, the ends at the `new` rows. Unbounded when no degree of freedom is left.

    `triangles`, one above another, stand for `count` training rows.
    """
    from scipy.special import stdtrit

    triangle = triangle_of(triangles[:, :-1], triangles[:, -1])
    design, targets = triangle[:, :-1], triangle[:, -1]
    basis, singular, directions = thin_svd(design)
    real = singular > singular[0] * RANK_TOLERANCE
    basis, coordinates = basis[:, real], new @ directions[real].T / singular[real]
    fitted, freedom = basis.T @ targets, count - int(real.sum())
    centres = coordinates @ fitted
    if freedom == 0:
        return [(centres - np.inf, centres + np.inf)] * len(confidences)
    variance = ((targets - basis @ fitted) ** 2).sum() / freedom
    errors = np.sqrt(variance * (1 + (coordinates**2).sum(axis=1)))
    radii = (stdtrit(freedom, (1 + confidence) / 2) * errors for confidence in confidences)
    return [(centres - radius, centres + radius) for radius in radii]
