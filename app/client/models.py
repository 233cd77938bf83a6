"""A caller's own models. One in memory is converted here, so no pickle travels."""

import os
from pathlib import Path
from typing import Any

from service_core.shapes import Notice, Told
from service_core.storage.resources import ModelRecord

from .connection import Connection
from .errors import as_the_service_would
from .jobs import Jobs
from .resources import Records


class _Imported(Told):
    id: str
    warnings: list[Notice]


class Models(Records[ModelRecord]):
    _route, _item = "models", ModelRecord

    def __init__(self, connection: Connection, jobs: Jobs) -> None:
        super().__init__(connection)
        self._jobs = jobs

    def upload(self, model: Any) -> ModelRecord:
        """A fitted scikit-learn, XGBoost or LightGBM model, or the path of a model's file."""
        body = Path(model).expanduser() if isinstance(model, str | os.PathLike) else _converted(model)
        return self.get(self._jobs.run(_Imported, "/models", body).id)


def _converted(model: Any) -> bytes:
    from service_core.models.artifacts.converting import file_of

    with as_the_service_would():
        return file_of(model).content
