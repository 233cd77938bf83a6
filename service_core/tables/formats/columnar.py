"""Parquet and Arrow, whose columns come with types. Polars sees a user's bytes only through `isolated`."""

import math
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import polars as pl

from ..grid import Grid, column_names
from ..limits import check_size, most_rows
from ..pieces import Pieces, as_grids, piece_rows
from .arrow_frames import count_batches, short_streams
from .isolation import isolated


def read_parquet(path: Path) -> Grid:
    return _collect(_scan_parquet(path))


def read_arrow_file(path: Path) -> Grid:
    return _collect(_scan_arrow_file(path))


def read_arrow_stream(path: Path) -> Grid:
    # A stream does not state its length, so the best that can be done is to stop at the limit.
    width = isolated(pl.read_ipc_stream, path.absolute(), n_rows=0).width
    frame = isolated(pl.read_ipc_stream, path.absolute(), n_rows=most_rows(width) + 1)
    check_size(*frame.shape)
    return _named(frame)


def open_parquet(path: Path) -> Pieces:
    """Only for a file that the service wrote, since it is read in this process."""
    table = _scan_parquet(path)
    return _sliced(table, *_outline(table), collect=pl.LazyFrame.collect)


def open_sent_parquet(path: Path) -> Pieces:
    table = _scan_parquet(path)
    return _sliced(table, *isolated(_outline, table))


def open_arrow_file(path: Path) -> Pieces:
    # Polars reads a whole record batch for any slice of it.
    names, height = isolated(_outline, table := _scan_arrow_file(path))
    return _sliced(table, names, height, math.ceil(height / max(count_batches(path), 1)))


def open_arrow_stream(path: Path) -> Pieces:
    names = isolated(pl.read_ipc_stream, next(short_streams(path, 0)), n_rows=0).columns

    def read(positions: Sequence[int]) -> Iterator[Grid]:
        streams = short_streams(path, piece_rows(len(names)))
        return as_grids(isolated(pl.read_ipc_stream, stream, columns=list(positions)) for stream in streams)

    return Pieces(names, read)


def _scan_parquet(path: Path) -> pl.LazyFrame:
    return pl.scan_parquet(path.absolute(), glob=False, hive_partitioning=False)


def _scan_arrow_file(path: Path) -> pl.LazyFrame:
    return pl.scan_ipc(path.absolute(), glob=False, hive_partitioning=False)


def _outline(table: pl.LazyFrame) -> tuple[list[str], int]:
    """Names and length come from the file's metadata, so a table past the limits is never unpacked."""
    return table.collect_schema().names(), int(table.select(pl.len()).collect().item())


def _run(query: pl.LazyFrame) -> pl.DataFrame:
    return isolated(pl.LazyFrame.collect, query)


def _sliced(
    table: pl.LazyFrame,
    names: list[str],
    height: int,
    least_rows: int = 0,
    collect: Callable[[pl.LazyFrame], pl.DataFrame] = _run,
) -> Pieces:
    """A query for each slice, because Polars' own batches read ahead by more, the longer the file is."""
    check_size(height, 1)

    def read(positions: Sequence[int]) -> Iterator[Grid]:
        chosen, size = table.select(pl.nth(positions)), max(piece_rows(len(positions)), least_rows)
        return as_grids(collect(chosen.slice(start, size)) for start in range(0, max(height, 1), size))

    return Pieces(names, read)


def _collect(table: pl.LazyFrame) -> Grid:
    names, height = isolated(_outline, table)
    check_size(height, len(names))
    return _named(_run(table))


def _named(frame: pl.DataFrame) -> Grid:
    frame.columns = column_names(frame.columns)
    return Grid(frame)
