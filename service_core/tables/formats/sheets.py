"""From a sheet's typed cells to text that loses nothing. Runs only through `isolated`."""

import resource
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path

import fastexcel
import polars as pl

from ...errors import Invalid, listed, quoted
from ..limits import check_size
from ..numbers import proved_mark
from ..options import DecimalMark
from ..spellings import only

LINE_BREAK = "\N{LINE SEPARATOR}"
"""Stands for one inside a cell, so that lines keep the numbers of their rows."""

_MOST_MEMORY = 3 * 2**30
_EITHER_MARK = r"^\s*[+-]?[1-9][0-9]{0,2},[0-9]{3}\s*$"


def save_sheet(
    path: Path, target: Path, sheet: str | None, decimal: DecimalMark | None
) -> DecimalMark | None:
    """Write the sheet as CSV, and give the decimal mark that holds for all of it, if one does."""
    text, floats, truths, spans = _load(path, sheet)
    # fastexcel makes a float of a number, a truth or text, and a truth of the first two alone.
    numbers = [
        only(own, truth.is_not_null() & ~shown.is_in(["true", "false"]))
        for shown, own, truth in zip(text, floats, truths, strict=True)
    ]
    words = [only(shown, own.is_null()) for shown, own in zip(text, numbers, strict=True)]
    decimal = decimal or _decimal_mark(words)
    columns = [_written(*each, decimal) for each in zip(words, numbers, spans, strict=True)]
    lines = pl.DataFrame(columns).write_csv(include_header=False).split("\n")
    target.write_text("\n".join(line if line.strip(",") else "" for line in lines), "utf-8")
    return decimal


def _load(path: Path, sheet: str | None) -> list[pl.DataFrame]:
    """Every cell as each type that it can be. The text of a number is rounded to nine decimals."""
    try:
        with _bounded_memory():
            book = fastexcel.read_excel(path.read_bytes())
            name = _named_sheet(book.sheet_names, sheet) if sheet else _only_sheet(book)
            frames = []
            for dtype in ("string", "float", "boolean", "duration"):
                cells = book.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype)
                if not cells.width:
                    raise Invalid("empty_table", f"the sheet {quoted(name)} is empty")
                check_size(cells.height, cells.width)
                frames.append(cells.to_polars())
            return frames
    except fastexcel.FastExcelError:
        raise Invalid(
            "unsupported_format",
            "the file is an archive, or a workbook that is damaged or has a password; send the table "
            "itself, or save it again as .xlsx or CSV",
        ) from None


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


def _only_sheet(book: fastexcel.ExcelReader) -> str:
    """The one sheet that holds anything. A hidden one counts only if no other does."""
    names = book.sheet_names
    if len(names) == 1:
        return names[0]
    sheets = (book.load_sheet(name, header_row=None, n_rows=1, dtypes="string") for name in names)
    filled = {sheet.name: sheet.visible == "visible" for sheet in sheets if sheet.width}
    if not (choices := [name for name in filled if filled[name]] or list(filled)):
        raise Invalid("empty_table", "every sheet of the workbook is empty")
    if len(choices) > 1:
        raise Invalid(
            "ambiguous_sheet",
            f"the workbook has the sheets {listed(choices)}; set sheet to the name of one, or its number",
        )
    return choices[0]


def _decimal_mark(words: list[pl.Series]) -> DecimalMark | None:
    """That of the numbers stored as text. Those stored as numbers have none, and so prove nothing."""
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


def _written(
    words: pl.Series, numbers: pl.Series, spans: pl.Series, decimal: DecimalMark | None
) -> pl.Series:
    # A duration or a time of day is stored as a date in the calendar's first year.
    if (spans < timedelta(days=366)).all():
        numbers = numbers.fill_null(spans.dt.total_seconds(fractional=True))
    figures = numbers.cast(pl.String).str.strip_suffix(".0")
    if decimal == "comma":
        figures = figures.str.replace(".", ",", literal=True)
    dates = only(words, spans.is_not_null()).str.strip_suffix(" 00:00:00")
    texts = only(words, words != "").str.replace_all("\r\n?|\n", LINE_BREAK)
    return figures.fill_null(dates).fill_null(texts).alias(words.name)
