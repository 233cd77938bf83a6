"""Datasets: a record of the columns, and the rows as a Parquet blob.

Polars is imported where it is used, so that a process that only predicts never loads it.
"""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Self

import sqlalchemy as sa
from pydantic import BaseModel, JsonValue

from ..shapes import Notice
from ..tables.options import FileFormat, ReadOptions
from ..tables.schema import Column
from . import layout, records
from .blobs import Blobs
from .outages import as_outage
from .resources import Dataset
from .store import Store

if TYPE_CHECKING:
    import polars as pl


class NewDataset(BaseModel):
    """A table that is stored, and has no id yet."""

    rows: int
    columns: list[Column]
    warnings: list[Notice] = []
    blob: str

    @classmethod
    def write(cls, pieces: Iterable[pl.DataFrame], blobs: Blobs, folder: str) -> Self:
        """Store one piece or more, holding one at a time. A list or an object becomes its JSON text."""
        import polars as pl

        from ..tables.frames import column_type, nan_as_null
        from ..tables.writing import WRITERS, as_stored

        rows, missing = 0, Counter[str]()

        def fill(draft: Path) -> None:
            nonlocal rows
            writer = WRITERS["parquet"](draft)
            for piece in map(as_stored, pieces):
                writer.add(piece)
                rows += piece.height
                missing.update({column.name: nan_as_null(column).null_count() for column in piece})
            writer.finish({})

        blob = blobs.write(folder, fill)
        empty = pl.read_parquet(blobs.path(blob), glob=False, n_rows=0)
        columns = [
            Column(name=each.name, type=column_type(each), missing=missing[each.name]) for each in empty
        ]
        return cls(rows=rows, columns=columns, blob=blob)

    def publish(self, connection: sa.Connection) -> dict[str, JsonValue]:
        return {"dataset": self.insert(connection, layout.new_id("ds")).id, "rows": self.rows}

    def insert(self, connection: sa.Connection, dataset_id: str) -> Dataset:
        fields = self.model_dump() | {"id": dataset_id, "created_at": layout.now()}
        connection.execute(layout.datasets.insert().values(**fields))
        return Dataset.model_validate(fields)


def add(store: Store, file: Path, options: ReadOptions) -> Dataset:
    """Read `file`, fix its schema and store it."""
    from ..tables.reading import read_table

    table, dataset_id = read_table(file, options), layout.new_id("ds")
    # The default, zstd, takes longer than reading the file did, and saves a third of the space.
    blob = store.blobs.write(dataset_id, lambda path: table.frame.write_parquet(path, compression="lz4"))
    new = NewDataset(rows=table.frame.height, columns=table.columns, warnings=table.warnings, blob=blob)
    with store.writing() as connection:
        return new.insert(connection, dataset_id)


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


def export(store: Store, dataset_id: str, form: FileFormat, target: Path) -> None:
    """Write every row to `target`, which needs a folder of its own."""
    from ..tables.formats.columnar import open_parquet
    from ..tables.writing import WRITERS

    dataset, writer = get(store, dataset_id), WRITERS[form](target)
    with as_outage():
        for grid in open_parquet(store.blobs.path(dataset.blob)).read(range(len(dataset.columns))):
            writer.add(grid.frame)
        writer.finish(dataset.model_dump(mode="json", include={"id", "rows", "warnings"}))


def delete(store: Store, dataset_id: str) -> None:
    records.delete(store, layout.datasets, dataset_id)
