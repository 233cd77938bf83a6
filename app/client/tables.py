"""A caller's table on its way out as Arrow, and results on their way back as the same kind of table.

Polars is imported where it is used, and pandas only if the caller's table is its own.
"""

import math
import os
import re
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from service_core.errors import quoted
from service_core.storage.resources import Dataset

from .errors import ServiceError

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl

type Records = Sequence[Mapping[str, Any]]
type Elsewhere = str | os.PathLike[str] | Dataset
type Table = pd.DataFrame | pl.DataFrame | NDArray[Any] | Records | Elsewhere

_FEW_CELLS = 5_000
_JSON_TYPES = frozenset({type(None), bool, int, str, date, datetime})


def dataset_id(table: object) -> str | None:
    if isinstance(table, Dataset):
        return table.id
    return table if isinstance(table, str) and re.fullmatch("ds_[0-9a-f]+", table) else None


def is_file(table: object) -> bool:
    return isinstance(table, str | os.PathLike) and not dataset_id(table)


def as_body(table: Any, names: Sequence[str] | None = None, target: str | None = None) -> bytes | Path:
    """A file as it is, and anything in memory as Arrow."""
    if is_file(table):
        # A pipe has no length, and could not be read again for a retry.
        return path if (path := Path(table).expanduser()).is_file() else path.read_bytes()
    return as_polars(table, names, target).write_ipc(None).getvalue()


def few_rows(table: Any) -> Records | None:
    """A small table's rows, if JSON holds them as they are. They are answered far sooner than a file."""
    if isinstance(table, list | tuple):
        rows = table if all(type(row) is dict and row.keys() == table[0].keys() for row in table) else ()
    elif isinstance(table, np.ndarray) or math.prod(getattr(table, "shape", [math.inf])) > _FEW_CELLS:
        return None
    else:
        rows = as_polars(table).to_dicts()
    if sum(map(len, rows)) > _FEW_CELLS or not all(type(key) is str for row in rows[:1] for key in row):
        return None
    cells = (cell for row in rows for cell in row.values())
    plain = all(math.isfinite(cell) if type(cell) is float else type(cell) in _JSON_TYPES for cell in cells)
    return rows if plain else None


def as_polars(table: Any, names: Sequence[str] | None = None, target: str | None = None) -> pl.DataFrame:
    """`names` are for an array's columns, which are otherwise x0, x1 and so on."""
    import polars as pl

    if isinstance(table, pl.DataFrame | pl.LazyFrame):
        return table.lazy().collect()
    if _is_pandas(table):
        columns = [_from_pandas(str(name), cells, str(name) == target) for name, cells in table.items()]
    elif isinstance(table, np.ndarray):
        columns = [column(name, cells) for name, cells in _array_columns(table, names)]
    elif isinstance(table, list | tuple) and all(isinstance(row, Mapping) for row in table):
        keys = dict.fromkeys(key for row in table for key in row)
        columns = [
            _from_objects(str(key), [_cell(table, row, key) for row in range(len(table))]) for key in keys
        ]
    else:
        raise TypeError(
            "a table is a pandas or Polars frame, a NumPy array, a list of dicts, a path or a dataset's id, "
            f"not this {type(table).__name__}"
        )
    if len(spelled := [each.name for each in columns]) > len(set(spelled)):
        twice = next(name for name in spelled if spelled.count(name) > 1)
        raise ServiceError("duplicate_column", f"two columns are named {quoted(twice)}; rename one")
    return pl.DataFrame(columns)


def column(name: str, cells: Any) -> pl.Series:
    """From a NumPy array, a list, or either library's series."""
    import polars as pl

    if isinstance(cells, pl.Series):
        return cells.alias(name)
    if hasattr(cells, "iloc"):
        return _from_pandas(name, cells, True)
    if not isinstance(cells, np.ndarray) or cells.dtype == object:
        return _from_objects(name, list(cells))
    if cells.dtype.kind in "Mm":
        return pl.Series(name, cells.astype(f"{cells.dtype.kind}8[us]"))
    # NaN is how NumPy and pandas say missing.
    return pl.Series(name, cells, nan_to_null=True)


