"""Stored things as the API shows them. The client reads these too, so nothing here loads a database."""

from datetime import datetime
from typing import Literal

from pydantic import Field, JsonValue

from ..models.artifacts.signature import Signature
from ..shapes import Notice, Told
from ..tables.schema import Column

Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]


class Progress(Told):
    done: int
    total: int


class Failure(Told):
    code: str
    detail: str


class Job(Told):
    id: str
    kind: str
    status: Status
    progress: Progress
    created_at: datetime
    ended_at: datetime | None
    result: dict[str, JsonValue] | None
    error: Failure | None


class Dataset(Told):
    id: str
    created_at: datetime
    rows: int
    columns: list[Column]
    warnings: list[Notice]
    blob: str = Field(default="", exclude=True, repr=False)


class Version(Told):
    name: str
    version: int
    created_at: datetime
    task: str
    target: str
    blob: str = Field(default="", exclude=True, repr=False)


class ModelFacts(Told):
    library: str
    compiled: bool
    """Whether it is served as plain arrays, and not by its own library."""
    why_not_compiled: str | None
    signature: Signature


class ModelRecord(ModelFacts):
    id: str
    created_at: datetime
