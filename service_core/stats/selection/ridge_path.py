"""Least squares, or ridge at many penalties, from one decomposition."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...arrays import Floats
from .linear_fit import LinearFit, real_directions

# An SVD rounds every column as it does the largest, so one this much smaller would lose too many digits.
_MOST_UNEVEN = 1e5


@dataclass(frozen=True)
class Smoother:
    """With B = columns @ `to_weights`, each penalty's hat matrix is B diag(its `shares`) Bᵀ."""

    basis: Floats
    """B, for the rows that were decomposed."""
    to_weights: Floats
    shares: Floats
    """[directions, penalties]"""


@dataclass(frozen=True)
class RidgePath:
    """Minimises the squared errors plus each penalty × the squared weights. Among ties, the least weights."""

    smoothers: Sequence[Smoother]

    @classmethod
    def of(cls, root: Floats, penalties: Floats) -> RidgePath:
        """`root` is the columns, or a summary's. Without a penalty they must be of about one size."""
        sizes = np.linalg.norm(root, axis=0)
        uneven = sizes.max(initial=0) > _MOST_UNEVEN * sizes[sizes > 0].min(initial=np.inf)
        if uneven and penalties.all() and root.shape[1] <= max(len(root), 1_000):
            fits = (LinearFit.of(root, root[:, 0], penalty=each, intercept=False) for each in penalties)
            return cls([Smoother(fit.basis, fit.to_weights, np.ones((fit.rank, 1))) for fit in fits])
        basis, singular, directions = real_directions(root)
        squares = singular[:, np.newaxis] ** 2
        return cls([Smoother(basis, directions / singular, squares / (squares + penalties))])

    def weights(self, targets: Floats) -> Floats:
        """[columns, penalties]"""
        return np.hstack(
            [each.to_weights @ (each.shares.T * (targets @ each.basis)).T for each in self.smoothers]
        )

    def freedom(self) -> Floats:
        """The traces of the hat matrices. A rank comes out whole."""
        traces = [(each.basis**2).sum(axis=0).round(13) @ each.shares for each in self.smoothers]
        return np.concatenate(traces)

    def leverages(self, values: Floats, scales: Floats | float = 1) -> Floats:
        """[penalties, rows], of `values` over `scales`."""
        parts = []
        for each in self.smoothers:
            basis = values @ (each.to_weights.T / scales).T
            parts.append(each.shares.T @ np.square(basis, out=basis).T)
        return parts[0] if len(parts) == 1 else np.vstack(parts)
