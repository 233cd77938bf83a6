"""Some statistics as the subject of a bootstrap. Each is resampled from the rows that it can use."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from ...arrays import Booleans, Floats, Integers
from ...errors import Invalid, concerning, listed
from ...shapes import Notice
from ...stats.bootstrap.aggregated import Aggregate, Aggregated, SideBySide
from ...stats.bootstrap.orders import Order
from ...stats.bootstrap.resampling import Resampler
from .request import BootstrapRequest
from .result import BootstrapEstimate
from .row_values import RowValues
from .schemes import about_resampling, scheme_column
from .statistic import Call, Statistic
from .subjects import Reading, about_undefined

MAX_CELLS = 100_000_000
_FEWEST_BEYOND = 5


@dataclass(frozen=True)
class _Group:
    """The statistics that use the same rows, by their places in the request."""

    rows: Booleans
    members: dict[int, Statistic]
    table: RowValues

    @cached_property
    def aggregates(self) -> dict[Call, Aggregate]:
        calls = dict.fromkeys(call for member in self.members.values() for call in member.calls)
        return {call: call.aggregate(self.table, self.rows) for call in calls}

    def estimand(self, resampler: Resampler) -> Aggregated:
        formulas = [member.formula(self.aggregates.__getitem__) for member in self.members.values()]
        return Aggregated(formulas, resampler)


class Statistics:
    def __init__(self, request: BootstrapRequest, table: pl.DataFrame) -> None:
        texts, values = request.statistics or [], RowValues(table)
        self._resampling, self._height = request.resampling, table.height
        self.names = list(_distinct(texts))
        statistics = []
        for at, text in enumerate(texts):
            with concerning(f"statistics.{at}"):
                statistics.append(Statistic.of(text, values))
        terms = sum(call.terms for statistic in statistics for call in statistic.calls)
        if terms * table.height > MAX_CELLS:
            raise Invalid(
                "too_many_statistics",
                f"statistics: they need {terms:,} sums, and for {table.height:,} rows the limit is "
                f"{MAX_CELLS // table.height:,}; send fewer in each request",
            )
        column = scheme_column(request.resampling, table)
        drawable = np.ones(table.height, bool) if column is None else column.is_not_null().to_numpy()
        groups: dict[bytes, _Group] = {}
        for at, statistic in enumerate(statistics):
            with concerning(f"statistics.{at}"):
                rows = statistic.usable_rows(values, drawable)
            groups.setdefault(np.packbits(rows).tobytes(), _Group(rows, {}, values)).members[at] = statistic
        self._groups = list(groups.values())
        self.positions: Integers = np.flatnonzero(np.logical_or.reduce([each.rows for each in self._groups]))
        self.cost = len(self.positions) * (len(groups) + terms // 2) + 500 * terms, len(texts)

    def influences(self) -> Iterator[Floats]:
        for at in range(len(self.names)):
            group = next(group for group in self._groups if at in group.members)
            calls = dict.fromkeys(group.members[at].calls)
            pulls = np.zeros((len(calls), len(self.positions)))
            with np.errstate(all="ignore"):
                for own, call in zip(pulls, calls, strict=True):
                    own[group.rows[self.positions]] = group.aggregates[call].influence()
            yield pulls

    def estimand(self, resampler: Resampler) -> SideBySide:
        parts = [group.estimand(resampler.among(group.rows[self.positions])) for group in self._groups]
        return SideBySide(parts, np.argsort([at for group in self._groups for at in group.members]).tolist())

    def read(self, estimates: list[BootstrapEstimate], replicates: Floats, resampler: Resampler) -> Reading:
        undefined = about_undefined(estimates, "on these rows it divides by zero, or has no value")
        return Reading(
            estimates, warnings=[*self._about_gaps(resampler), *self._about_extremes(), *undefined]
        )

    def _about_gaps(self, resampler: Resampler) -> Iterator[Notice]:
        said = list(about_resampling(self._resampling, resampler))
        for group in self._groups:
            if dropped := self._height - int(group.rows.sum()):
                names = listed(self.names[at] for at in group.members)
                message = f"{dropped:,} of {self._height:,} rows lack a value and were dropped for {names}"
                yield Notice(code="rows_dropped", message=message)
                for doubt in about_resampling(self._resampling, resampler.among(group.rows[self.positions])):
                    if doubt not in said:
                        yield Notice(code=doubt.code, message=f"for {names}, {doubt.message}")

    def _about_extremes(self) -> Iterator[Notice]:
        extreme = [
            self.names[at]
            for group in self._groups
            for at, member in group.members.items()
            if any(_is_extreme(call, group.aggregates[call]) for call in member.calls)
        ]
        if extreme:
            message = (
                f"fewer than {_FEWEST_BEYOND} rows lie at or beyond the extreme in {listed(extreme)}. A "
                "resample cannot go further than the rows, so the intervals will miss far more often than "
                "stated; use a quantile nearer the middle"
            )
            yield Notice(code="extreme_statistic", message=message)


def _is_extreme(call: Call, aggregate: Aggregate) -> bool:
    if not isinstance(aggregate, Order) or call.node.value == "trimmed_mean" or call.setting == 0.5:
        return False
    outwards = np.sign(call.setting - 0.5) * (aggregate.column[aggregate.rows] - aggregate.whole())
    return bool((outwards >= 0).sum() < _FEWEST_BEYOND)


def _distinct(texts: list[str]) -> Iterator[str]:
    """A repeated text is numbered, because it also names a column of the replicates."""
    seen = Counter[str]()
    for text in texts:
        seen[text] += 1
        yield text if seen[text] == 1 else f"{text} ({seen[text]})"
