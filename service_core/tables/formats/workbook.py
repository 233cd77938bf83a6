"""Excel workbooks. A sheet is written out as CSV, a line for each row, and read by the rules of CSV."""

import shutil
import weakref
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import polars as pl

from ...errors import TooLarge, listed
from ...parts import unpacked_size
from ..cautions import Caution
from ..cells import SPREADSHEET_ERRORS
from ..grid import Grid, tidy_names
from ..limits import MAX_WORKBOOK_MB
from ..options import ReadOptions
from ..pieces import Pieces
from ..spellings import only
from .delimited import read_delimited
from .delimited_pieces import open_delimited
from .isolation import isolated
from .sheets import LINE_BREAK, save_sheet


def read_workbook(path: Path, options: ReadOptions) -> Grid:
    with TemporaryDirectory(dir=path.parent) as folder:
        grid = read_delimited(*_as_csv(path, folder, options))
    frame, errors = _restored(grid.frame, grid.frame.columns)
    notices = (error.notice(grid.locate(error.row)) for error in errors)
    return replace(grid, frame=frame, warnings=(*grid.warnings, *notices))


def open_workbook(path: Path, options: ReadOptions) -> Pieces:
    def read(positions: Sequence[int]) -> Iterator[Grid]:
        names = tidy_names(pieces.names)
        for grid in pieces.read(positions):
            frame, errors = _restored(grid.frame, [names[position] for position in positions])
            yield replace(grid, frame=frame, warnings=(*grid.warnings, *(each.notice() for each in errors)))

    remove = weakref.finalize(read, shutil.rmtree, folder := mkdtemp(dir=path.parent), ignore_errors=True)
    try:
        saved, options = _as_csv(path, folder, options)
        pieces = open_delimited(saved, options)
    except BaseException:
        remove()
        raise
    return replace(pieces, read=read, decimal=options.decimal)


def _as_csv(path: Path, folder: str, options: ReadOptions) -> tuple[Path, ReadOptions]:
    if _content_size(path) > MAX_WORKBOOK_MB * 2**20:
        raise TooLarge(
            "table_too_large",
            f"the workbook unpacks to more than the limit of {MAX_WORKBOOK_MB} MB; save the sheet as CSV",
        )
    saved = Path(folder, "sheet.csv").absolute()
    decimal = isolated(save_sheet, path.absolute(), saved, options.sheet, options.decimal)
    return saved, options.model_copy(update={"encoding": "utf-8", "separator": "comma", "decimal": decimal})


def _content_size(path: Path) -> int:
    """An .xls file is not an archive."""
    try:
        with zipfile.ZipFile(path) as archive:
            return unpacked_size(archive)
    except zipfile.BadZipFile, NotImplementedError, ValueError:
        return path.stat().st_size


def _restored(frame: pl.DataFrame, names: Sequence[str]) -> tuple[pl.DataFrame, list[Caution]]:
    """With its line breaks, and with null for each formula's error, of which the cautions tell."""
    columns, cautions = frame.get_columns(), []
    for position, (name, column) in enumerate(zip(names, frame, strict=True)):
        if column.dtype != pl.String:
            continue
        failed = column.is_in(SPREADSHEET_ERRORS)
        if len(rows := failed.arg_true()):
            errors = listed(column.gather(rows).unique(maintain_order=True))
            fault = f"a formula's error ({errors}) was read as missing"
            cautions.append(Caution("error_cells", name, rows[0], fault, len(rows)))
        texts = only(column, ~failed).str.replace_all(LINE_BREAK, "\n", literal=True)
        columns[position] = texts.alias(column.name)
    return pl.DataFrame(columns), cautions
