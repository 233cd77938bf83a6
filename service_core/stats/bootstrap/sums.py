"""Sums of terms over the units that each resample drew. A replicate's bits do not depend on its batch."""

import numpy as np

from ...arrays import Floats, Integers
from ...kernels import kernel
from ..adding import plus
from .resampling import Tallies

_TILE = 1024


class Terms:
    def __init__(self, terms: Floats, bounds: Integers) -> None:
        """`terms` are [terms, units], and `bounds` are those of the strata."""
        self._terms, self._bounds = terms, bounds
        # The count of rows is usually such a term, and would be half the work of a mean.
        self._constant = np.ptp(terms, axis=1) == 0

    def sums(self, tallies: Tallies) -> Floats:
        """[replicates, terms]."""
        sums = np.tile(np.where(self._constant, self._terms[:, 0] * self._bounds[-1], 0), (len(tallies), 1))
        _sum(tallies, self._terms, np.flatnonzero(~self._constant), sums)
        return sums

    def variances(self, tallies: Tallies, used: Integers, slopes: Floats) -> Floats:
        """Of a function of the sums with [replicates, used] slopes, by the delta method."""
        variances, varying = np.zeros(len(tallies)), ~self._constant[used]
        if varying.any():
            slopes = np.ascontiguousarray(slopes[:, varying])
            _spread(tallies, self._bounds, self._terms, used[varying], slopes, variances)
        return variances


@kernel
def _sum(tallies: Tallies, terms: Floats, used: Integers, sums: Floats) -> None:
    for start in range(0, terms.shape[1], _TILE):
        for replicate in range(len(tallies)):
            drawn = tallies[replicate, start : start + _TILE]
            for term in used:
                own, total = terms[term, start : start + _TILE], 0.0
                for unit in range(len(own)):
                    total = plus(total, drawn[unit] * own[unit])
                sums[replicate, term] += total


@kernel
def _spread(
    tallies: Tallies, bounds: Integers, terms: Floats, used: Integers, slopes: Floats, variances: Floats
) -> None:
    """How the drawn units' pulls vary within each stratum."""
    pulls = np.zeros(_TILE)
    for replicate in range(len(tallies)):
        for stratum in range(len(bounds) - 1):
            first, end = bounds[stratum], bounds[stratum + 1]
            size, total, squares = end - first, 0.0, 0.0
            # Measuring from a unit that was drawn keeps the digits, and gives equal units no spread at all.
            while tallies[replicate, first] == 0:
                first += 1
            for start in range(first, end, _TILE):
                drawn = tallies[replicate, start : min(start + _TILE, end)]
                if len(used) > 1:
                    pulls[: len(drawn)] = 0
                for at, term in enumerate(used):
                    own, origin, slope = terms[term, start:end], terms[term, first], slopes[replicate, at]
                    if at < len(used) - 1:
                        for unit in range(len(drawn)):
                            pulls[unit] += slope * (own[unit] - origin)
                        continue
                    for unit in range(len(drawn)):
                        pull = pulls[unit] + slope * (own[unit] - origin)
                        weighted = drawn[unit] * pull
                        total, squares = plus(total, weighted), plus(squares, weighted * pull)
            variances[replicate] += max(size * squares - total * total, 0) / max(size - 1, 1)
