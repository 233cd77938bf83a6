"""Excel workbooks. A sheet is written out as CSV, a line for each row, and read by the rules of CSV."""

import shutil
import weakref
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import polars as pl

from ...errors import TooLarge
from ..grid import Grid
from ..limits import MAX_WORKBOOK_MB
from ..options import ReadOptions
from ..pieces import Pieces
from .delimited import read_delimited
from .delimited_pieces import open_delimited
from .isolation import isolated
from .sheets import LINE_BREAK, save_sheet


def read_workbook(path: Path, options: ReadOptions) -> Grid:
    with TemporaryDirectory(dir=path.parent) as folder:
        return _with_line_breaks(read_delimited(*_as_csv(path, folder, options)))


def open_workbook(path: Path, options: ReadOptions) -> Pieces:
    def read(positions: Sequence[int]) -> Iterator[Grid]:
        yield from map(_with_line_breaks, pieces.read(positions))

    remove = weakref.finalize(read, shutil.rmtree, folder := mkdtemp(dir=path.parent), ignore_errors=True)
    try:
        saved, options = _as_csv(path, folder, options)
        pieces = open_delimited(saved, options)
    except BaseException:
        remove()
        raise
    return replace(pieces, read=read, decimal=options.decimal)


def _as_csv(path: Path, folder: str, options: ReadOptions) -> tuple[Path, ReadOptions]:
    if _unpacked_size(path) > MAX_WORKBOOK_MB * 2**20:
        raise TooLarge(
            "table_too_large",
            f"the workbook unpacks to more than the limit of {MAX_WORKBOOK_MB} MB; save the sheet as CSV",
        )
    saved = Path(folder, "sheet.csv").absolute()
    decimal = isolated(save_sheet, path.absolute(), saved, options.sheet, options.decimal)
    return saved, options.model_copy(update={"encoding": "utf-8", "separator": "comma", "decimal": decimal})


def _unpacked_size(path: Path) -> int:
    try:
        with zipfile.ZipFile(path) as archive:
            return sum(member.file_size for member in archive.infolist())
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        return path.stat().st_size


def _with_line_breaks(grid: Grid) -> Grid:
    columns = [
        column.str.replace_all(LINE_BREAK, "\n", literal=True) if column.dtype == pl.String else column
        for column in grid.frame
    ]
    return replace(grid, frame=pl.DataFrame(columns))
