"""Drawing resamples. Each is a function of the seed and its own number, whoever draws it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ...arrays import Booleans, Floats, Integers
from ...kernels import kernel

_STEP = np.uint64(0x9E3779B97F4A7C15)
_HALF, _LOW = np.uint64(32), np.uint64(2**32 - 1)
_DRAWS_AT_ONCE = 1024

Tallies = NDArray[np.uint16]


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

    def among(self, rows: Booleans) -> "Resampler":
        """The one that a table of just these rows would have."""
        if rows.all():
            return self
        present, units = np.unique(self.units[rows], return_inverse=True)
        return Resampler(units, np.unique(present.searchsorted(self.bounds)), self.seed, self.block)

    def tallies(self, replicates: range) -> Tallies:
        """[replicates, units]: how often each is drawn."""
        tallies = np.zeros((len(replicates), self.unit_count), np.uint16)
        _tally(self._keys(replicates), self.bounds, self.block, tallies)
        return tallies

    def counts(self, replicates: range) -> Floats:
        """The tallies, as a matrix product takes them."""
        return self.tallies(replicates).astype(np.float64)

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


def by_unit(terms: Iterable[Floats], units: Integers) -> Iterator[Floats]:
    """Each term's sum over each unit's rows."""
    return (np.asarray(np.bincount(units, term), np.float64) for term in terms)


@kernel
def _mixed(state: np.uint64) -> np.uint64:
    """SplitMix64's output function (Steele, Lea and Flood, 2014)."""
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> np.uint64(31))


@kernel
def _fill(key: int, first: int, size: int, count: int, draws: NDArray[np.uint32]) -> None:
    """`count` draws below `size`, rounded up to a pair, from place `first` of the key's stream.

    A pair is the first two digits, in base `size`, of a 64-bit fraction: its bias is under size² / 2⁶⁴.
    """
    state, scale = _mixed(np.uint64(key)) + np.uint64(first) * _STEP, np.uint64(size) & _LOW
    for pair in range((count + 1) // 2):
        state += _STEP
        bits = _mixed(state)
        low = (bits & _LOW) * scale
        high = (bits >> _HALF) * scale + (low >> _HALF)
        draws[2 * pair] = high >> _HALF
        draws[2 * pair + 1] = ((high & _LOW) * scale + (((low & _LOW) * scale) >> _HALF)) >> _HALF


@kernel
def _pick(keys: Integers, size: int, picks: Integers) -> None:
    count = picks.shape[1]
    draws = np.empty(count + 1, np.uint32)
    for replicate, key in enumerate(keys):
        _fill(key, 0, size, count, draws)
        for at in range(count):
            picks[replicate, at] = draws[at]


@kernel
def _tally(keys: Integers, bounds: Integers, block: int, tallies: Tallies) -> None:
    # Draws are made apart from their use, so that they vectorise.
    draws = np.empty(_DRAWS_AT_ONCE, np.uint32)
    for replicate, key in enumerate(keys):
        for stratum in range(len(bounds) - 1):
            start, size = bounds[stratum], bounds[stratum + 1] - bounds[stratum]
            own, blocks = tallies[replicate, start : start + size], -(-size // block)
            for done in range(0, blocks, _DRAWS_AT_ONCE):
                count = min(_DRAWS_AT_ONCE, blocks - done)
                _fill(key, start + done, size, count, draws)
                if block == 1:
                    for at in range(count):
                        own[draws[at]] += 1
                else:
                    for at in range(count):
                        for offset in range(min(block, size - (done + at) * block)):
                            place = draws[at] + offset
                            own[place if place < size else place - size] += 1
