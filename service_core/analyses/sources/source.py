"""What an analysis asks of the source of its model."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import polars as pl

from ...errors import Invalid
from ...models.kinds import Model
from ...models.recipes import Task
from ...tables.frames import describe_features
from ...tables.schema import Feature, Label
from ..plan import Workspace
from ..samples import Sample, choose_features
from ..targets import class_labels, settle_task


@dataclass(frozen=True)
class Order:
    """What a source is asked to make a model for."""

    features: tuple[Feature, ...]
    labels: tuple[Label, ...] | None
    seed: int
    workspace: Workspace

    @property
    def class_count(self) -> int | None:
        return len(self.labels) if self.labels else None


class Source(ABC):
    learns: ClassVar[bool] = False
    """Whether the model is fitted here, and so needs rows of its own."""

    def task(self, table: pl.DataFrame, target: pl.Series, asked: Task | None) -> Task:
        return settle_task(target, asked)

    def labels(self, target: pl.Series) -> tuple[Label, ...]:
        """The class of each of the model's outputs, then any class that it does not know."""
        return class_labels(target)

    def columns(self, asked: Sequence[str] | None, columns: Sequence[str], roles: Sequence[str]) -> list[str]:
        """The dataset's columns that the model reads. The target is the first of `roles`."""
        return choose_features(asked, columns, roles)

    def features(self, table: pl.DataFrame, names: Sequence[str]) -> tuple[Feature, ...]:
        return describe_features(table, names)

    def check(self, sample: Sample, labels: tuple[Label, ...] | None) -> None:  # noqa: B027
        """Raise for whatever else can be seen to be wrong without a job."""

    def settled(self, order: Order, sample: Sample) -> Source:
        """With any choice that is to be made on the training rows made on `sample`."""
        return self

    @abstractmethod
    def model(self, order: Order, sample: Sample) -> Model:
        """Fitted to `sample` if this source learns, and otherwise only tried on it."""


def only_task(task: Task, asked: Task | None, model: str) -> Task:
    if asked not in (None, task):
        raise Invalid("invalid_combination", f"task: {model} does {task}, not {asked}")
    return task
