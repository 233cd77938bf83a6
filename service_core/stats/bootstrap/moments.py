"""Aggregates that are smooth functions of sums over the rows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...arrays import Booleans, Floats, Integers
from .formulas import ROUNDING, Change, without_noise
from .jackknife import Deletions
from .resampling import by_unit

_SAMPLE = 1_000
_CELLS_AT_ONCE = 2**17

OfCovariances = Callable[[Floats], tuple[Floats, Floats]]
"""From [any, columns, columns] to [any] values, and their symmetric slopes in the shape of the first."""


def covariance(matrices: Floats) -> tuple[Floats, Floats]:
    """Of the first column with the last, which for one column is its variance."""
    slopes = np.zeros_like(matrices)
    slopes[:, 0, -1] += 0.5
    slopes[:, -1, 0] += 0.5
    return matrices[:, 0, -1], slopes


def deviation(matrices: Floats) -> tuple[Floats, Floats]:
    return np.sqrt(matrices[:, 0, 0]), 0.5 / np.sqrt(matrices)


def correlation(matrices: Floats) -> tuple[Floats, Floats]:
    scales = _scales(matrices)
    values = (matrices / scales)[:, 0, 1].clip(-1, 1)
    return values, np.where(np.eye(2), -values[:, np.newaxis, np.newaxis], 1) / scales / 2


def eigenvalue(rank: int, matrices: Floats) -> tuple[Floats, Floats]:
    """Rank 0 is the largest."""
    sound = np.isfinite(matrices.sum(axis=(1, 2)))
    matrices = np.where(sound[:, np.newaxis, np.newaxis], matrices, 0)
    values, vectors = (each[..., -1 - rank] for each in np.linalg.eigh(matrices))
    # Whether it is zero shows in the correlations, whatever the columns' units.
    exists = np.linalg.eigvalsh(np.nan_to_num(matrices / _scales(matrices)))[:, -1 - rank] > 100 * ROUNDING
    return np.where(sound, values * exists, np.nan), np.einsum("ri,rj->rij", vectors, vectors)


def _scales(matrices: Floats) -> Floats:
    deviations = np.sqrt(np.einsum("rii->ri", matrices))
    return np.asarray(deviations[:, :, np.newaxis] * deviations[:, np.newaxis])


@dataclass(frozen=True, eq=False)
class Moment:
    """By itself, the count of the kept rows. Its terms are 1 and the centred columns."""

    columns: Floats
    """[columns, rows]."""
    kept: Booleans

    @cached_property
    def centres(self) -> Floats:
        """Values from the middle of the columns, so that an outlier costs the other rows no digits."""
        return np.asarray(np.quantile(self._sample, 0.5, axis=1, method="lower"))

    @cached_property
    def _sample(self) -> Floats:
        rows = np.flatnonzero(self.kept) if self.kept.any() else np.zeros(1, np.int64)
        return np.nan_to_num(self.columns[:, rows[:: len(rows) // _SAMPLE + 1]])

    def terms(self) -> Iterator[Floats]:
        """Each is [rows]."""
        yield self.kept.astype(np.float64)
        yield from np.where(self.kept, self.columns - self.centres[:, np.newaxis], 0)

    def of(self, sums: Floats, share: float = 1) -> tuple[Floats, Floats]:
        """From [any, terms]: the values, and their slopes. The sums stand for a `share` as many rows."""
        return sums[:, 0], np.broadcast_to(np.eye(1, sums.shape[1]), sums.shape)

    def change(self, sums: Floats, whole: Floats, share: float) -> Change:
        before, after = self.of(whole)[0], self.of(sums, share)[0]
        return Change(before, after, after - before)

    def jackknife(self, deletions: Deletions) -> Change:
        """How it changes without each unit."""
        terms = np.array(list(by_unit(self.terms(), deletions.units))).T
        strata = np.add.reduceat(terms, deletions.sizes.cumsum() - deletions.sizes)
        whole, share = strata.sum(axis=0, keepdims=True), deletions.share_left
        results, step = np.empty((2, len(terms))), _CELLS_AT_ONCE // whole.size
        for start in range(0, len(terms), step):
            some = slice(start, start + step)
            own = deletions.strata[some]
            size = deletions.sizes[own, np.newaxis]
            lost = (size * terms[some] - strata.take(own, axis=0)) / np.maximum(size - 1, 1)
            results[:, some] = self.change(whole - lost, whole, share)[1:]
        # Taking away a unit that is most of a sum would leave mostly rounding, so the rest is summed anew.
        for sizes in map(np.abs, terms.T):
            if len(giant := np.flatnonzero(sizes > 0.9 * sizes.sum())):
                sums = Deletions(np.arange(len(terms)), deletions.strata).weights(giant) @ terms
                results[:, giant] = self.change(sums, whole, share)[1:]
        return Change(self.of(whole)[0], *results)

    def influence(self) -> Floats:
        terms = np.array(list(self.terms()))
        return np.asarray(self.of(terms.sum(axis=1)[np.newaxis])[1][0] @ terms)


class Sum(Moment):
    @cached_property
    def _typical_size(self) -> float:
        sizes = np.abs(self._sample[self._sample != 0])
        return float(np.median(sizes)) if len(sizes) else 0

    def of(self, sums: Floats, share: float = 1) -> tuple[Floats, Floats]:
        count, total = sums.T
        values = without_noise(self.centres[0] * count + total, self._typical_size * count)
        return values, np.broadcast_to([self.centres[0], 1], sums.shape)

    def change(self, sums: Floats, whole: Floats, share: float) -> Change:
        return Change(self.of(whole)[0], self.of(sums)[0], (sums - whole) @ [self.centres[0], 1])


class Mean(Sum):
    def of(self, sums: Floats, share: float = 1) -> tuple[Floats, Floats]:
        count, total = sums.T
        values = without_noise(self.centres[0] + total / count, self._typical_size)
        return values, np.column_stack([-total / count**2, 1 / count])

    def change(self, sums: Floats, whole: Floats, share: float) -> Change:
        return Change(
            self.of(whole)[0], self.of(sums)[0], sums[:, 1] / sums[:, 0] - whole[:, 1] / whole[:, 0]
        )


@dataclass(frozen=True, eq=False)
class Spread(Moment):
    """A function of the covariances, which are over n - 1. Its further terms are the columns' products."""

    function: OfCovariances

    @cached_property
    def _pairs(self) -> tuple[Integers, ...]:
        return np.triu_indices(len(self.columns))

    def terms(self) -> Iterator[Floats]:
        kept, *centred = super().terms()
        yield from (kept, *centred)
        yield from (centred[left] * centred[right] for left, right in zip(*self._pairs, strict=True))

    def of(self, sums: Floats, share: float = 1) -> tuple[Floats, Floats]:
        width, (left, right) = len(self.columns), self._pairs
        count, totals = sums[:, :1], sums[:, 1 : 1 + width]
        products, means = np.empty((len(sums), width, width)), totals / count
        products[:, left, right] = products[:, right, left] = sums[:, 1 + width :]
        scatter = products - totals[:, :, np.newaxis] * means[:, np.newaxis]
        freedom = np.where(count * share > 1 + 1e-9, count - 1 / share, np.nan)
        matrices = without_noise(scatter, 8 * _scales(products)) / freedom[:, np.newaxis]
        values, slopes = self.function(matrices)
        pulls = np.einsum("rij,rj->ri", slopes, means)
        by_count = np.einsum("ri,ri->r", pulls, means) - np.einsum("rij,rij->r", slopes, matrices)
        by_products = slopes[:, left, right] * np.where(left == right, 1, 2)
        return values, np.column_stack([by_count, -2 * pulls, by_products]) / freedom
