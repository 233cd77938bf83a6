"""A model that runs elsewhere, whose answers are columns of the dataset."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from ...errors import Invalid, concerning, listed, quoted
from ...models.choices import Predictions, Probabilities
from ...models.given import GivenModel, check_outputs
from ...models.kinds import Model
from ...models.recipes import Task
from ...tables.frames import describe_features
from ...tables.schema import Feature, Label, find_column
from ..labels import named_labels
from ..samples import Sample, choose_features
from ..targets import settle_task
from .source import Order, Source, only_task


@dataclass(frozen=True)
class FromPredictions(Source):
    choice: Predictions

    def task(self, table: pl.DataFrame, target: pl.Series, asked: Task | None) -> Task:
        given = table[find_column(self.choice.columns[0], table.columns)]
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
        return choose_features(self.choice.columns, columns, roles)

    def features(self, table: pl.DataFrame, names: Sequence[str]) -> tuple[Feature, ...]:
        described = describe_features(table, names)
        return tuple(each if each.type == "number" else _number(each.name) for each in described)

    def check(self, sample: Sample, labels: tuple[Label, ...] | None) -> None:
        with concerning(f"column {listed(self.choice.columns)}"):
            check_outputs(sample.rows.values, sample.positions, probabilities=False)

    def model(self, order: Order, sample: Sample) -> Model:
        return GivenModel(inputs=len(self.choice.columns), midpoint=self.choice.predictions is None)


@dataclass(frozen=True)
class FromProbabilities(Source):
    choice: Probabilities

    def task(self, table: pl.DataFrame, target: pl.Series, asked: Task | None) -> Task:
        return settle_task(target, only_task("classification", asked, "a model that gives probabilities"))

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
        with concerning(f"column {listed(self.choice.probabilities.values())}"):
            check_outputs(self._given.predict(sample.rows), sample.positions)

    def model(self, order: Order, sample: Sample) -> Model:
        return self._given

    @property
    def _given(self) -> GivenModel:
        count = len(self.choice.probabilities)
        return GivenModel(inputs=count, complement=count == 1)


def _number(name: str) -> Feature:
    return Feature(name=name, type="number")
