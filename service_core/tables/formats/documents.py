"""JSON and JSON Lines."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

import polars as pl

from ...errors import Invalid, quoted
from ..cells import spelling
from ..grid import Grid, by_index, column_names
from ..limits import check_size
from ..options import ReadOptions
from ..schema import loose_name
from .text import open_text

Row = dict[str, Any]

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
    with open_text(path, options.encoding) as file:
        rows = _rows(list(_documents(file.read())))
    keys = list(dict.fromkeys(chain.from_iterable(rows)))
    check_size(len(rows), len(keys))
    cells = _cells_by_key(rows, keys)
    return Grid(pl.DataFrame(list(map(_column, column_names(list(cells)), cells.values()))))


def _documents(text: str) -> Iterator[Any]:
    # Unlike faster decoders, this one takes the NaN that Python itself writes for a missing number.
    decoder, end = json.JSONDecoder(strict=False), 0
    while start := _NEXT_DOCUMENT.search(text, end):
        try:
            document, end = decoder.raw_decode(text, start.start())
        except (ValueError, RecursionError) as error:
            raise Invalid("invalid_json", f"the file is not valid JSON ({error})") from None
        yield document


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
