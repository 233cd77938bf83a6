"""From a table that was read to what a model takes, and back to JSON."""

import math
from collections.abc import Sequence
from functools import lru_cache
from itertools import batched

import numpy as np
import polars as pl
from pydantic import JsonValue

from ..arrays import Floats
from ..errors import Invalid, listed, quoted
from .cells import Unseen, spelling
from .rows import FeatureReader, unseen_spellings
from .schema import ColumnType, Feature, Rows, find_column, matching_name
from .spellings import only
from .wording import near_miss

_TILE_COLUMNS, _TILE_CELLS = 16, 2**16

# Making one takes longer than reading a piece of a file, if its category has thousands of levels.
_reader = lru_cache(16)(FeatureReader)


def column_type(column: pl.Series) -> ColumnType:
    if column.dtype.is_numeric():
        return "number"
    return "datetime" if column.dtype == pl.Datetime else "category"


def check_times(column: pl.Series) -> None:
    if column_type(column) == "category":
        raise Invalid("invalid_combination", f"{quoted(column.name)} holds categories, not dates or numbers")


def nan_as_null(column: pl.Series) -> pl.Series:
    """Anywhere but in a target, NaN is just a missing value."""
    # The sum shows a NaN far sooner than a search does.
    return column.fill_nan(None) if column.dtype.is_float() and math.isnan(column.sum()) else column


def describe_features(frame: pl.DataFrame, names: Sequence[str]) -> tuple[Feature, ...]:
    """The named columns, with the levels and ranges of exactly these rows."""
    known = dict.fromkeys(frame.columns)
    return tuple(_describe(frame[name if name in known else find_column(name, known)]) for name in names)


def with_every_level(feature: Feature, frames: Sequence[pl.DataFrame]) -> Feature:
    """A category, with any further values that `frames` have as its last levels."""
    for frame in frames:
        if more := frame_rows(frame, [feature]).unseen.get(0):
            feature = feature.model_copy(update={"levels": (*feature.levels, *sorted(more))})
    return feature


def frame_rows(frame: pl.DataFrame, features: Sequence[Feature]) -> Rows:
    """What `RowReader.read` gives for the same rows, whichever types this frame's columns were given."""
    values = np.empty((frame.height, len(features)))
    unseen: dict[int, Unseen] = {position: {} for position in range(len(features))}
    columns = map(frame.get_column, own_names(frame.columns, features))
    read = map(_read, columns, features, unseen.values(), strict=True)
    # A column at a time, each cell would be written to another line of the processor's cache.
    for at, group in enumerate(batched(read, _TILE_COLUMNS, strict=False)):
        places, size = slice(at * _TILE_COLUMNS, (at + 1) * _TILE_COLUMNS), _TILE_CELLS // len(group)
        for start in range(0, frame.height, size):
            tile = np.array([column[start : start + size] for column in group])
            tile += 0.0  # As `cells.number` does, this drops the sign of a zero.
            values[start : start + size, places] = tile.T
    return Rows(values, unseen_spellings(unseen))


def json_rows(frame: pl.DataFrame) -> list[dict[str, JsonValue]]:
    """The rows as they were understood. Times are in ISO form and UTC, and NaN or an infinity is null."""
    return pl.DataFrame([as_printed(finite_or_null(column)) for column in frame]).to_dicts()


def finite_or_null(column: pl.Series) -> pl.Series:
    if column.dtype.is_float() and not math.isfinite(column.sum()):
        return only(column, column.is_finite())
    return column


def as_printed(column: pl.Series) -> pl.Series:
    """Values that JSON and CSV have no type for, as text."""
    if isinstance(column.dtype, pl.Datetime) and not column.dtype.time_zone:
        return column.dt.to_string("%Y-%m-%dT%H:%M:%S%.f").str.strip_suffix("T00:00:00")
    if column.dtype in (pl.Datetime, pl.Duration):
        return column.dt.to_string("iso:strict")
    return column.bin.encode("hex") if column.dtype == pl.Binary else column


def _describe(column: pl.Series) -> Feature:
    kind = column_type(column)
    if kind == "category":
        levels = sorted(map(spelling, column.drop_nulls().unique()))
        return Feature(name=column.name, type=kind, levels=tuple(levels))
    low, high = _ends(column)
    if not np.isfinite([low, high]).all():
        low, high = _ends(finite_or_null(column))
    if np.isnan(low):
        return Feature(name=column.name, type=kind)
    return Feature(name=column.name, type=kind, low=low, high=high)


def _ends(column: pl.Series) -> Floats:
    """The least and the greatest measure, or NaN, without converting the rest."""
    stored = column.cast(pl.Int64) if column.dtype == pl.Datetime else column
    return _in_units(np.array([stored.min(), stored.max()], np.float64) + 0.0, column)


def own_names(columns: Sequence[str], features: Sequence[Feature]) -> list[str]:
    """A table's spelling of each feature's name."""
    present, wanted = set(columns), {feature.name for feature in features}
    spare = [name for name in columns if name not in wanted]
    found = [
        name if (name := feature.name) in present else matching_name(name, spare) for feature in features
    ]
    if absent := [feature.name for feature, name in zip(features, found, strict=True) if name is None]:
        raise Invalid(
            "missing_column", f"the table has no column {listed(absent)}{near_miss(absent[0], spare)}"
        )
    return [name for name in found if name is not None]


def _read(column: pl.Series, feature: Feature, unseen: Unseen) -> Floats:
    if column_type(column) == feature.type != "category" and not np.isinf(values := _measures(column)).any():
        return values
    column = nan_as_null(column)
    values = _exact_codes(column, feature)
    if len(rows := np.flatnonzero(np.isnan(values))) == column.null_count():
        return values
    # Each other value is read once, in order, so codes and errors fall as they do row by row.
    others, reader = column.gather(rows), _reader(feature)
    distinct = others.gather(firsts := others.arg_unique().sort())
    codes = [
        reader.read(cell, row, unseen) for cell, row in zip(distinct, rows[firsts].tolist(), strict=True)
    ]
    values[rows] = others.replace_strict(distinct, pl.Series(codes, dtype=pl.Float64)).cast(pl.Float64)
    return values


def _exact_codes(column: pl.Series, feature: Feature) -> Floats:
    """NaN for a cell that is not spelled just as a level is."""
    if not (feature.levels and (column.dtype == pl.String or column.dtype.is_integer())):
        return np.full(len(column), np.nan)
    levels, codes = _level_codes(feature.levels)
    places = column.cast(pl.String).cast(levels, strict=False).to_physical().cast(pl.Int64)
    return np.take(codes, places.fill_null(-1).to_numpy())


@lru_cache(16)
def _level_codes(levels: tuple[str, ...]) -> tuple[pl.Enum, Floats]:
    """The last code is for any other value."""
    codes = {level: code for code, level in enumerate(levels)}
    return pl.Enum(list(codes)), np.array([*codes.values(), np.nan])


def _measures(column: pl.Series) -> Floats:
    """`cells.number` or `cells.seconds` of a whole column that already has the type."""
    return _in_units(column.cast(pl.Float64).to_numpy(), column)


def _in_units(stored: Floats, column: pl.Series) -> Floats:
    return stored / 1e6 if column.dtype == pl.Datetime else stored
