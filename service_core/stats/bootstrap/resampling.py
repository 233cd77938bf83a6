"""Drawing resamples. Each is a function of the seed and its own number, whoever draws it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numba import uint64
from numba.extending import intrinsic
from numpy.typing import NDArray

from ...arrays import Booleans, Floats, Integers
from ...kernels import kernel

_STEP = np.uint64(0x9E3779B97F4A7C15)
# Up to here, a word's third draw is biased by a millionth or two at most.
_FEW_UNITS = 2**15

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
    def of_rows(cls, rows: int, seed: int) -> Resampler:
        return cls(np.arange(rows), np.array([0, rows]), seed)

    @classmethod
    def of_clusters(cls, clusters: Integers, seed: int, block: int = 1) -> Resampler:
        return cls(clusters, np.array([0, clusters.max() + 1]), seed, block)

    @classmethod
    def within_strata(cls, strata: Integers, seed: int) -> Resampler:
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

    def among(self, rows: Booleans) -> Resampler:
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


@intrinsic
def _scaled(_context: Any, fraction: Any, size: Any) -> Any:
    """The whole part of `size` × `fraction` / 2⁶⁴: one instruction, which Numba has no name for."""

    def build(_context: Any, builder: Any, _signature: Any, operands: Any) -> Any:
        word = operands[0].type
        wide = type(word)(128)
        product = builder.mul(*(builder.zext(operand, wide) for operand in operands))
        return builder.trunc(builder.lshr(product, wide(64)), word)

    return uint64(uint64, uint64), build


@kernel
def _digits(stream: np.uint64, place: int, size: int) -> tuple[int, int, int]:
    """Draws: the first digits, in base `size`, of a 64-bit fraction. The k-th has a bias of sizeᵏ / 2⁶⁴."""
    bits, base = _mixed(stream + np.uint64(place + 1) * _STEP), np.uint64(size)
    return _scaled(bits, base), _scaled(bits * base, base), _scaled(bits * base * base, base)  # type: ignore[call-arg]


@kernel
def _pick(keys: Integers, size: int, picks: Integers) -> None:
    for replicate, key in enumerate(keys):
        stream = _mixed(np.uint64(key))
        for at in range(picks.shape[1]):
            picks[replicate, at] = _digits(stream, at // 2, size)[at % 2]


@kernel
def _tally(keys: Integers, bounds: Integers, block: int, tallies: Tallies) -> None:
    for replicate, key in enumerate(keys):
        stream = _mixed(np.uint64(key))
        for stratum in range(len(bounds) - 1):
            start, size = bounds[stratum], bounds[stratum + 1] - bounds[stratum]
            own, digits = tallies[replicate, start : start + size], 3 if size <= _FEW_UNITS else 2
            words = size // digits if block == 1 else 0
            for at in range(words):
                one, two, three = _digits(stream, start + at, size)
                own[one] += 1
                own[two] += 1
                if digits == 3:
                    own[three] += 1
            # Blocks, or else the units that whole words leave over.
            for done in range(digits * words, size, block):
                first = np.int64(_digits(stream, start + done, size)[0])
                for place in range(first, first + min(block, size - done)):
                    own[place if place < size else place - size] += 1
