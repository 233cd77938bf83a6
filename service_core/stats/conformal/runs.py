"""Calibration scores in sorted runs, and the order statistics that every method takes of them.

Each score belongs to a stratum, the group within which the guarantee holds, and to a member, the model that
did not see its row. A run is the scores that share both. Split conformal has one member, CV+ one for each
fold, and jackknife+ one for each row.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from pydantic import model_validator

from ...arrays import Booleans, Floats, Integers
from ...kernels import kernel
from ...parts import Indices, Part
from .rank import Demand, conformal_rank

Strata = Integers | int
"""Each row's stratum, or the one that all rows share."""

# Below this many scores in a run, searching the runs is slower than partitioning all their scores.
_SHORT_RUN = 24
# A window's ends, and where the values that equal a pivot start and end in it.
_LOW, _HIGH, _UNDER, _OVER = range(4)


class Runs(Part):
    starts: Indices
    """Where each run starts among the scores, and where the last ends."""
    members: Indices
    """Each run's member."""
    strata: Indices
    """Each stratum's first run, and the end of the last."""

    @classmethod
    def of(cls, strata: Integers, members: Integers, stratum_count: int) -> Self:
        """The runs of scores that have these strata and members."""
        width = members.max(initial=0) + 1
        keys, sizes = np.unique_counts(strata * width + members)
        return cls(
            starts=np.append(0, sizes.cumsum()),
            members=keys % width,
            strata=np.searchsorted(keys // width, np.arange(stratum_count + 1)),
        )

    @classmethod
    def of_one_member(cls, counts: Integers) -> Self:
        """With so many scores in each stratum."""
        starts, strata = np.append(0, counts[counts > 0].cumsum()), np.append(0, (counts > 0).cumsum())
        return cls(starts=starts, members=np.zeros(strata[-1], np.int64), strata=strata)

    @model_validator(mode="after")
    def _check(self) -> Self:
        # Neighbours are compared, because their difference can overflow.
        runs, starts, strata = len(self.members), self.starts, self.strata
        if len(starts) != runs + 1 or starts[0] != 0 or (starts[1:] <= starts[:-1]).any():
            raise ValueError("the runs of scores are not in order")
        if len(strata) < 2 or (strata[0], strata[-1]) != (0, runs) or (strata[1:] < strata[:-1]).any():
            raise ValueError("the groups of scores are not in order")
        return self

    def check(self, scores: Floats, member_count: int) -> None:
        """Raise unless the kernels can take `scores` for these runs, with that many members."""
        if not 0 < len(scores) == self.starts[-1] or not np.isfinite(scores).all():
            raise ValueError("each calibration row needs one finite score")
        if not np.isin(np.flatnonzero(np.diff(scores) < 0) + 1, self.starts).all():
            raise ValueError("the scores are not sorted")
        if not ((self.members >= 0) & (self.members < member_count)).all():
            raise ValueError("a score's model is out of range")

    @property
    def counts(self) -> Integers:
        """How many scores each stratum has."""
        ends = self.starts[self.strata]
        return ends[1:] - ends[:-1]

    def sizes(self, stratum: int) -> Integers:
        """How many scores each run of a stratum has."""
        return np.diff(self.starts[self.strata[stratum] : self.strata[stratum + 1] + 1])

    def limit(self, scores: Floats, demand: Demand) -> Limit:
        counts = self.counts
        ranks = np.array([conformal_rank(count, demand) for count in counts.tolist()])
        places = np.minimum(self.starts[self.strata[:-1]] + ranks, len(scores)) - 1
        return Limit(self, scores, ranks, np.where(ranks <= counts, scores[places], np.inf))

    def kth_smallest(
        self, scores: Floats, centres: Floats, scales: Floats | float, strata: Strata, ranks: Integers
    ) -> Floats:
        """For each row, the value of its stratum's rank among centre + scale × score; infinite if none.

        `centres` and positive `scales` are [rows, members], and each score goes with its own member's.
        """
        result = np.full(len(centres), np.inf)
        for stratum in [strata] if isinstance(strata, int) else set(strata.tolist()):
            first, last = self.strata[stratum : stratum + 2]
            starts, members, rank = self.starts[first : last + 1], self.members[first:last], ranks[stratum]
            if rank > starts[-1] - starts[0]:
                continue
            rows = slice(None) if isinstance(strata, int) else strata == stratum
            short = starts[-1] - starts[0] < _SHORT_RUN * len(members)
            pairs = np.ascontiguousarray(centres[rows]), _per_member(scales, rows, centres.shape[1])
            if short:
                values = _every_value(*pairs, scores, starts, members)
                values.partition(rank - 1, axis=1)
                result[rows] = values[:, rank - 1]
            else:
                result[rows] = _select_across(*pairs, scores, starts, members, rank)
        return result

    def count_below(self, scores: Floats, values: Floats, strata: Strata) -> Integers:
        """How many of a stratum's scores are below their own member's value.

        `values` are [rows, members, columns]. `strata` broadcasts to the result, which is [rows, columns].
        """
        each = np.empty((len(values), values.shape[2]), np.int64)
        each[:] = strata
        return _count_below(
            np.ascontiguousarray(values), each, scores, self.starts, self.members, self.strata
        )


@dataclass(frozen=True)
class Limit:
    """How large a new score may be, in each stratum, for one demand."""

    runs: Runs
    scores: Floats
    ranks: Integers
    thresholds: Floats
    """Infinite for a stratum with too few scores. With several members, only that much has a meaning."""

    def bound(self, centres: Floats, scales: Floats | float, strata: Strata) -> Floats:
        """The largest value whose score is within the limit, from [rows, members] centres and scales."""
        if centres.shape[1] > 1:
            return self.runs.kth_smallest(self.scores, centres, scales, strata, self.ranks)
        scale = scales if isinstance(scales, float) else scales[:, 0]
        bounds: Floats = centres[:, 0] + scale * self.thresholds[strata]
        return bounds

    def admits(self, scores: Floats, strata: Strata) -> Booleans:
        """Which of [rows, members, columns] new scores are within it. `strata` broadcasts to the result."""
        admitted: Booleans = (
            self.runs.count_below(self.scores, scores, strata) < self.ranks[strata]
            if scores.shape[1] > 1
            else scores[:, 0] <= self.thresholds[strata]
        )
        return admitted


def in_runs(scores: Floats, strata: Integers, members: Integers) -> Floats:
    """`scores` in the order that `Runs.of` describes."""
    runs = strata * (members.max(initial=0) + 1) + members
    return scores[in_strata(scores, runs)] if runs.any() else np.sort(scores)


def in_strata(values: Floats, strata: Integers) -> Integers:
    """The order of rows by stratum, and within each by value. `np.lexsort` is several times slower."""
    order = values.argsort()
    if not (most := strata.max(initial=0)):
        return order
    # NumPy sorts short integers by counting.
    return order[strata.astype(np.min_scalar_type(most))[order].argsort(kind="stable")]


def _per_member(scales: Floats | float, rows: slice | Booleans, members: int) -> Floats:
    """[rows, members]; or [1, members] if all rows have the same."""
    return np.full((1, members), scales) if isinstance(scales, float) else np.ascontiguousarray(scales[rows])


def _every_value(
    centres: Floats, scales: Floats, scores: Floats, starts: Integers, members: Integers
) -> Floats:
    owners, own = members.repeat(starts[1:] - starts[:-1]), scores[starts[0] : starts[-1]]
    # Jackknife+ has one score for each member, in order, and gathering would take most of its time.
    if not np.array_equal(owners, np.arange(centres.shape[1])):
        centres, scales = centres.take(owners, axis=1), scales.take(owners, axis=1)
    return centres + scales * own


@kernel
def _select_across(
    centres: Floats, scales: Floats, scores: Floats, starts: Integers, members: Integers, rank: int
) -> Floats:
    """Quickselect over sorted runs: each keeps a window of candidates, and a pivot cuts all the windows.

    The pivot is a guess at the answer, so a few cuts are enough, and no row ever lists its candidates.
    """
    result = np.empty(len(centres))
    lines, windows = np.empty((len(members), 2)), np.empty((len(members), 4), np.int64)
    for row in range(len(centres)):
        for run, member in enumerate(members):
            lines[run, 0], lines[run, 1] = centres[row, member], scales[row % len(scales), member]
            windows[run, _LOW], windows[run, _HIGH] = starts[run], starts[run + 1]
        wanted, left = rank - 1, starts[-1] - starts[0]
        while True:
            result[row] = _pivot(lines, windows, scores, wanted, left)
            below, through = _cut(result[row], lines, windows, scores)
            # No value equals the pivot only if it is NaN.
            if below <= wanted < through or below == through:
                break
            end, cut = (_HIGH, _UNDER) if wanted < below else (_LOW, _OVER)
            wanted, left = (wanted, below) if wanted < below else (wanted - through, left - through)
            for run in range(len(members)):
                windows[run, end] = windows[run, cut]
    return result


@kernel
def _pivot(lines: Floats, windows: Integers, scores: Floats, wanted: int, left: int) -> float:
    """Take the value as far through each window as the answer is through all: the one nearest their mean."""
    share, mean = wanted / left, 0.0
    for run in range(len(lines)):
        size = windows[run, _HIGH] - windows[run, _LOW]
        windows[run, _UNDER] = at = windows[run, _LOW] + int(share * size)
        if size:
            mean += size * (lines[run, 0] + lines[run, 1] * scores[at])
    mean, pivot, gap = mean / left, np.nan, np.nan
    for run in range(len(lines)):
        if windows[run, _LOW] < windows[run, _HIGH]:
            value = lines[run, 0] + lines[run, 1] * scores[windows[run, _UNDER]]
            if not abs(value - mean) >= gap:
                pivot, gap = value, abs(value - mean)
    return pivot


@kernel
def _cut(pivot: float, lines: Floats, windows: Integers, scores: Floats) -> tuple[int, int]:
    """Mark the pivot in each window. Gives how many values are below it, and how many are not above."""
    below = through = 0
    for run in range(len(lines)):
        line, low, high = (lines[run, 0], lines[run, 1]), windows[run, _LOW], windows[run, _HIGH]
        under = over = _first_at_least(pivot, line, scores, low, high)
        if over < high and line[0] + line[1] * scores[over] <= pivot:
            over = _first_at_least(np.nextafter(pivot, np.inf), line, scores, over + 1, high)
        windows[run, _UNDER], windows[run, _OVER] = under, over
        below, through = below + under - low, through + over - low
    return below, through


@kernel
def _first_at_least(value: float, line: tuple[float, float], scores: Floats, start: int, end: int) -> int:
    """The first place from `start` where line[0] + line[1] × score is `value` or more; or else `end`."""
    span = end - start
    while span > 1:
        half = span >> 1
        start += half * (line[0] + line[1] * scores[np.uint64(start + half - 1)] < value)
        span -= half
    return start + (span == 1 and line[0] + line[1] * scores[np.uint64(start)] < value)


@kernel
def _count_below(
    values: Floats, strata: Integers, scores: Floats, starts: Integers, members: Integers, firsts: Integers
) -> Integers:
    counts = np.zeros(strata.shape, np.int64)
    for row in range(len(counts)):
        for column, stratum in enumerate(strata[row]):
            for run in range(firsts[stratum], firsts[stratum + 1]):
                value, start = values[row, members[run], column], starts[run]
                counts[row, column] += (
                    _first_at_least(value, (0.0, 1.0), scores, start, starts[run + 1]) - start
                )
    return counts
