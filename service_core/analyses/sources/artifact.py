"""A model that the user has stored."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, ClassVar

import polars as pl

from ...errors import Invalid, quoted
from ...models.artifacts import formats
from ...models.choices import Stored
from ...models.kinds import Model
from ...models.recipes import Task
from ...parts import unpack
from ...storage.blobs import Blobs
from ...storage.models import StoredModel
from ...tables.frames import describe_features, nan_as_null, with_every_level
from ...tables.schema import Feature, Label
from ..labels import named_labels, numbered_labels
from ..samples import Sample, choose_features
from ..targets import settle_task
from .source import Order, Source, only_task


@dataclass(frozen=True)
class FromArtifact(Source):
    choice: Stored
    stored: StoredModel

    def task(self, table: pl.DataFrame, target: pl.Series, asked: Task | None) -> Task:
        task = self.stored.signature.task
        if task == "regression" and (asked == "classification" or not target.dtype.is_numeric()):
            raise Invalid(
                "invalid_combination",
                f"the stored model gives one number for a row, and the classes of {quoted(target.name)} need "
                "a probability each; save it as a classifier, with an output for every class",
            )
        return settle_task(target, only_task(task, asked, "the stored model"))

    def labels(self, target: pl.Series) -> tuple[Label, ...]:
        signature = self.stored.signature
        if not (known := self.choice.labels or signature.labels):
            return numbered_labels(signature.outputs, target)
        if len(known) != signature.outputs:
            raise Invalid(
                "label_mismatch", f"model.labels has {len(known)} classes, and the model {signature.outputs}"
            )
        return named_labels(known, target)

    def columns(self, asked: Sequence[str] | None, columns: Sequence[str], roles: Sequence[str]) -> list[str]:
        signature = self.stored.signature
        # A model with names may well read a column that also has a role, such as the group.
        offered = choose_features(asked, columns, roles[:1] if signature.inputs[0].name else roles)
        return signature.columns(asked and offered, offered)

    def features(self, table: pl.DataFrame, names: Sequence[str]) -> tuple[Feature, ...]:
        inputs = self.stored.signature.inputs
        codes = [table[name] for each, name in zip(inputs, names, strict=True) if each.type == "category"]
        table = table.with_columns(nan_as_null(column).cast(pl.String) for column in codes)
        pairs = zip(inputs, describe_features(table, names), strict=True)
        return tuple(each.feature(seen) for each, seen in pairs)

    def model(self, order: Order, sample: Sample) -> Model:
        from ...models.artifacts.artifact import Artifact

        artifact = unpack(Artifact, order.workspace.blobs.get(self.stored.blob))
        if artifact.footprint and not self.choice.same_design and artifact.footprint.left_by(sample.rows):
            raise Invalid(
                "calibration_is_training",
                "the model's trees show that it was trained on rows of this dataset, so coverage would be "
                "far lower than it looks. Calibrate on rows that it has never seen; or if these are new "
                'measurements at the same features, set "same_design": true in the model',
            )
        return formats.bind(artifact, order.features, sample.rows)


@dataclass(frozen=True)
class RefittedArtifact(FromArtifact):
    """A stored scikit-learn model as a recipe: its settings are kept, and what it learned is not."""

    learns: ClassVar[bool] = True

    def features(self, table: pl.DataFrame, names: Sequence[str]) -> tuple[Feature, ...]:
        return tuple(with_every_level(feature, [table]) for feature in super().features(table, names))

    def model(self, order: Order, sample: Sample) -> Model:
        from ...models.artifacts.refitting import refit

        original = self.original(order.workspace.blobs)
        labels = self.stored.signature.labels or ()
        return refit(
            original, labels, order.features, sample.rows, sample.targets, order.class_count, order.seed
        )

    def original(self, blobs: Blobs) -> Any:
        return _original(blobs, self.stored.blob)


@lru_cache(maxsize=4)
def _original(blobs: Blobs, key: str) -> Any:
    from ...models.artifacts.artifact import Artifact
    from ...models.artifacts.scikit_learn import load_original

    return load_original(unpack(Artifact, blobs.get(key)))
