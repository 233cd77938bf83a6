"""One analysis from a caller's arguments. What has to be uploaded for it is deleted when it ends."""

import os
import re
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_json

from service_core.errors import quoted
from service_core.shapes import Asked, Notice
from service_core.storage.resources import ModelRecord
from service_core.tables.options import ReadOptions

from .asking import Fields, checked, take_reading
from .connection import Connection
from .errors import ServiceError
from .jobs import Jobs
from .models import Models
from .resources import Collection, Datasets
from .tables import as_polars, column, dataset_id, is_file

_TABLES = ("dataset", "calibration_dataset", "test_dataset")
_TARGET = "target"


@dataclass(frozen=True)
class Analyst:
    connection: Connection
    datasets: Datasets
    models: Models
    jobs: Jobs

    def run[Shown: BaseModel](
        self, route: str, asked: type[Asked], shape: type[Shown], fields: Fields
    ) -> Shown:
        """In `fields`, a table may stand for a dataset's id, and a model for its description."""
        reading = checked(ReadOptions, take_reading(fields))
        fields = {name: value for name, value in _with_target(fields).items() if value is not None}
        tables = {name: fields[name] for name in _TABLES if name in fields}
        if reading and all(map(dataset_id, tables.values())):
            raise ServiceError("invalid_request", f"{min(reading)} is for a file; a dataset is already read")
        # A wrong request is refused before a long upload, and not after it.
        checked(asked, _described(fields, lambda _: "") | dict.fromkeys(tables, ""))
        with ExitStack() as uploads:

            def lent(collection: Collection[Any], key: str) -> str:
                uploads.callback(self._take_back, collection, key)
                return key

            for name, table in tables.items():
                fields[name] = dataset_id(table) or lent(self.datasets, self._upload(table, fields, reading))
            fields = _described(fields, lambda model: lent(self.models, self.models.upload(model).id))
            return self.jobs.run(shape, route, to_json(checked(asked, fields)))

    def _upload(self, table: Any, fields: Fields, reading: Fields) -> str:
        sent = table if is_file(table) else as_polars(table, target=fields.get("target"))
        return self.datasets.upload(sent, **reading).id

    def _take_back(self, collection: Collection[Any], key: str) -> None:
        try:
            collection.delete(key)
        except ServiceError as error:
            if error.status != 404:
                message = f"{key} was uploaded for this call, and could not be deleted: {error.detail}"
                self.connection.on_warning(Notice(code="left_behind", message=message))


def with_values(table: Any, name: str, values: Any, names: list[str] | None = None) -> Any:
    """A table in memory, with one more column. Rows are paired by position, as in scikit-learn."""
    if is_file(table) or dataset_id(table):
        raise TypeError(f"beside a file or a dataset, name the column that holds {quoted(name)}")
    if getattr(values, "ndim", 1) != 1:
        raise ServiceError("invalid_shape", f"{name} must have one dimension, not the shape {values.shape}")
    frame, cells = as_polars(table, names), column(name, values)
    if len(cells) != frame.height:
        raise ServiceError("invalid_shape", f"{name} has {len(cells):,} values for {frame.height:,} rows")
    return frame.with_columns(cells)


def _with_target(fields: Fields) -> Fields:
    """A target given as values becomes a column, under its own name if it has one."""
    if (target := fields.get("target")) is None or isinstance(target, str):
        return fields
    own = getattr(target, "name", None)
    name = own if own and isinstance(own, str) else _TARGET
    return fields | {"target": name, "dataset": with_values(fields["dataset"], name, target)}


def _described(fields: Fields, store: Callable[[Any], str]) -> Fields:
    if "model" in fields:
        fields = fields | {"model": _form(fields["model"], store)}
    if "candidates" in fields:
        given = fields["candidates"]
        several = given if isinstance(given, list | tuple) else [given]
        fields = fields | {"candidates": [_form(each, store) for each in several]}
    return fields


def _form(model: Any, store: Callable[[Any], str]) -> Any:
    """The model as a request gives it. `store` gives an id to one that has to be uploaded."""
    if isinstance(model, ModelRecord):
        return {"artifact": model.id}
    if isinstance(model, Mapping | BaseModel):
        return model
    if isinstance(model, str) and re.fullmatch("model_[0-9a-f]+", model):
        return {"artifact": model}
    if isinstance(model, str) and not (Path(model).suffix or os.sep in model):
        return {"estimator": model}
    return {"artifact": store(model)}
