"""Reading a dataset's rows for an analysis."""

import polars as pl

from ..storage.blobs import Blobs


def stored_table(blobs: Blobs, key: str) -> pl.DataFrame:
    return pl.read_parquet(blobs.path(key), glob=False)
