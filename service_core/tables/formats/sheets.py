"""From a sheet's typed cells to text that loses nothing. Runs only through `isolated`."""

import csv
import re
import resource
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import date, datetime, time, timedelta
from pathlib import Path
from typing import Any

import polars as pl
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from ...errors import Invalid, TooLarge, listed, quoted
from ..cells import SPREADSHEET_ERRORS
from ..dates import SERIAL_ZERO
from ..limits import check_size
from ..numbers import proved_mark
from ..options import DecimalMark

LINE_BREAK = "\N{LINE SEPARATOR}"
"""Stands for one inside a cell, so that lines keep the numbers of their rows."""

_MOST_MEMORY = 3 * 2**30
_EITHER_MARK = r"^\s*[+-]?[1-9][0-9]{0,2},[0-9]{3}\s*$"
_LINE_END = re.compile("\r\n?|\n")

_Cells = Sequence[Any]


def save_sheet(
    path: Path, target: Path, sheet: str | None, decimal: DecimalMark | None
) -> DecimalMark | None:
    """Write the sheet as CSV, and give the decimal mark that holds for all of it, if one does."""
    columns = list(zip(*_rows(path, sheet), strict=True))
    decimal = decimal or _decimal_mark(columns)
    rows = zip(*(_written(cells, decimal) for cells in columns), strict=True)
    with target.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(row if any(row) else () for row in rows)
    return decimal


def _rows(path: Path, asked: str | None) -> Sequence[_Cells]:
    """From the cell A1 on."""
    try:
        with _bounded_memory(), path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
            sheet = _load(book, _named_sheet(book.sheet_names, asked) if asked else _only_sheet(book))
    except CalamineError as error:
        if "limit exceeded" in str(error):
            raise TooLarge(
                "table_too_large",
                "the sheet has a cell so far from A1 that the rectangle between them is too large; clear the "
                "cells outside the table, or save it as CSV",
            ) from None
        raise Invalid(
            "unsupported_format",
            "the file is an archive, or a workbook that is damaged or has a password; send the table "
            "itself, or save it again as .xlsx or CSV",
        ) from None
    if sheet.end is None:
        raise Invalid("empty_table", f"the sheet {quoted(sheet.name)} is empty")
    check_size(sheet.end[0] + 1, sheet.end[1] + 1)
    return sheet.to_python(skip_empty_area=False, preserve_errors=True, empty_as_none=True)


def _load(book: CalamineWorkbook, name: str) -> CalamineSheet:
    return book.get_sheet_by_name(name, load_merged_cells=False)


@contextmanager
def _bounded_memory() -> Iterator[None]:
    """A sheet is held as a full rectangle, so one cell in its far corner would take all the memory."""
    soft, hard = resource.getrlimit(resource.RLIMIT_DATA)
    # Only Linux enforces this limit. It counts the pages that earlier files have left mapped.
    if soft == resource.RLIM_INFINITY and (usage := Path("/proc/self/statm")).exists():
        mapped = int(usage.read_text().split()[5]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_DATA, (mapped + _MOST_MEMORY, hard))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_DATA, (soft, hard))


def _named_sheet(names: list[str], asked: str) -> str:
    numbered = {str(number): name for number, name in enumerate(names, 1)}
    known = numbered | {name.strip().casefold(): name for name in names}
    if found := known.get(asked.strip().casefold()):
        return found
    raise Invalid(
        "unknown_sheet",
        f"sheet: the workbook has no sheet {quoted(asked)}; give one of {listed(names)}, "
        "or its number from 1",
    )


def _only_sheet(book: CalamineWorkbook) -> str:
    """The one sheet that holds anything. A hidden one counts only if no other does."""
    if len(book.sheet_names) == 1:
        return book.sheet_names[0]
    filled = {
        sheet.name: sheet.visible == SheetVisibleEnum.Visible
        for sheet in book.sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet and _load(book, sheet.name).end
    }
    if not (choices := [name for name in filled if filled[name]] or list(filled)):
        raise Invalid("empty_table", "every sheet of the workbook is empty")
    if len(choices) > 1:
        raise Invalid(
            "ambiguous_sheet",
            f"the workbook has the sheets {listed(choices)}; set sheet to the name of one, or its number",
        )
    return choices[0]


def _decimal_mark(columns: Sequence[_Cells]) -> DecimalMark | None:
    """That of the numbers stored as text. Those stored as numbers have none, and so prove nothing."""
    words = [
        pl.Series([cell if type(cell) is str else None for cell in each], dtype=pl.String) for each in columns
    ]
    figures = [column.filter(column.str.contains("[0-9]")).str.strip_chars() for column in words]
    figures = [column.str.replace_all(r"\s", " ") for column in figures]
    if marks := set(filter(None, map(proved_mark, figures))):
        return marks.pop() if len(marks) == 1 else None
    for column in words:
        if (doubtful := column.str.contains(_EITHER_MARK)).any():
            row = doubtful.arg_true()[0]
            raise Invalid(
                "ambiguous_number",
                f"line {row + 1}: {quoted(column[row])} is text, and may have a decimal mark or a thousands "
                "separator; set decimal=point or decimal=comma",
            )
    return "point"


def _written(cells: _Cells, decimal: DecimalMark | None) -> list[str]:
    mark = "," if decimal == "comma" else "."

    def figure(number: float) -> str:
        return str(number).removesuffix(".0").replace(".", mark)

    # Hours that add up to more than a day, in a cell with a clock's format, are a date in the year 1900.
    has_dates = any(isinstance(cell, date) and cell.year > 1900 for cell in cells)
    spans = () if has_dates else (time, date, datetime)
    spellings: dict[type, Callable[[Any], str]] = {
        type(None): lambda _: "",
        str: lambda text: _LINE_END.sub(LINE_BREAK, text),
        float: figure,
        CellError: lambda error: error.value if error.value in SPREADSHEET_ERRORS else "#UNKNOWN!",
        bool: lambda truth: str(truth).lower(),
        **dict.fromkeys((timedelta, *spans), lambda span: figure(_duration(span).total_seconds())),
    }
    return [spellings.get(type(cell), str)(cell) for cell in cells]


def _duration(cell: timedelta | time | date) -> timedelta:
    if isinstance(cell, timedelta):
        return cell
    if isinstance(cell, time):
        return datetime.combine(date.min, cell) - datetime.min
    moment = datetime.fromisoformat(cell.isoformat())
    # Excel counts a 29th of February in 1900.
    return moment - SERIAL_ZERO - timedelta(days=moment < datetime(1900, 3, 1))
