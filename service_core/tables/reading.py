"""Reads a file into a table. The format is told by the content, never by the name."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from ..errors import Invalid, listed
from ..shapes import Notice
from .columns import settle_columns
from .formats.columnar import read_arrow_file, read_arrow_stream, read_parquet
from .formats.delimited import read_delimited
from .formats.documents import read_json
from .formats.margins import unlabelled_totals
from .formats.text import open_text
from .frames import column_type, nan_as_null
from .grid import Grid
from .options import ReadOptions
from .schema import Column

_FORMATS = "send CSV, TSV, Parquet, Arrow, JSON or JSON Lines"
_OPENING_SIZE = 4096
_BINARY_READERS: dict[bytes, Callable[[Path], Grid]] = {
    b"PAR1": read_parquet,
    b"ARROW1": read_arrow_file,
    b"\xff\xff\xff\xff": read_arrow_stream,
}
_REFUSED = {
    rb"PK\x03\x04": "an Excel workbook or a zip archive",
    rb"\xd0\xcf\x11\xe0": "an Excel workbook",
    rb"\x1f\x8b": "compressed with gzip",
    rb"\x28\xb5\x2f\xfd|BZh[1-9]1AY|\xfd7zXZ": "compressed",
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
    try:
        grid = _read_grid(path, options)
        if grid.frame.is_empty():
            names = f", only the column names {listed(grid.frame.columns)}" if grid.frame.width else ""
            raise Invalid("empty_table", f"the file has no rows{names}")
        frame, warnings = settle_columns(grid, options)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, UnicodeError) as error:
        cause = str(error).partition("\n")[0].replace(str(path), "the file")[:200]
        raise Invalid("damaged_file", f"the file is damaged or cut short ({cause})") from None
    columns = [Column(name=c.name, type=column_type(c), missing=nan_as_null(c).null_count()) for c in frame]
    return Table(frame, columns, [*grid.warnings, *warnings, *unlabelled_totals(frame, grid.locate)])


def _read_grid(path: Path, options: ReadOptions) -> Grid:
    with path.open("rb") as file:
        opening = file.read(_OPENING_SIZE)
    for signature, read in _BINARY_READERS.items():
        if opening.startswith(signature):
            return read(path)
    for signature, description in _REFUSED.items():
        if re.match(signature, opening):
            raise Invalid("unsupported_format", f"the file is {description}; {_FORMATS}")
    return _read_text(path, options)


def _read_text(path: Path, options: ReadOptions) -> Grid:
    with open_text(path, options.encoding) as file:
        opening = file.read(_OPENING_SIZE)
    if not opening:
        raise Invalid("empty_table", "the file is empty")
    if _CONTROL_CHARACTER.search(opening.partition("\n")[0]):
        raise Invalid(
            "unsupported_format",
            f"the file is not text; {_FORMATS}, or name the encoding, such as encoding=utf-16-le",
        )
    read = read_json if _JSON_OPENING.match(opening) else read_delimited
    return read(path, options)
