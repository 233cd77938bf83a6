"""Reads a file into a table. The format is told by the content, never by the name."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import polars as pl

from ..errors import Invalid, listed
from ..shapes import Notice
from .columns import settle_columns
from .formats.columnar import (
    open_arrow_file,
    open_arrow_stream,
    open_sent_parquet,
    read_arrow_file,
    read_arrow_stream,
    read_parquet,
)
from .formats.delimited import read_delimited
from .formats.delimited_pieces import open_delimited
from .formats.documents import open_json, read_json
from .formats.margins import unlabelled_totals
from .formats.text import open_text
from .formats.workbook import open_workbook, read_workbook
from .frames import column_type, nan_as_null
from .grid import Grid, by_index
from .options import FileFormat, ReadOptions
from .pieces import Pieces
from .schema import Column

_FORMATS = "send CSV, TSV, Excel, Parquet, Arrow, JSON or JSON Lines"
_OPENING_SIZE = 4096
_Format = FileFormat | Literal["workbook"]
_SIGNATURES: dict[bytes, _Format] = {
    b"PK\x03\x04": "workbook",
    b"\xd0\xcf\x11\xe0": "workbook",
    b"PAR1": "parquet",
    b"ARROW1": "arrow",
    b"\xff\xff\xff\xff": "arrow_stream",
}
_READERS: dict[_Format, Callable[[Path, ReadOptions], Grid]] = {
    "csv": read_delimited,
    "json": read_json,
    "workbook": read_workbook,
    "parquet": lambda path, _: read_parquet(path),
    "arrow": lambda path, _: read_arrow_file(path),
    "arrow_stream": lambda path, _: read_arrow_stream(path),
}
_OPENERS: dict[_Format, Callable[[Path, ReadOptions], Pieces]] = {
    "csv": open_delimited,
    "json": open_json,
    "workbook": open_workbook,
    "parquet": lambda path, _: open_sent_parquet(path),
    "arrow": lambda path, _: open_arrow_file(path),
    "arrow_stream": lambda path, _: open_arrow_stream(path),
}
_REFUSED = {
    rb"\x1f\x8b": "compressed twice",
    rb"\x28\xb5\x2f\xfd|BZh[1-9]1AY|\xfd7zXZ": "compressed, and not with gzip",
    rb"\x80[\x02-\x05]": "a pickle",
    rb"%PDF": "a PDF document",
    rb"(?i)\s*<(\?xml|!doctype|html)": "HTML or XML",
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a": "an image",
}
# A bracket alone does not make JSON: SQL Server writes its column names as `[id],[price]`. A comment
# or a code fence above JSON is wrong, but is best reported as wrong JSON.
_JSON_OPENING = re.compile(r'((```|//|/\*).*\n)?\s*(\{|\[\s*([\[\]{"\d-]|$))')
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0e-\x19]")


@dataclass(frozen=True)
class Table:
    frame: pl.DataFrame
    """Numbers are Int64 or Float64, categories String or Boolean, and times naive UTC Datetime("us").

    A missing value is null, but a number that the file gave as NaN stays NaN.
    """
    columns: list[Column]
    warnings: list[Notice]


def read_table(path: Path, options: ReadOptions) -> Table:
    """The same data gives the same table from every format."""
    with noticing_damage():
        grid = _READERS[_format(path, options)](path, options)
        if grid.frame.is_empty():
            names = f", only the column names {listed(grid.frame.columns)}" if grid.frame.width else ""
            raise Invalid("empty_table", f"the file has no rows{names}")
        frame, warnings = settle_columns(grid, options)
    columns = [Column(name=c.name, type=column_type(c), missing=nan_as_null(c).null_count()) for c in frame]
    return Table(frame, columns, [*grid.warnings, *warnings, *unlabelled_totals(frame, grid.locate)])


def open_table(path: Path, options: ReadOptions) -> Pieces:
    with noticing_damage():
        return _OPENERS[_format(path, options)](path, options)


@contextmanager
def noticing_damage(sound_rows: int = 0) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, UnicodeError, OSError) as error:
        # Polars raises OSError for what it cannot unpack, but only the system's own have a number.
        if isinstance(error, OSError) and error.errno:
            raise
        cause = re.sub(r"(?<![\w/])/\S+", "the file", str(error).partition("\n")[0])[:200]
        place = f" at or after {by_index(sound_rows)}" if sound_rows else ""
        raise Invalid("damaged_file", f"the file is damaged or cut short{place} ({cause})") from None


def format_of(path: Path, options: ReadOptions) -> FileFormat:
    """The nearest that can be written: `csv` for delimited text of any kind, and for a workbook."""
    form = _format(path, options)
    return "csv" if form == "workbook" else form


def _format(path: Path, options: ReadOptions) -> _Format:
    with path.open("rb") as file:
        opening = file.read(_OPENING_SIZE)
    for signature, form in _SIGNATURES.items():
        if opening.startswith(signature):
            return form
    for signature, description in _REFUSED.items():
        if re.match(signature, opening):
            raise Invalid("unsupported_format", f"the file is {description}; {_FORMATS}")
    return _text_format(path, options)


def _text_format(path: Path, options: ReadOptions) -> FileFormat:
    with open_text(path, options.encoding) as file:
        opening = file.read(_OPENING_SIZE)
    if not opening:
        raise Invalid("empty_table", "the file is empty")
    if _CONTROL_CHARACTER.search(opening.partition("\n")[0]):
        raise Invalid(
            "unsupported_format",
            f"the file is not text; {_FORMATS}, or name the encoding, such as encoding=utf-16-le",
        )
    return "json" if _JSON_OPENING.match(opening) else "csv"
