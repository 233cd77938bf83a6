"""Drawing resamples. Each is a function of the seed and its own number, whoever draws it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...arrays import Floats, Integers
from ...kernels import kernel

_STEP = np.uint64(0x9E3779B97F4A7C15)
_HALF, _LOW = np.uint64(32), np.uint64(2**32 - 1)


@dataclass(frozen=True)
class Resampler:
    """Draws units with replacement, as many from each stratum as it has."""

    units: Integers
    """Each row's unit, from 0: its cluster, or its own place. Strata and series are runs of units."""
    bounds: Integers
    """Where each stratum's units begin, and then where the last ends."""
    seed: int
    block: int = 1
    """How many neighbouring units are drawn together, around a circle (Politis and Romano, 1992)."""

    @classmethod
    def of_rows(cls, rows: int, seed: int) -> "Resampler":
        return cls(np.arange(rows), np.array([0, rows]), seed)

    @classmethod
    def of_clusters(cls, clusters: Integers, seed: int, block: int = 1) -> "Resampler":
        return cls(clusters, np.array([0, clusters.max() + 1]), seed, block)

    @classmethod
    def within_strata(cls, strata: Integers, seed: int) -> "Resampler":
        places = strata.argsort(kind="stable").argsort()
        return cls(places, np.cumulative_sum(np.bincount(strata), include_initial=True), seed)

    @property
    def unit_count(self) -> int:
        return int(self.bounds[-1])

    @cached_property
    def strata(self) -> Integers:
        """Of each unit."""
        return np.repeat(np.arange(len(self.bounds) - 1), np.diff(self.bounds))

    @cached_property
    def units_are_rows(self) -> bool:
        return np.array_equal(self.units, np.arange(len(self.units)))

    def counts(self, replicates: range) -> Floats:
        """[replicates, units]: how often each is drawn."""
        counts = np.empty((len(replicates), self.unit_count))
        _count(self._keys(replicates), self.bounds, self.block, counts)
        return counts

    def weights(self, replicates: range) -> Floats:
        """[replicates, rows]: how often each is drawn."""
        counts = self.counts(replicates)
        return counts if self.units_are_rows else counts.take(self.units, axis=1)

    def picks(self, replicates: range, count: int) -> Integers:
        """[replicates, count] units, drawn one by one from all of them, as residuals are."""
        picks = np.empty((len(replicates), count), np.int64)
        _pick(self._keys(replicates), self.unit_count, picks)
        return picks

    def _keys(self, replicates: range) -> Integers:
        return (self.seed << 31) + np.arange(replicates.start, replicates.stop, replicates.step)


@kernel
def _mixed(state: np.uint64) -> np.uint64:
    """SplitMix64's output function (Steele, Lea and Flood, 2014)."""
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> np.uint64(31))


@kernel
def _fill(key: int, first: int, size: int, draws: Integers) -> None:
    """Draws below `size`, from place `first` of the key's stream. Scaling all 64 bits leaves no bias."""
    state, scale = _mixed(np.uint64(key)) + np.uint64(first) * _STEP, np.uint64(size)
    for at in range(len(draws)):
        state += _STEP
        bits = _mixed(state)
        draws[at] = ((bits >> _HALF) * scale + (((bits & _LOW) * scale) >> _HALF)) >> _HALF


@kernel
def _pick(keys: Integers, size: int, picks: Integers) -> None:
    for replicate, key in enumerate(keys):
        _fill(key, 0, size, picks[replicate])


@kernel
def _count(keys: Integers, bounds: Integers, block: int, counts: Floats) -> None:
    # Draws are made apart from their use, so that they vectorise; and small counts stay in the cache.
    draws, tally = np.empty(1024, np.int64), np.zeros(bounds[-1], np.uint16)
    for replicate, key in enumerate(keys):
        for stratum in range(len(bounds) - 1):
            start, size = bounds[stratum], bounds[stratum + 1] - bounds[stratum]
            own, blocks = tally[start : start + size], -(-size // block)
            for done in range(0, blocks, len(draws)):
                some = draws[: min(len(draws), blocks - done)]
                _fill(key, start + done, size, some)
                if block == 1:
                    for at in range(len(some)):
                        own[np.uint64(some[at])] += 1
                else:
                    for at in range(len(some)):
                        for offset in range(min(block, size - (done + at) * block)):
                            own[(some[at] + offset) % size] += 1
        for unit in range(len(tally)):
            counts[replicate, unit] = tally[unit]
        tally[:] = 0
