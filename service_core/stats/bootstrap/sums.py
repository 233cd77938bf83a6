"""Sums of terms over the units that each resample drew. A replicate's bits do not depend on its batch."""

import numba
import numpy as np

from ...arrays import Floats, Integers
from ...kernels import kernel
from .resampling import Tallies

_TILE = 1024


def drawn_sums(tallies: Tallies, terms: Floats) -> Floats:
    """[replicates, terms], from [replicates, units] and [terms, units]."""
    sums = np.zeros((len(tallies), len(terms)))
    _sum(tallies, terms, sums)
    return sums


def delta_variances(
    tallies: Tallies, bounds: Integers, terms: Floats, used: Integers, slopes: Floats
) -> Floats:
    """Of a function of the sums, from its [replicates, used] slopes: how units' pulls vary within strata."""
    variances = np.zeros(len(tallies))
    _spread(tallies, bounds, terms, used, np.ascontiguousarray(slopes), variances)
    return variances


# Leave to reorder these additions, and no others, lets a sum vectorise. It is cached with its callers.
@numba.njit(fastmath={"reassoc"})
def _plus(total: float, term: float) -> float:
    return total + term


@kernel
def _sum(tallies: Tallies, terms: Floats, sums: Floats) -> None:
    for start in range(0, terms.shape[1], _TILE):
        for replicate in range(len(tallies)):
            drawn = tallies[replicate, start : start + _TILE]
            for term in range(len(terms)):
                own, total = terms[term, start : start + _TILE], 0.0
                for unit in range(len(own)):
                    total = _plus(total, drawn[unit] * own[unit])
                sums[replicate, term] += total


@kernel
def _spread(
    tallies: Tallies, bounds: Integers, terms: Floats, used: Integers, slopes: Floats, variances: Floats
) -> None:
    pulls = np.empty(_TILE)
    for replicate in range(len(tallies)):
        for stratum in range(len(bounds) - 1):
            first, end = bounds[stratum], bounds[stratum + 1]
            size, total, squares = end - first, 0.0, 0.0
            # Measuring from a unit that was drawn keeps the digits, and gives equal units no spread at all.
            while tallies[replicate, first] == 0:
                first += 1
            for start in range(first, end, _TILE):
                drawn = tallies[replicate, start : min(start + _TILE, end)]
                pulls[: len(drawn)] = 0
                for at, term in enumerate(used):
                    own, origin, slope = terms[term, start:end], terms[term, first], slopes[replicate, at]
                    for unit in range(len(drawn)):
                        pulls[unit] += slope * (own[unit] - origin)
                for unit in range(len(drawn)):
                    pull = drawn[unit] * pulls[unit]
                    total, squares = _plus(total, pull), _plus(squares, pull * pulls[unit])
            variances[replicate] += max(size * squares - total * total, 0) / max(size - 1, 1)
