"""Parquet and Arrow, whose columns come with types."""

from pathlib import Path

import polars as pl

from ..grid import Grid, column_names
from ..limits import check_size, most_rows


def read_parquet(path: Path) -> Grid:
    return _collect(pl.scan_parquet(path, glob=False, hive_partitioning=False))


def read_arrow_file(path: Path) -> Grid:
    return _collect(pl.scan_ipc(path, glob=False, hive_partitioning=False))


def read_arrow_stream(path: Path) -> Grid:
    try:
        # A stream does not state its length, so the best that can be done is to stop at the limit.
        width = pl.read_ipc_stream(path, n_rows=0).width
        return _collect(pl.read_ipc_stream(path, n_rows=most_rows(width) + 1).lazy())
    except OSError as error:  # What Polars raises for a stream that is cut short.
        raise pl.exceptions.ComputeError(error) from None


def _collect(table: pl.LazyFrame) -> Grid:
    """Names and length come from the file's metadata, so a table past the limits is never unpacked."""
    written = table.collect_schema().names()
    check_size(table.select(pl.len()).collect().item(), len(written))
    frame = table.collect()
    frame.columns = column_names(written)
    return Grid(frame)
