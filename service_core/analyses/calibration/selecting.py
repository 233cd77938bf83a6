"""A calibration's candidates: the choice among them sees the training rows alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import polars as pl

from ...errors import Invalid, concerning, listed
from ...models.kinds import Model
from ...models.recipes import Recipe, Task
from ...models.steps import Rescale
from ...tables.schema import Feature, Label, find_column
from ..cross_validation.candidates import Columns
from ..cross_validation.preparing import checked_candidates, chosen_losses, with_paths
from ..cross_validation.request import FoldScheme
from ..cross_validation.standings import Standings
from ..cross_validation.study import Study
from ..cross_validation.summary import candidate_results
from ..cross_validation.trials import Course
from ..samples import Sample, choose_features
from ..sources.source import Order, Source
from .request import CalibrationRequest, Selecting
from .result import Selection


@dataclass(frozen=True)
class Chosen(Source):
    learns: ClassVar[bool] = True
    selection: Selection

    def model(self, order: Order, sample: Sample) -> Model:
        from ...models.fitting import fit_model

        names = [feature.name for feature in order.features]
        own = [names.index(name) for name in self.selection.features]
        model = fit_model(
            Recipe.model_validate(self.selection.model),
            [order.features[position] for position in own],
            sample.rows.select(own),
            sample.targets,
            class_count=order.class_count,
            seed=order.seed,
        )
        # Members that chose other features must still read the same rows.
        steps = (Rescale.of(len(names), np.array(own)), *model.steps)
        return type(model)(**dict(model) | {"inputs": len(names), "steps": steps})


@dataclass(frozen=True)
class FromCandidates(Source):
    learns: ClassVar[bool] = True
    request: CalibrationRequest
    table: pl.DataFrame

    def study(self, features: tuple[Feature, ...], labels: tuple[Label, ...] | None, sample: Sample) -> Study:
        """With stand-ins for the penalties of paths. Raises for all that can be seen to be wrong."""
        request, asked = self.request, self.request.selection or Selecting()
        task: Task = "classification" if labels else "regression"
        candidates = checked_candidates(request.candidates or [], self._columns(features), task)
        losses = chosen_losses(asked.loss, (), task, sample)[:1]
        column = request.time_column or request.split_by
        scheme = FoldScheme(
            scheme="time" if request.time_column else "group" if column else "k_fold",
            k=asked.k,
            column=column and find_column(column, self.table.columns),
        )
        whole = Study(self.table, features, sample, labels, candidates, scheme, losses, 0.5, request.seed)
        return whole.inside(np.arange(len(sample)))

    def settled(self, order: Order, sample: Sample) -> Source:
        study = self.study(order.features, order.labels, sample)
        study = with_paths(study, self.request.candidates or [], self._columns(order.features))
        with concerning("selection"):
            standings = Standings.run(Course(study, study.folds()))
        by_best = (self.request.selection or Selecting()).rule == "best"
        winner = study.candidates[chosen := standings.best if by_best else standings.simplest]
        results = candidate_results(standings, [feature.name for feature in order.features])
        return Chosen(
            Selection(
                chosen=chosen,
                model=winner.shown(),
                features=winner.features,
                loss=study.losses[0],
                candidates=results,
            )
        )

    def model(self, order: Order, sample: Sample) -> Model:
        return self.settled(order, sample).model(order, sample)

    def _columns(self, features: Sequence[Feature]) -> Columns:
        known = [feature.name for feature in features]

        def columns(_: object, asked: Sequence[str] | None) -> tuple[str, ...]:
            names = choose_features(asked, self.table.columns, [self.request.target]) if asked else known
            if others := [name for name in names if name not in known]:
                raise Invalid(
                    "invalid_features", f"{listed(others)} must be among the calibration's features too"
                )
            return tuple(names)

        return columns
