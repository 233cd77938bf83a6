"""From a request's `resampling` to a resampler, and doubts about whether it suits the rows."""

from collections.abc import Iterator
from itertools import chain, islice

import numpy as np
import polars as pl

from ...arrays import Floats, Integers
from ...errors import Invalid, concerning, listed, quoted
from ...shapes import Notice
from ...stats.bootstrap.blocks import block_length, level_for, variance_kept
from ...stats.bootstrap.resampling import Resampler, by_unit
from ...tables.frames import check_times, nan_as_null
from ...tables.schema import find_column
from ..holding_out import ranks_of
from .request import BootstrapRequest, Resampling
from .subjects import Subject

_FEW_UNITS = 20
_SMALL_STRATA = 0.1
_MOST_SERIES = 100
_TOO_LITTLE_KEPT = 0.85


def check_resampling(asked: Resampling, table: pl.DataFrame, subject: Subject) -> None:
    count = int(_values(asked, table, subject).max(initial=-1)) + 1
    units = f"values of {quoted(asked.column)}" if asked.column else "rows"
    if asked.scheme == "strata":
        if count == len(subject.positions):
            raise Invalid(
                "too_few_rows",
                f"resampling: each of the {units} has one row, so every resample would be the table itself",
            )
    elif count < (needed := 2 * (asked.block_length or 1)):
        raise Invalid("too_few_rows", f"resampling: there must be {needed:,} {units} or more, not {count:,}")


def resampler_of(asked: Resampling, table: pl.DataFrame, subject: Subject, seed: int) -> Resampler:
    values = _values(asked, table, subject)
    if asked.scheme == "strata":
        return Resampler.within_strata(values, seed)
    if asked.scheme != "blocks" or asked.block_length:
        return Resampler.of_clusters(values, seed, asked.block_length or 1)
    lengths = map(block_length, chain.from_iterable(islice(_series(subject, values), _MOST_SERIES)))
    return Resampler.of_clusters(values, seed, max(lengths, default=1))


def levels_of(
    request: BootstrapRequest, subject: Subject, resampler: Resampler
) -> tuple[Floats, list[Notice]]:
    """For each estimate, the level at which its replicates cover about as often as was asked."""
    if request.resampling.scheme != "blocks":
        return np.full(len(subject.names), request.confidence), []
    block, series = resampler.block, _series(subject, resampler.units)
    kept = np.array([min((variance_kept(part, block) for part in parts), default=1) for parts in series])
    levels = level_for(request.confidence, kept, resampler.unit_count / block)
    if not (short := np.flatnonzero(kept < _TOO_LITTLE_KEPT).tolist()):
        return levels, []
    message = (
        f"the series is short beside its memory, so blocks of {block:,} lose up to {1 - kept.min():.0%} of "
        f"the variance of {listed(subject.names[at] for at in short)}. Standard errors are too small by "
        "that. The bootstrap's intervals are widened for it, and may still cover somewhat less often than "
        "asked"
    )
    return levels, [Notice(code="short_series", message=message)]


def about_resampling(asked: Resampling, resampler: Resampler) -> Iterator[Notice]:
    units, strata = resampler.unit_count // resampler.block, len(resampler.bounds) - 1
    if asked.scheme in ("clusters", "blocks") and units < _FEW_UNITS:
        message = f"there are only {units} {asked.scheme} to draw from, so the intervals may be too short"
        yield Notice(code="few_units", message=message)
    if strata > max(1, _SMALL_STRATA * units):
        message = (
            f"a stratum has {units / strata:.1f} rows on average, so variances are about "
            f"{strata / units:.0%} too small; merge strata, or go by the jackknife's error or the "
            "studentized interval"
        )
        yield Notice(code="few_units", message=message)


def scheme_column(asked: Resampling, table: pl.DataFrame) -> pl.Series | None:
    """A row without a value in it cannot be drawn, so subjects drop it."""
    if asked.column is None:
        return None
    with concerning("resampling.column"):
        column = table[find_column(asked.column, table.columns)]
        if asked.scheme == "blocks":
            check_times(column)
        if (column := nan_as_null(column)).null_count() == len(column):
            raise Invalid(
                "missing_value", f"no row has a value of {quoted(column.name)}; name another column"
            )
    return column


def _series(subject: Subject, moments: Integers) -> Iterator[Iterator[Floats]]:
    """For each estimate, each part's pulls by moment."""
    return (by_unit(np.nan_to_num(pulls), moments) for pulls in subject.influences())


def _values(asked: Resampling, table: pl.DataFrame, subject: Subject) -> Integers:
    """Each row's place among the column's values, or else among the rows."""
    if (column := scheme_column(asked, table)) is None:
        return np.arange(len(subject.positions))
    return ranks_of(column, subject.positions, "resampling.column")
