"""Order statistics. Each is the mean over a window of ranks, in which row k spans k to k + 1."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...arrays import Booleans, Floats, Integers
from ...kernels import kernel
from .formulas import Change, without_noise
from .jackknife import Deletions
from .resampling import Tallies

Window = Callable[[Floats], tuple[Floats, Floats]]
"""From counts of rows to the ranks at which it begins and ends."""


def quantile(level: float, counts: Floats) -> tuple[Floats, Floats]:
    """R's type 7."""
    start = (counts - 1) * level
    return start, start + 1


def trimmed(share: float, counts: Floats) -> tuple[Floats, Floats]:
    """As R's `mean(trim=)`, which at a half is the median."""
    cut = np.floor(np.minimum(counts * share, (counts - 1) / 2))
    return cut, counts - cut


@dataclass(frozen=True, eq=False)
class Order:
    column: Floats
    kept: Booleans
    window: Window

    @cached_property
    def rows(self) -> Integers:
        """The kept ones, by rising value."""
        rows = np.flatnonzero(self.kept)
        return rows[self.column[rows].argsort()]

    @cached_property
    def _sorted(self) -> Floats:
        return self.column[self.rows]

    def of(self, weights: Tallies | Floats, places: Integers) -> Floats:
        """`weights` are [any, units], and `places` has the unit of each of `rows`."""
        counts, firsts, rests = np.zeros((3, len(weights)))
        _count(weights, places, counts)
        counts = counts.round(6)
        _average(weights, places, self._sorted, *self.window(counts), firsts, rests)
        return np.where(counts > 0, without_noise(firsts + rests, np.abs(firsts)), np.nan)

    def whole(self) -> Floats:
        return self.of(np.ones((1, len(self.kept)), np.uint16), self.rows)

    def jackknife(self, deletions: Deletions) -> Change:
        """How it changes without each unit."""
        whole, changes = self.whole(), np.zeros(len(deletions.strata))
        if not deletions.are_plain_rows:
            share = deletions.share_left
            values = deletions.each(lambda weights: self.of(weights * share, self.rows)[:, np.newaxis])
            return Change(whole, values[:, 0], values[:, 0] - whole)
        changes[deletions.units[self.rows]] = self._without_each_row() if len(self.rows) > 1 else np.nan
        return Change(whole, without_noise(whole + changes, np.abs(whole)), changes)

    def _without_each_row(self) -> Floats:
        count = len(self.rows)
        (start, whole_start), (end, whole_end) = self.window(np.array([count - 1.0, count]))
        near = self._sorted[int(start) : int(np.ceil(end)) + 1]
        areas = np.cumulative_sum(near - near[len(near) // 2], include_initial=True)

        def area(low: Floats, high: Floats) -> Floats:
            ranks = np.arange(len(areas)) + int(start)
            return np.asarray(np.interp(high, ranks, areas) - np.interp(low, ranks, areas))

        # The ranks above the row that is left out move down by one.
        gap = np.arange(count).clip(start, end)
        without = (area(start, gap) + area(gap + 1, end + 1)) / (end - start)
        return np.asarray(without - area(whole_start, whole_end) / (whole_end - whole_start))

    def influence(self) -> Floats:
        """Up to its scale: the rows pull as if they were moved to the window's edges."""
        start, end = self.window(np.array(float(len(self.rows))))
        pulls = self.column.clip(self._sorted[int(start)], self._sorted[min(int(end), len(self.rows) - 1)])
        return np.where(self.kept, pulls - pulls[self.rows].mean(), 0)


@kernel
def _count(weights: Tallies | Floats, places: Integers, counts: Floats) -> None:
    for replicate in range(len(weights)):
        own, count = weights[replicate], 0.0
        for at in range(len(places)):
            count += own[np.uint64(places[at])]
        counts[replicate] = count


@kernel
def _average(
    weights: Tallies | Floats,
    places: Integers,
    values: Floats,
    starts: Floats,
    ends: Floats,
    firsts: Floats,
    rests: Floats,
) -> None:
    """Each window's first value, and how far its mean lies above that."""
    for replicate in range(len(weights)):
        own, start, end = weights[replicate], starts[replicate], ends[replicate]
        at, rank, area = -1, 0.0, 0.0
        while rank <= start and at + 1 < len(places):
            at += 1
            rank += own[np.uint64(places[at])]
        first = values[max(at, 0)]
        while rank < end and at + 1 < len(places):
            at += 1
            weight = own[np.uint64(places[at])]
            area += min(weight, end - rank) * (values[at] - first)
            rank += weight
        firsts[replicate], rests[replicate] = first, area / (end - start)
