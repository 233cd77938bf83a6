"""Leaving each unit out: the jackknife's error and bias, and the acceleration of BCa."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...arrays import Floats, Integers
from .resampling import Resampler

MOST_GROUPS = 500
_CELLS_AT_ONCE = 2**20


@dataclass(frozen=True)
class Deletions:
    """What is left out in turn. The rest of its stratum is weighted up to make good the loss."""

    units: Integers
    """Of each row."""
    strata: Integers
    """Of each unit, in rising order."""

    @classmethod
    def of(cls, resampler: Resampler) -> Deletions:
        """Rows, clusters, or a series' blocks from end to end."""
        return cls(resampler.units // resampler.block, resampler.strata[:: resampler.block])

    @cached_property
    def sizes(self) -> Integers:
        """How many units each stratum has."""
        return np.bincount(self.strata)

    @property
    def are_plain_rows(self) -> bool:
        """Whether each unit is one row, and all are in one stratum."""
        return len(self.strata) == len(self.units) and len(self.sizes) == 1

    def grouped(self, most: int, seed: int) -> Deletions:
        """Units dealt at random into about `most` groups, and at least two in a stratum that has two."""
        if len(self.strata) <= most:
            return self
        groups = np.minimum(self.sizes, np.maximum(self.sizes * most // len(self.strata), 2))
        order = np.lexsort((np.random.default_rng(seed).random(len(self.strata)), self.strata))
        merged = (groups.cumsum() - groups)[self.strata] + order.argsort() % groups[self.strata]
        return Deletions(merged[self.units], np.repeat(np.arange(len(groups)), groups))

    def weights(self, left_out: Integers) -> Floats:
        """[left_out, rows]. A unit that is alone in its stratum is always drawn, and so stays."""
        own = self.strata[left_out, np.newaxis]
        size = self.sizes[own]
        inside = (self.units != left_out[:, np.newaxis]) * size / np.maximum(size - 1, 1)
        return np.where((self.strata[self.units] == own) & (size > 1), inside, 1.0)

    def each(self, estimates: Callable[[Floats], Floats]) -> Floats:
        """[units, estimates], from a function of [any, rows] weights. NaN if that would take too long."""
        rows, count = len(self.units), len(self.strata)
        if count > 10 * MOST_GROUPS:
            return np.full((count, estimates(np.ones((1, rows))).size), np.nan)
        batches = np.array_split(np.arange(count), min(count * rows // _CELLS_AT_ONCE + 1, count))
        return np.vstack([estimates(self.weights(batch)) for batch in batches])

    @property
    def share_left(self) -> float:
        """Scaled by this, the weights add up to what a table without the unit would hold."""
        return 1 - 1 / len(self.strata)


@dataclass(frozen=True)
class Jackknife:
    """Each is [estimates], and NaN where it does not exist."""

    standard_error: Floats
    bias: Floats
    acceleration: Floats

    @classmethod
    def of(cls, changes: Floats, deletions: Deletions) -> Jackknife:
        """`changes` are [units, estimates]: each estimate without the unit, less the one with it."""
        sizes, strata = deletions.sizes[:, np.newaxis], deletions.strata
        starts = deletions.sizes.cumsum() - deletions.sizes
        with np.errstate(all="ignore"):
            means = np.add.reduceat(changes, starts) / sizes
            pulls = (means if len(means) == 1 else means[strata]) - changes
            # Centring equal changes leaves rounding, which must not pass for skewness.
            pulls *= np.abs(pulls).max(axis=0) > 1e-12 * np.abs(means).max(axis=0)
            powers, shares = pulls * pulls, (sizes - 1) / sizes
            squares = np.add.reduceat(powers, starts)
            cubes = np.add.reduceat(np.multiply(powers, pulls, out=powers), starts)
            return cls(
                standard_error=np.sqrt((shares * squares).sum(axis=0)),
                bias=((sizes - 1) * means).sum(axis=0),
                acceleration=(shares**3 * cubes).sum(axis=0) / 6 / (shares**2 * squares).sum(axis=0) ** 1.5,
            )

    @classmethod
    def by_weights(cls, estimates: Callable[[Floats], Floats], resampler: Resampler) -> Jackknife:
        """For `estimates` with no closed form, from [any, rows] weights to [any, estimates].

        Many units are left out in groups, which keeps the time linear in the rows.
        """
        deletions = Deletions.of(resampler).grouped(MOST_GROUPS, resampler.seed)
        return cls.of(deletions.each(estimates) - estimates(np.ones((1, len(deletions.units)))), deletions)