def like(table: Any, results: pl.DataFrame) -> Any:
    """`results` as the kind of table that was sent. Polars stands in for a file or a dataset."""
    if isinstance(table, list | tuple):
        return results.to_dicts()
    if isinstance(table, np.ndarray):
        arrays = {each.name: _as_array(each) for each in results}
        return np.rec.fromarrays(list(arrays.values()), [(name, arrays[name].dtype) for name in arrays])
    if _is_pandas(table):
        return sys.modules["pandas"].DataFrame({each.name: _as_array(each) for each in results}, table.index)
    return results


def like_rows(table: Any, results: list[dict[str, Any]]) -> Any:
    """`like`, without loading Polars for a list."""
    if isinstance(table, list | tuple):
        return results
    import polars as pl

    return like(table, pl.DataFrame(results, infer_schema_length=None, strict=False))


def _is_pandas(table: object) -> bool:
    return "pandas" in sys.modules and isinstance(table, sys.modules["pandas"].DataFrame)


def _cell(rows: Records, position: int, key: str) -> Any:
    """As in a JSON request, a key that is left out is more likely a slip than a missing value."""
    if key not in rows[position]:
        raise ServiceError("missing_column", f"row {position} has no {quoted(key)}; None means missing")
    return rows[position][key]


def _array_columns(array: NDArray[Any], names: Sequence[str] | None) -> list[tuple[str, NDArray[Any]]]:
    if array.dtype.names:
        return [(name, array[name]) for name in array.dtype.names]
    if array.ndim != 2 or (names and array.shape[1] != len(names)):
        wanted = f"(rows, {len(names) if names else 'columns'})"
        raise ServiceError("invalid_shape", f"the array's shape must be {wanted}, not {array.shape}")
    return list(
        zip(names or [f"x{each}" for each in range(array.shape[1])], np.asarray(array).T, strict=True)
    )


def _from_pandas(name: str, cells: Any, is_target: bool) -> pl.Series:
    """Polars' own conversion needs pyarrow. A target is never a categorical, whose labels are text."""
    import polars as pl

    if getattr(cells.dtype, "tz", None):
        cells = cells.dt.tz_convert(None)
    if isinstance(cells.dtype, np.dtype) and cells.dtype != object:
        return column(name, cells.to_numpy())
    # As objects, text is hashed several times faster than as pandas' own strings.
    values = np.asarray(cells) if getattr(cells.dtype, "storage", None) == "python" else cells
    try:
        codes, distinct = sys.modules["pandas"].factorize(values)
    except TypeError:
        return _from_objects(name, cells.tolist())
    levels = _from_objects(name, [None, *distinct.tolist()])
    if cells.dtype.name == "category" and not is_target:
        levels = levels.cast(pl.String).cast(pl.Categorical)
    return levels.gather(codes + 1)


def _from_objects(name: str, cells: list[Any]) -> pl.Series:
    """Cells of several types go as text, for the service to judge as it does a CSV file's."""
    import polars as pl

    cells = [cell.item() if isinstance(cell, np.number | np.bool_ | np.str_) else cell for cell in cells]
    cells = [None if isinstance(cell, float) and np.isnan(cell) else cell for cell in cells]
    kinds = set(map(type, cells)) - {type(None)}
    if len(kinds) < 2 or kinds == {int, float}:
        with suppress(TypeError, ValueError, OverflowError, pl.exceptions.PolarsError):
            if (typed := pl.Series(name, cells, pl.Float64 if float in kinds else None)).dtype != pl.Object:
                return typed
    return pl.Series(name, [None if cell is None else str(cell) for cell in cells], pl.String)


def _as_array(cells: pl.Series) -> NDArray[Any]:
    if cells.dtype.is_nested():
        return np.fromiter(cells.to_list(), object, len(cells))
    return cells.to_numpy()
