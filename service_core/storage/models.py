"""Users' models: a record of what each takes and gives, and its artifact as a blob."""

from typing import Literal

import sqlalchemy as sa
from pydantic import JsonValue

from . import layout, records
from .resources import ModelFacts, ModelRecord
from .store import Store


class NewModel(ModelFacts):
    """An artifact that is stored, and has no id yet."""

    kind: Literal["model"] = "model"
    blob: str

    def publish(self, connection: sa.Connection) -> dict[str, JsonValue]:
        model_id, fields = layout.new_id("model"), self.model_dump(exclude={"kind"})
        connection.execute(layout.models.insert().values(**fields, id=model_id, created_at=layout.now()))
        return {"id": model_id} | self.model_dump(mode="json", exclude={"kind", "blob"})


class StoredModel(ModelRecord):
    blob: str

    @property
    def refittable(self) -> bool:
        return self.library == "scikit_learn"


def get(store: Store, model_id: str) -> StoredModel:
    with store.reading() as connection:
        return StoredModel.model_validate(records.find(connection, layout.models, model_id))


def newest(store: Store, limit: int, after: str | None) -> list[StoredModel]:
    with store.reading() as connection:
        return list(map(StoredModel.model_validate, records.newest(connection, layout.models, limit, after)))


def delete(store: Store, model_id: str) -> None:
    records.delete(store, layout.models, model_id)
