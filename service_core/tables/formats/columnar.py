"""Parquet and Arrow, whose columns come with types."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import polars as pl

from ..grid import Grid, column_names
from ..limits import check_size, most_rows
from ..pieces import Pieces, as_grids, piece_rows
from .arrow_frames import count_batches, short_streams


def read_parquet(path: Path) -> Grid:
    return _collect(_scan_parquet(path))


def read_arrow_file(path: Path) -> Grid:
    return _collect(_scan_arrow_file(path))


def read_arrow_stream(path: Path) -> Grid:
    try:
        # A stream does not state its length, so the best that can be done is to stop at the limit.
        width = pl.read_ipc_stream(path, n_rows=0).width
        return _collect(pl.read_ipc_stream(path, n_rows=most_rows(width) + 1).lazy())
    except OSError as error:  # What Polars raises for a stream that is cut short.
        raise pl.exceptions.ComputeError(error) from None


def open_parquet(path: Path) -> Pieces:
    return _sliced(_scan_parquet(path), 0)


def open_arrow_file(path: Path) -> Pieces:
    # Polars reads a whole record batch for any slice of it.
    table = _scan_arrow_file(path)
    return _sliced(table, math.ceil(_height(table) / max(count_batches(path), 1)))


def open_arrow_stream(path: Path) -> Pieces:
    names = pl.read_ipc_stream(next(short_streams(path, 0)), n_rows=0).columns

    def read(positions: Sequence[int]) -> Iterator[Grid]:
        streams = short_streams(path, piece_rows(len(names)))
        return as_grids(pl.read_ipc_stream(stream, columns=list(positions)) for stream in streams)

    return Pieces(names, read)


def _scan_parquet(path: Path) -> pl.LazyFrame:
    return pl.scan_parquet(path, glob=False, hive_partitioning=False)


def _scan_arrow_file(path: Path) -> pl.LazyFrame:
    return pl.scan_ipc(path, glob=False, hive_partitioning=False)


def _height(table: pl.LazyFrame) -> int:
    return int(table.select(pl.len()).collect().item())


def _sliced(table: pl.LazyFrame, least_rows: int) -> Pieces:
    """A query for each slice, because Polars' own batches read ahead by more, the longer the file is."""
    check_size(height := _height(table), 1)

    def read(positions: Sequence[int]) -> Iterator[Grid]:
        chosen, size = table.select(pl.nth(positions)), max(piece_rows(len(positions)), least_rows)
        return as_grids(chosen.slice(start, size).collect() for start in range(0, max(height, 1), size))

    return Pieces(table.collect_schema().names(), read)


def _collect(table: pl.LazyFrame) -> Grid:
    """Names and length come from the file's metadata, so a table past the limits is never unpacked."""
    written = table.collect_schema().names()
    check_size(_height(table), len(written))
    frame = table.collect()
    frame.columns = column_names(written)
    return Grid(frame)
