"""JSON and JSON Lines."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

import polars as pl

from ...errors import Invalid, TooLarge, listed, quoted
from ..cells import spelling
from ..grid import Grid, by_index, column_names
from ..limits import check_size
from ..options import ReadOptions
from ..pieces import Pieces, as_grids
from ..schema import loose_name, matching_name
from ..wording import near_miss
from .regular_json import regular_cells
from .text import is_utf8, open_text

Row = dict[str, Any]

_MOST_MB = 128
_SHAPES = 'send a list of objects, {"rows": [...]}, or one object on each line'
_NEXT_DOCUMENT = re.compile(r"\S")
_DTYPES: dict[frozenset[type], type[pl.DataType]] = {
    frozenset({bool}): pl.Boolean,
    frozenset({int}): pl.Int64,
    frozenset({float}): pl.Float64,
    frozenset({int, float}): pl.Float64,
    frozenset({str}): pl.String,
}


def read_json(path: Path, options: ReadOptions) -> Grid:
    """A key that a row leaves out is a missing value."""
    cells = _regular(path, options) or _cells(_documents(path, options))
    return Grid(pl.DataFrame(list(map(_column, column_names(list(cells)), cells.values(), strict=True))))


def open_json(path: Path, options: ReadOptions) -> Pieces:
    cells = list((_regular(path, options) or _cells(_only_rows(_documents(path, options)))).items())

    def read(positions: Sequence[int]) -> Iterator[Grid]:
        return as_grids([pl.DataFrame([_column(*cells[position]) for position in positions])])

    return Pieces([name for name, _ in cells], read)


def picked_columns(rows: Iterable[Any], wanted: Sequence[str], order: Sequence[str]) -> pl.DataFrame:
    """Some columns of a request's rows, which are objects, or arrays of the columns in `order`."""
    cells: dict[str, list[Any]] = {name: [] for name in column_names(list(dict.fromkeys(wanted)))}
    for index, given in enumerate(rows):
        row = given if isinstance(given, dict) else dict(zip(order, given, strict=True))
        for name, column in cells.items():
            if (key := name if name in row else matching_name(name, row)) is None:
                fault = f"has no column {quoted(name)}{near_miss(name, row)}"
                raise Invalid("missing_column", f"keep: row {index} {fault}")
            column.append(row[key])
    return pl.DataFrame([_column(name, column) for name, column in cells.items()])


def _only_rows(documents: list[Any]) -> list[Any]:
    match documents:
        case [{"rows": list(), **others}] if others:
            raise Invalid(
                "invalid_request", f"a file holds only rows; put {listed(others)} in the query string"
            )
    return documents


def _regular(path: Path, options: ReadOptions) -> dict[str, list[Any]] | None:
    # JSON is read whole, into objects of several times its size, so it has a lower limit.
    if path.stat().st_size > _MOST_MB * 2**20:
        raise TooLarge("table_too_large", f"a JSON file may have {_MOST_MB} MB; send CSV, Parquet or Arrow")
    return regular_cells(path.read_bytes()) if is_utf8(options.encoding) else None


def _cells(documents: list[Any]) -> dict[str, list[Any]]:
    rows = _rows(documents)
    keys = list(dict.fromkeys(chain.from_iterable(rows)))
    check_size(len(rows), len(keys))
    return _cells_by_key(rows, keys)


def _documents(path: Path, options: ReadOptions) -> list[Any]:
    with open_text(path, options.encoding) as file:
        text, documents = file.read(), []
    # Unlike faster decoders, this one takes the NaN that Python itself writes for a missing number.
    # The hook is Python code, in which other threads get their turn.
    decoder, end = json.JSONDecoder(strict=False, object_hook=lambda row: row), 0
    while start := _NEXT_DOCUMENT.search(text, end):
        try:
            document, end = decoder.raw_decode(text, start.start())
        except (ValueError, RecursionError) as error:
            raise Invalid("invalid_json", f"the file is not valid JSON ({error})") from None
        documents.append(document)
    return documents


def _rows(documents: list[Any]) -> list[Row]:
    match documents:
        case [list(rows)] | [{"rows": list(rows)}]:
            pass
        case _:
            rows = documents
    for index, row in enumerate(rows):
        if not isinstance(row, dict):
            raise Invalid("invalid_row", f"{by_index(index)} is {quoted(row)}, not an object; {_SHAPES}")
    return rows


def _cells_by_key(rows: list[Row], keys: list[str]) -> dict[str, list[Any]]:
    """Two spellings of a key are one column, unless some row has both, as with `x` and `X`."""
    cells: dict[str, list[Any]] = {}
    first_spellings: dict[str, str] = {}
    for key in keys:
        first = first_spellings.setdefault(loose_name(key), key)
        if first == key or any(first in row and key in row for row in rows):
            cells[key] = [row.get(key) for row in rows]
        else:
            cells[first] = [row.get(key, cell) for row, cell in zip(rows, cells[first], strict=True)]
    return cells


def _column(name: str, cells: list[Any]) -> pl.Series:
    kinds = frozenset(map(type, cells)) - {type(None)}
    if kinds & {list, dict}:
        row = next(row for row, cell in enumerate(cells) if isinstance(cell, list | dict))
        raise Invalid(
            "nested_value",
            f"{by_index(row)}, column {quoted(name)}: {quoted(cells[row])} is nested, but a cell holds "
            f"one number, text, true, false or null; {_SHAPES}",
        )
    if kinds in _DTYPES:
        with suppress(OverflowError, TypeError):  # A whole number beyond 64 bits.
            return pl.Series(name, cells, _DTYPES[kinds])
    # Values of several kinds are judged as the same cells of a CSV file would be.
    return pl.Series(name, list(map(_text, cells)), pl.String)


def _text(cell: object) -> str | None:
    if isinstance(cell, float):
        return str(cell).removesuffix(".0")
    return None if cell is None else spelling(cell)
