"""Gives every column of a grid one of the few types that a table holds, whatever the file's format."""

import math
from collections.abc import Callable
from datetime import datetime
from types import UnionType

import polars as pl
from polars.datatypes import FloatType, IntegerType

from ..errors import Invalid, quoted
from ..shapes import Notice
from .cells import spelling
from .dates import MOMENT
from .frames import column_type, nan_as_null
from .grid import Grid
from .inference import TextReader
from .numbers import DecimalHabit
from .options import ReadOptions
from .schema import ColumnType, find_column
from .spellings import Spellings

_EXACT_WHOLE = 2.0**53
_FEW_ROWS = 20
_EMPTY_TYPES = {"number": pl.Float64(), "category": pl.String(), "datetime": MOMENT}


def settle_columns(grid: Grid, options: ReadOptions) -> tuple[pl.DataFrame, list[Notice]]:
    """A frame of Int64, Float64, String, Boolean and naive UTC Datetime columns, and what to say about it."""
    names = grid.frame.columns
    chosen: dict[str, ColumnType] = {
        column.name: "category" for column in grid.frame if column.dtype in (pl.Categorical, pl.Enum)
    }
    chosen |= {find_column(name, names): kind for name, kind in options.column_types.items()}
    columns = [_as_chosen(widen(column), chosen.get(column.name)) for column in grid.frame]
    texts = {column.name: Spellings(column, grid) for column in columns if column.dtype == pl.String}

    habit = DecimalHabit.of(grid, texts.values(), options.decimal)
    reader = TextReader(habit, options.date_order)
    settled = []
    for column in columns:
        kind = chosen.get(column.name)
        if spellings := texts.get(column.name):
            column = reader.convert(spellings, kind) if kind else reader.infer(spellings)
        settled.append(_canonical(column, kind))
    return pl.DataFrame(settled), reader.warnings


def _integers(column: pl.Series) -> pl.Series:
    whole = column.cast(pl.Int64, strict=False)
    return whole if whole.null_count() == column.null_count() else column.cast(pl.Float64)


def _moments(column: pl.Series) -> pl.Series:
    moments = column.cast(MOMENT) if column.dtype == pl.Date else column.dt.cast_time_unit("us")
    # Casting the count of microseconds, which is always from 1970 in UTC, drops a time zone.
    moments = moments.to_physical().cast(MOMENT)
    if not moments.is_between(datetime.min, datetime.max).all():
        raise Invalid("invalid_value", f"column {quoted(column.name)} has a date outside the years 1 to 9999")
    return moments


_WIDENINGS: dict[type | UnionType, Callable[[pl.Series], pl.Series]] = {
    pl.String | pl.Boolean: lambda column: column,
    IntegerType: _integers,
    FloatType | pl.Null: lambda column: column.cast(pl.Float64),
    # By way of text, a decimal rounds to the same float as it does in a CSV file.
    pl.Decimal: lambda column: column.cast(pl.String).cast(pl.Float64),
    pl.Date | pl.Datetime: _moments,
    pl.Duration: lambda column: column.dt.total_seconds(fractional=True),
    pl.Categorical | pl.Enum | pl.Time: lambda column: column.cast(pl.String),
}


def widen(column: pl.Series) -> pl.Series:
    """The column as one of the types that a table holds. Text stays text."""
    for dtypes, widening in _WIDENINGS.items():
        if isinstance(column.dtype, dtypes):
            return widening(column)
    raise Invalid(
        "nested_value" if column.dtype.is_nested() else "invalid_value",
        f"column {quoted(column.name)} holds {column.dtype.base_type()} values, but a cell holds one number, "
        "text, date, true or false; flatten the column or leave it out",
    )


def _as_chosen(column: pl.Series, kind: ColumnType | None) -> pl.Series:
    """A column that the user wants as another type goes back to text, to be read as a CSV file's is."""
    if kind is None or column.dtype == pl.String or kind == column_type(column):
        return column
    column = _canonical(nan_as_null(column), None)
    distinct = column.drop_nulls().unique()
    texts = [str(cell) if cell in (math.inf, -math.inf) else spelling(cell) for cell in distinct]
    return column.replace_strict(distinct, pl.Series(texts, dtype=pl.String), default=None).cast(pl.String)


def _canonical(column: pl.Series, kind: ColumnType | None) -> pl.Series:
    """Formats differ on 12 and 12.0, and on an empty column's type; tables do not."""
    if not column.count():
        return column.cast(_EMPTY_TYPES[kind or "number"])
    if column.dtype == pl.Float64 and _are_whole(column):
        return column.cast(pl.Int64)
    return column


def _are_whole(floats: pl.Series) -> bool:
    if not all(cell is None or cell.is_integer() for cell in floats.head(_FEW_ROWS).to_list()):
        return False
    return ((floats == floats.floor()) & (floats.abs() <= _EXACT_WHOLE)).all()
