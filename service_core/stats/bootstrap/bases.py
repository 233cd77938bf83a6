"""A model's columns in a form that is safe to multiply, and the way back to its coefficients."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...arrays import Booleans, Floats, Integers

CELLS_AT_ONCE = 2**20
_MOST_PAIRS = 2**23
_MOST_PAIRED = 100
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
    def orthonormal(cls, columns: Floats, to_original: Floats, new: Floats) -> Basis:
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
    def scaled(cls, columns: Floats, to_original: Floats, new: Floats) -> Basis:
        """Every column stays, at variance 1, for a penalty to choose among them."""
        spreads = np.where(np.ptp(columns, axis=0) > 0, columns.std(axis=0), 1)
        return cls(columns / spreads, np.vstack([np.linalg.inv(to_original), new]) / spreads)

    @property
    def rank(self) -> int:
        return int(self.values.shape[1])

    def grams(self, weights: np.ndarray) -> Floats:
        """[any, rank, rank]: the columns' inner products under each of [any, rows] weights."""
        # Making the pairs anew pays only where enough weightings share them.
        if len(weights) > 1 and (self._keeps_pairs or self.rank <= min(10 * len(weights), _MOST_PAIRED)):
            return self._paired_sums(weights)[:, self._places]
        grams = np.zeros((len(weights), self.rank, self.rank))
        for gram, own in zip(grams, weights, strict=True):
            drawn = np.flatnonzero(own != 0)
            for piece in pieces(len(drawn), 8 * self.rank):
                rows = self.values.take(drawn[piece], axis=0)
                rows *= np.sqrt(own[drawn[piece], np.newaxis])
                gram += rows.T @ rows
        return grams

    def _paired_sums(self, weights: np.ndarray) -> Floats:
        """One matrix product, with the products of each two columns."""
        if self._keeps_pairs:
            return np.asarray(weights @ self._pairs.T, np.float64)
        sums, size = np.zeros((len(weights), self._places.max() + 1)), max(2**17 // self.rank**2, 256)
        for start in range(0, len(self.values), size):
            sums += weights[:, start : start + size] @ _pairs_of(self.values[start : start + size]).T
        return sums

    @property
    def _keeps_pairs(self) -> bool:
        return len(self.values) * self.rank**2 <= 2 * _MOST_PAIRS

    @cached_property
    def _pairs(self) -> Floats:
        return _pairs_of(self.values)

    @cached_property
    def _places(self) -> Integers:
        """Of each two columns, among the pairs."""
        left, right = np.triu_indices(self.rank)
        places = np.empty((self.rank, self.rank), np.int64)
        places[left, right] = places[right, left] = np.arange(len(left))
        return places


def _pairs_of(values: Floats) -> Floats:
    """[pairs, rows]: each column times itself and each later one."""
    columns, start = np.ascontiguousarray(values.T), 0
    products = np.empty((len(columns) * (len(columns) + 1) // 2, len(values)), columns.dtype)
    for first, column in enumerate(columns):
        end = start + len(columns) - first
        np.multiply(column, columns[first:], out=products[start:end])
        start = end
    return products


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
