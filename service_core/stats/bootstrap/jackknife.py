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
    def of(cls, resampler: Resampler) -> "Deletions":
        """Rows, clusters, or a series' blocks from end to end."""
        return cls(resampler.units // resampler.block, resampler.strata[:: resampler.block])

    @cached_property
    def sizes(self) -> Integers:
        """How many units each stratum has."""
        return np.bincount(self.strata)

    def grouped(self, most: int, seed: int) -> "Deletions":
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


@dataclass(frozen=True)
class Jackknife:
    """Each is [estimates], and NaN where it does not exist."""

    standard_error: Floats
    bias: Floats
    acceleration: Floats

    @classmethod
    def of(cls, changes: Floats, deletions: Deletions) -> "Jackknife":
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
    def by_weights(cls, estimates: Callable[[Floats], Floats], resampler: Resampler) -> "Jackknife":
        """For `estimates` with no closed form, from [any, rows] weights to [any, estimates].

        Many units are left out in groups, which keeps the time linear in the rows.
        """
        deletions = Deletions.of(resampler).grouped(MOST_GROUPS, resampler.seed)
        rows, count = len(deletions.units), len(deletions.strata)
        whole = estimates(np.ones((1, rows)))
        if count > 10 * MOST_GROUPS:
            return cls(*np.full((3, whole.size), np.nan))
        batches = np.array_split(np.arange(count), min(count * rows // _CELLS_AT_ONCE + 1, count))
        return cls.of(np.vstack([estimates(deletions.weights(each)) - whole for each in batches]), deletions)
