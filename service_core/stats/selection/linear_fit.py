"""Least squares and ridge from one orthogonal factorisation, which also gives each row's leverage."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from ...arrays import Floats
from ..singular import thin_svd

# Of the largest singular value. Below it a direction is rounding.
RANK_TOLERANCE = 1e-12
# Dividing by 1 - leverage costs as many digits as that has leading zeros.
LEAST_SLACK = 1e-4


@dataclass(frozen=True)
class LinearFit:
    """Minimises the squared errors plus `penalty` × the squared weights. Among ties, the least weights."""

    basis: Floats
    """[rows, rank]. Times its transpose, it is the hat matrix, less the intercept's part."""
    to_weights: Floats
    """[columns, rank]"""
    means: Floats
    """Of the columns; zeros without an intercept."""
    targets: Floats
    penalty: float
    intercept: bool

    @classmethod
    def of(cls, values: Floats, targets: Floats, *, penalty: float = 0, intercept: bool = True) -> Self:
        """Without a penalty, the columns must be of about one size, so that their rank can be seen."""
        means = values.mean(axis=0) * intercept
        basis, to_weights = _with_penalty(values - means, penalty) if penalty else _of_rank(values - means)
        return cls(basis, to_weights, means, targets, penalty, intercept)

    @property
    def rank(self) -> int:
        return int(self.basis.shape[1])

    @cached_property
    def level(self) -> float:
        """The prediction at `means`."""
        return float(self.targets.mean()) * self.intercept

    @cached_property
    def weights(self) -> Floats:
        return self.to_weights @ self._coordinates

    @cached_property
    def residuals(self) -> Floats:
        return self.targets - self.level - self.basis @ self._coordinates

    @cached_property
    def leverages(self) -> Floats:
        """They add up to the degrees of freedom."""
        squares: Floats = np.einsum("rk,rk->r", self.basis, self.basis)
        return squares + self.intercept / len(squares)

    @cached_property
    def give(self) -> Floats:
        """[columns, columns]: how far the weights follow, when the penalty pulls to a point other than 0."""
        if self.penalty:
            return self.penalty * self.to_weights @ self.to_weights.T
        directions = self.to_weights / np.linalg.norm(self.to_weights, axis=0)
        undetermined: Floats = np.eye(len(directions)) - directions @ directions.T
        return undetermined

    @cached_property
    def _coordinates(self) -> Floats:
        return (self.targets - self.level) @ self.basis


def _with_penalty(values: Floats, penalty: float) -> tuple[Floats, Floats]:
    # Unlike an SVD, QR keeps the digits of a small column beside a huge one.
    basis, triangle = np.linalg.qr(np.vstack([values, np.sqrt(penalty) * np.eye(values.shape[1])]))
    return basis[: len(values)], np.linalg.inv(triangle).astype(np.float64)


def _of_rank(values: Floats) -> tuple[Floats, Floats]:
    basis, singular, directions = real_directions(values)
    return basis, directions / singular


def real_directions(values: Floats) -> tuple[Floats, Floats, Floats]:
    """The SVD's U, singular values and V, without the directions that are only rounding."""
    basis, singular, directions = thin_svd(values)
    rank = np.count_nonzero(singular > singular.max(initial=0) * RANK_TOLERANCE)
    return basis[:, :rank], singular[:rank], directions[:rank].T
