"""What spreadsheets carry around their data: empty rows and columns, a row of units, a row of totals."""

import math
import re
from dataclasses import replace

import polars as pl

from ...errors import listed, quoted
from ...shapes import Notice
from ..cells import SPREADSHEET_ERRORS, tidy
from ..frames import json_rows, nan_as_null
from ..grid import Grid, Locate
from ..spellings import MISSING_AMONG_VALUES
from .layout import Layout, is_figure

_SUM_LABEL = r"(grand |sub-?)?totals?|sum|summe|gesamt"
_SUMMARY_LABEL = f"{_SUM_LABEL}|average|mean"
# One of a few small numbers is often the sum of the others by chance.
_FEWEST_ADDED = 5


def trim_margins(grid: Grid, layout: Layout) -> Grid:
    grid = _without_empty_rows(_without_empty_columns(grid, layout))
    if grid.frame.height > 2 and _starts_with_units(layout):
        grid = _without_row(grid, 0, "units")
    if grid.frame.height > 2 and _ends_with_totals(grid.frame, _SUMMARY_LABEL):
        grid = _without_row(grid, grid.frame.height - 1, "totals")
    return grid


def trim_piece(grid: Grid, layout: Layout, *, first: bool, last: bool) -> Grid:
    """For rows that are to be answered. A row of empty cells stays, so that results line up with a frame."""
    if len(layout.sample) > 2 and first and grid.frame.height and _starts_with_units(layout):
        grid = _without_row(grid, _empty_rows(grid.frame).arg_min() or 0, "units")
    # A piece is too little to show that `Average` is not a category.
    if len(layout.sample) > 2 and last and grid.frame.height and _ends_with_totals(grid.frame, _SUM_LABEL):
        grid = _without_row(grid, grid.frame.height - 1, "totals")
    if grid.frame.width > 1 and _empty_rows(grid.frame).any():
        message = "a line with separators but no values was read as a row in which every value is missing"
        grid = replace(grid, warnings=(*grid.warnings, Notice(code="empty_row", message=message)))
    return grid


def unlabelled_totals(frame: pl.DataFrame, locate: Locate) -> list[Notice]:
    """A warning if the last row adds up the others. With no label to confirm it, the row is kept."""
    ends = zip(frame, frame.row(-1), strict=True)
    numbers = [column for column, last in ends if type(last) in (int, float) and abs(last) > 0]
    if not numbers or not all(map(_ends_with_sum, numbers)):
        return []
    message = (
        f"{locate(frame.height - 1)} is the sum of the rows above it; if it is a row of totals, remove it"
    )
    return [Notice(code="totals_row", message=message)]


def _ends_with_sum(column: pl.Series) -> bool:
    above = nan_as_null(column.head(-1))
    return (above != 0).sum() >= _FEWEST_ADDED and math.isclose(above.sum(), column[-1], rel_tol=1e-6)


def _is_empty(column: pl.Series) -> pl.Series:
    if column.dtype == pl.String:
        return column.str.strip_chars().fill_null("") == ""
    return column.is_null()


def _without_empty_columns(grid: Grid, layout: Layout) -> Grid:
    """Only a column with neither name nor values is dropped."""
    named = layout.header.filled
    unnamed = [grid.frame.to_series(at) for at in range(grid.frame.width) if at not in named]
    if not unnamed:
        return grid
    empty = [column.name for column in unnamed if _is_empty(column).all()]
    notices = [
        Notice(
            code="unnamed_column",
            message=f"a column has no name, so it is called {quoted(column.name)}; "
            "if it only labels the rows, leave it out of the features",
        )
        for column in unnamed
        if column.name not in empty
    ]
    return replace(
        grid,
        frame=pl.DataFrame([c for c in grid.frame if c.name not in empty]),
        warnings=(*grid.warnings, *notices),
    )


def _without_empty_rows(grid: Grid) -> Grid:
    return _keep(grid, ~empty) if (empty := _empty_rows(grid.frame)).any() else grid


def _empty_rows(frame: pl.DataFrame) -> pl.Series:
    empty, are_text = pl.repeat(True, frame.height, eager=True), [each == pl.String for each in frame.dtypes]
    # One full column settles it, and numbers are the quickest to check.
    for position in sorted(range(frame.width), key=are_text.__getitem__):
        empty &= _is_empty(frame.to_series(position))
        if not empty.any():
            break
    return empty


def _starts_with_units(layout: Layout) -> bool:
    """Whether the first row has words, like `kg`, above columns of numbers, and nothing else seen below."""
    if len(layout.sample) < 2 or layout.sample[0].figures:
        return False
    first, *below = layout.sample
    above_figures = []
    for cell, *column in zip(first.cells, *(record.cells for record in below), strict=False):
        if (unit := tidy(cell)).lower() in MISSING_AMONG_VALUES or unit in SPREADSHEET_ERRORS:
            continue
        if cell in column or unit[0].isdigit():
            return False
        above_figures.append(2 * sum(map(is_figure, column)) > len(column))
    return 2 * sum(above_figures) > len(above_figures)


def _ends_with_totals(frame: pl.DataFrame, labels: str) -> bool:
    """Whether the last row has a label like `Total`, which no other row has, and then only figures."""
    cells = frame.row(-1, named=True).items()
    last = {name: text for name, cell in cells if cell is not None if (text := tidy(str(cell)))}
    words = [
        (name, text)
        for name, text in last.items()
        if not any(map(str.isdigit, text)) and text not in SPREADSHEET_ERRORS
    ]
    if len(words) != 1 or len(last) == 1:
        return False
    ((name, label),) = words
    labelled = re.fullmatch(rf"(?i)({labels})\s*:?", label) is not None
    return labelled and (frame[name] == frame[name][-1]).sum() == 1


def _without_row(grid: Grid, row: int, content: str) -> Grid:
    cells = [cell for cell in json_rows(grid.frame[row])[0].values() if cell not in (None, "")]
    notice = Notice(
        code="rows_dropped", message=f"{grid.locate(row)} was left out as a row of {content}: {listed(cells)}"
    )
    grid = replace(grid, warnings=(*grid.warnings, notice))
    return _keep(grid, pl.int_range(grid.frame.height, eager=True) != row)


def _keep(grid: Grid, kept: pl.Series) -> Grid:
    locate = grid.locate
    return replace(grid, frame=grid.frame.filter(kept), locate=lambda row: locate(kept.arg_true()[row]))
