"""Where an analysis gets its model: one class for each form of a request's `model`."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import polars as pl

from ..errors import Invalid, quoted
from ..models.artifacts import formats
from ..models.catalog import check_recipe
from ..models.choices import ModelChoice, Predictions, Probabilities, Stored
from ..models.given import GivenModel, check_outputs
from ..models.kinds import Model
from ..models.recipes import Recipe, Task
from ..parts import unpack
from ..storage.models import StoredModel
from ..tables.frames import describe_features
from ..tables.schema import Feature, Label, find_column
from .labels import named_labels, numbered_labels
from .plan import Workspace
from .samples import Sample, choose_features
from .targets import class_labels, settle_task


@dataclass(frozen=True)
class Order:
    """What a source is asked to make a model for."""

    features: tuple[Feature, ...]
    labels: tuple[Label, ...] | None
    seed: int
    workspace: Workspace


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

    @abstractmethod
    def model(self, order: Order, sample: Sample) -> Model:
        """Fitted to `sample` if this source learns, and otherwise only tried on it."""


@dataclass(frozen=True)
class FromRecipe(Source):
    learns: ClassVar[bool] = True
    recipe: Recipe

    def check(self, sample: Sample, labels: tuple[Label, ...] | None) -> None:
        check_recipe(self.recipe, "classification" if labels else "regression")

    def model(self, order: Order, sample: Sample) -> Model:
        from ..models.fitting import fit_model

        count = len(order.labels) if order.labels else None
        return fit_model(
            self.recipe, order.features, sample.rows, sample.targets, class_count=count, seed=order.seed
        )


@dataclass(frozen=True)
class FromArtifact(Source):
    choice: Stored
    stored: StoredModel

    def task(self, table: pl.DataFrame, target: pl.Series, asked: Task | None) -> Task:
        return settle_task(target, _only(self.stored.signature.task, asked, "the stored model"))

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
        pairs = zip(self.stored.signature.inputs, describe_features(table, names), strict=True)
        return tuple(each.feature(seen) for each, seen in pairs)

    def model(self, order: Order, sample: Sample) -> Model:
        from ..models.artifacts.artifact import Artifact

        artifact = unpack(Artifact, order.workspace.blobs.get(self.stored.blob))
        if artifact.footprint and artifact.footprint.left_by(sample.rows):
            raise Invalid(
                "calibration_is_training",
                "the model's trees show that it was trained on rows of this dataset, so coverage would be "
                "far lower than it looks. Calibrate on rows that it has never seen",
            )
        return formats.bind(artifact, order.features, sample.rows)


@dataclass(frozen=True)
class FromPredictions(Source):
    choice: Predictions

    def task(self, table: pl.DataFrame, target: pl.Series, asked: Task | None) -> Task:
        given = table[find_column(self.choice.predictions, table.columns)]
        amounts = given.dtype.is_float() and target.dtype.is_numeric()
        task = settle_task(target, asked or ("regression" if amounts else None))
        if task == "classification":
            raise Invalid(
                "not_probabilities",
                f"model.predictions: {quoted(given.name)} would hold labels, and sets need probabilities; "
                'name their columns, as in {"probabilities": {"yes": "p_yes", "no": "p_no"}}',
            )
        return task

    def columns(self, asked: Sequence[str] | None, columns: Sequence[str], roles: Sequence[str]) -> list[str]:
        return choose_features([self.choice.predictions], columns, roles)

    def features(self, table: pl.DataFrame, names: Sequence[str]) -> tuple[Feature, ...]:
        described = describe_features(table, names)
        return tuple(each if each.type == "number" else _number(each.name) for each in described)

    def check(self, sample: Sample, labels: tuple[Label, ...] | None) -> None:
        check_outputs(sample.rows.values, sample.positions)

    def model(self, order: Order, sample: Sample) -> Model:
        return GivenModel(inputs=1)


@dataclass(frozen=True)
class FromProbabilities(Source):
    choice: Probabilities

    def task(self, table: pl.DataFrame, target: pl.Series, asked: Task | None) -> Task:
        return settle_task(target, _only("classification", asked, "a model that gives probabilities"))

    def labels(self, target: pl.Series) -> tuple[Label, ...]:
        if len(known := list(self.choice.probabilities)) > 1:
            return named_labels(known, target)
        first, *others = named_labels(known, target)
        if len(others) != 1:
            raise Invalid(
                "label_mismatch",
                f"one probability is enough for two classes only, and the target has {1 + len(others)}; "
                "name a column for each",
            )
        return (*others, first)

    def columns(self, asked: Sequence[str] | None, columns: Sequence[str], roles: Sequence[str]) -> list[str]:
        return choose_features(list(self.choice.probabilities.values()), columns, roles)

    def features(self, table: pl.DataFrame, names: Sequence[str]) -> tuple[Feature, ...]:
        for column in table.select(names):
            if not column.dtype.is_numeric() or (len(names) == 1 and set(column.unique()) == {0, 1}):
                raise Invalid(
                    "not_probabilities",
                    f"column {quoted(column.name)} holds labels, such as {quoted(column.drop_nulls()[0])}; "
                    "send the class's probability, as `predict_proba` gives",
                )
        return tuple(map(_number, names))

    def check(self, sample: Sample, labels: tuple[Label, ...] | None) -> None:
        check_outputs(self._given.predict(sample.rows), sample.positions)

    def model(self, order: Order, sample: Sample) -> Model:
        return self._given

    @property
    def _given(self) -> GivenModel:
        count = len(self.choice.probabilities)
        return GivenModel(inputs=count, complement=count == 1)


def source_of(choice: ModelChoice, models: dict[str, StoredModel]) -> Source:
    """`models` holds the record of each stored model that the request names, by its id."""
    match choice:
        case Recipe():
            return FromRecipe(choice)
        case Stored():
            return FromArtifact(choice, models[choice.artifact])
        case Predictions():
            return FromPredictions(choice)
        case Probabilities():
            return FromProbabilities(choice)
    # That module imports this one.
    from .upstream_source import FromUpstream

    return FromUpstream(choice)


def _only(task: Task, asked: Task | None, model: str) -> Task:
    if asked not in (None, task):
        raise Invalid("invalid_combination", f"task: {model} does {task}, not {asked}")
    return task


def _number(name: str) -> Feature:
    return Feature(name=name, type="number")
