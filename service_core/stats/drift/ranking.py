"""Conformal p-values for a stream of scores, in memory that does not grow with the stream.

A stratum's n calibration scores leave n + 1 gaps, which are merged into a few bins. If all scores are
exchangeable, the next falls in a bin with a chance in proportion to the bin's gaps plus the earlier scores
in it (Pólya's urn). Ranking by bin, with ties at random, therefore gives p-values that are exactly uniform
and independent, as ranking among all the scores would. The bins cost only a little power.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ...arrays import Floats, Integers

# The share of the gaps under each edge. A change shows most in the tails, so the bins are finest there.
_EDGES = np.array([0, 2, 10, 25, 50, 100, 200, 350, 500, 650, 800, 900, 950, 975, 990, 998, 1000]) / 1000
BINS = len(_EDGES) - 1


@dataclass(frozen=True)
class Ladder:
    """Calibration scores in one strict order."""

    rungs: np.ndarray[tuple[int], np.dtype[np.complex128]]
    """Ascending: the stratum, and as the imaginary part the score, since complex numbers sort as pairs."""
    tie_breaks: Floats
    """Ascending: where each score's ties start, plus a uniform draw that is made once."""
    starts: Integers
    edges: Integers
    """[strata, bins + 1]: how many gaps lie under each edge."""

    @classmethod
    def of(cls, scores: Floats, counts: Integers, generator: np.random.Generator) -> Self:
        """`scores` come a stratum at a time, `counts` of each."""
        rungs = np.sort(np.arange(len(counts)).repeat(counts) + 1j * scores)
        tie_breaks = np.sort(rungs.searchsorted(rungs) + generator.random(len(rungs)))
        edges = np.rint(np.outer(counts + 1, _EDGES)).astype(np.int64)
        return cls(rungs, tie_breaks, counts.cumsum() - counts, edges)

    @property
    def urn(self) -> Integers:
        """[strata, bins], before any new score."""
        return np.diff(self.edges)

    def bins(self, scores: Floats, strata: Integers, generator: np.random.Generator) -> Integers:
        keys = strata + 1j * scores
        below = self.rungs.searchsorted(keys)
        tied = self.rungs.take(below, mode="clip") == keys
        below = np.where(tied, self.tie_breaks.searchsorted(below + generator.random(len(keys))), below)
        gaps = below - self.starts[strata]
        bins: Integers = (self.edges[strata, 1:] <= gaps[:, np.newaxis]).sum(axis=1)
        return bins


def p_values(urn: Integers, bins: Integers, strata: Integers, draws: Floats) -> tuple[Floats, Integers]:
    """For each score in turn, the share of its stratum's urn above it; and the urn with them all."""
    order = strata.argsort(kind="stable")
    bins, strata, each = bins[order], strata[order], np.arange(len(order))
    added = bins[:, np.newaxis] == np.arange(BINS)
    earlier = added.cumsum(axis=0) - added
    held = urn[strata] + earlier - earlier[strata.searchsorted(strata)]
    through = held.cumsum(axis=1)
    shares = np.empty(len(order))
    shares[order] = 1 - (through[each, bins] - draws[order] * held[each, bins]) / through[:, -1]
    return shares, urn + np.bincount(strata * BINS + bins, minlength=urn.size).reshape(urn.shape)
