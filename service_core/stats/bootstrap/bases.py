"""A model's columns in a form that is safe to multiply, and the way back to its coefficients."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...arrays import Booleans, Floats

CELLS_AT_ONCE = 2**20
_MOST_PAIRS = 2**23
# Of a column's length. If the earlier columns leave less of it, it is aliased.
_ALIASED = 1e-9


@dataclass(frozen=True)
class Basis:
    values: Floats
    """[rows, rank]"""
    contrasts: Floats
    """[estimates, rank]: from a fit's coordinates to each coefficient, then to each new row's predictor.

    NaN for one that the rows do not determine.
    """

    @classmethod
    def orthonormal(cls, columns: Floats, to_original: Floats, new: Floats) -> "Basis":
        """Aliased columns are dropped, as R does. `columns @ to_original` are those to be reported."""
        triangle = np.empty((0, columns.shape[1]))
        for piece in pieces(*columns.shape):
            triangle = np.asarray(np.linalg.qr(np.vstack([triangle, columns[piece]]), mode="r"))
        kept, directions = _independent(triangle)
        parts = directions.T @ triangle
        to_basis, to_coefficients = np.zeros(parts.T.shape), np.full(parts.T.shape, np.nan)
        to_basis[kept] = np.linalg.inv(np.triu(parts[:, kept]))
        to_coefficients[kept] = np.linalg.inv(np.triu(parts @ to_original[:, kept]))
        places = new @ to_basis
        rounding = 1e-7 * np.outer(np.linalg.norm(places, axis=1), np.linalg.norm(parts, axis=0))
        places[(np.abs(places @ parts - new) > rounding)[:, ~kept].any(axis=1)] = np.nan
        return cls(columns @ to_basis, np.vstack([to_coefficients, places]))

    @classmethod
    def scaled(cls, columns: Floats, to_original: Floats, new: Floats) -> "Basis":
        """Every column stays, at variance 1, for a penalty to choose among them."""
        spreads = np.where(np.ptp(columns, axis=0) > 0, columns.std(axis=0), 1)
        return cls(columns / spreads, np.vstack([np.linalg.inv(to_original), new]) / spreads)

    @property
    def rank(self) -> int:
        return int(self.values.shape[1])

    @property
    def keeps_pairs(self) -> bool:
        """Whether all products of two columns fit in memory, so that a batch takes one matrix product."""
        return len(self.values) * self.rank**2 <= 2 * _MOST_PAIRS

    def grams(self, weights: np.ndarray) -> Floats:
        """[any, rank, rank]: the columns' inner products under each of [any, rows] weights."""
        if len(weights) > 1 and self.keeps_pairs:
            products, places = self._pairs
            return np.asarray(weights @ products.T, np.float64)[:, places]
        grams = np.zeros((len(weights), self.rank, self.rank))
        for gram, own in zip(grams, weights, strict=True):
            drawn = np.flatnonzero(own != 0)
            for piece in pieces(len(drawn), 8 * self.rank):
                rows = self.values.take(drawn[piece], axis=0)
                rows *= np.sqrt(own[drawn[piece], np.newaxis])
                gram += rows.T @ rows
        return grams

    @cached_property
    def _pairs(self) -> tuple[Floats, np.ndarray]:
        """[pairs, rows] products of two columns, and each pair's place among them."""
        columns, rank = np.ascontiguousarray(self.values.T), self.rank
        left, right = np.triu_indices(rank)
        products = np.empty((len(left), len(self.values)), columns.dtype)
        places = np.empty((rank, rank), np.int64)
        places[left, right] = places[right, left] = np.arange(len(left))
        for first, start in enumerate(places.diagonal()):
            np.multiply(columns[first], columns[first:], out=products[start : start + rank - first])
        return products, places


def pieces(count: int, cells_each: int) -> list[slice]:
    """Runs of `count` things, each run small enough to work on at once."""
    size = max(CELLS_AT_ONCE // max(cells_each, 1), 1)
    return [slice(start, start + size) for start in range(0, count, size)]


def _independent(columns: Floats) -> tuple[Booleans, Floats]:
    """Which columns add a direction to those before them, and those directions."""
    kept, directions = np.zeros(columns.shape[1], bool), np.empty((len(columns), 0))
    for at, column in enumerate(columns.T):
        rest = column - directions @ (column @ directions)
        # The second pass removes what the first one's rounding left.
        rest -= directions @ (rest @ directions)
        if (length := np.linalg.norm(rest)) > _ALIASED * np.linalg.norm(column):
            kept[at], directions = True, np.column_stack([directions, rest / length])
    return kept, directions
