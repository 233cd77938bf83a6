"""Datasets: a record of the columns, and the rows as a Parquet blob.

Polars is imported where it is used, so that a process that only predicts never loads it.
"""

from datetime import datetime
from pathlib import Path

import sqlalchemy as sa
from pydantic import Field, JsonValue

from ..shapes import Notice, Told
from ..tables.options import ReadOptions
from ..tables.schema import Column
from . import layout, records
from .store import Store


class Dataset(Told):
    id: str
    created_at: datetime
    rows: int
    columns: list[Column]
    warnings: list[Notice]
    blob: str = Field(exclude=True)

    def insert(self, connection: sa.Connection) -> None:
        connection.execute(layout.datasets.insert().values(**self.model_dump(), blob=self.blob))


def add(store: Store, file: Path, options: ReadOptions) -> Dataset:
    """Read `file`, fix its schema and store it."""
    from ..tables.reading import read_table

    table = read_table(file, options)
    dataset_id = layout.new_id("ds")
    dataset = Dataset(
        id=dataset_id,
        created_at=layout.now(),
        rows=table.frame.height,
        columns=table.columns,
        warnings=table.warnings,
        blob=store.blobs.write(dataset_id, table.frame.write_parquet),
    )
    with store.writing() as connection:
        dataset.insert(connection)
    return dataset


def get(store: Store, dataset_id: str) -> Dataset:
    with store.reading() as connection:
        return Dataset.model_validate(records.find(connection, layout.datasets, dataset_id))


def newest(store: Store, limit: int, after: str | None) -> list[Dataset]:
    with store.reading() as connection:
        return list(map(Dataset.model_validate, records.newest(connection, layout.datasets, limit, after)))


def rows(store: Store, dataset_id: str, offset: int, limit: int) -> list[dict[str, JsonValue]]:
    import polars as pl

    from ..tables.frames import json_rows

    file = store.blobs.path(get(store, dataset_id).blob)
    return json_rows(pl.scan_parquet(file, glob=False).slice(offset, limit).collect())


def delete(store: Store, dataset_id: str) -> None:
    records.delete(store, layout.datasets, dataset_id)
