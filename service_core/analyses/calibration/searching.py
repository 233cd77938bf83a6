"""A model that the service chooses for itself. The search sees the training rows alone."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np
import polars as pl

from ...arrays import Floats, Integers
from ...models.blend import Blend
from ...models.kinds import Model
from ...tables.schema import Feature, find_column
from ..holding_out import ranks_of
from ..samples import Sample
from ..sources.source import Order, Source
from .request import CalibrationRequest

if TYPE_CHECKING:
    from ...models.auto.learners import Lesson


@dataclass(frozen=True)
class Searched(Source):
    learns: ClassVar[bool] = True
    blend: Blend
    places: Integers
    """The training rows that the search used."""
    held_out: Floats
    """The blend's answers for them, by models that had not seen them."""

    def model(self, order: Order, sample: Sample) -> Model:
        return self.blend


@dataclass(frozen=True)
class FromSearch(Source):
    learns: ClassVar[bool] = True
    request: CalibrationRequest
    table: pl.DataFrame

    def settled(self, order: Order, sample: Sample) -> Searched:
        from ...models.auto.search import search

        request, count = self.request, order.class_count
        places = np.random.default_rng([request.seed, 5]).permutation(len(sample))
        lesson = lesson_of(request, self.table, order.features, sample.take(places), count)
        may_warp = not (count or request.transform) and request.score in (None, "auto")
        found = search(lesson, request.budget_seconds, aim_of(request), may_warp=may_warp)
        return Searched(found.blend, places[: len(found.held_out)], found.held_out)

    def model(self, order: Order, sample: Sample) -> Model:
        return self.settled(order, sample).blend


def aim_of(request: CalibrationRequest) -> float:
    """The confidence to choose for. A lower one says nothing of the tails, and a higher rests on few rows."""
    return min(max(request.confidence, 0.8), 0.999)


def lesson_of(
    request: CalibrationRequest,
    table: pl.DataFrame,
    features: tuple[Feature, ...],
    shuffled: Sample,
    class_count: int | None = None,
) -> Lesson:
    """Its folds are periods of `time_column`, or keep the groups of `split_by` whole."""
    from ...models.auto.learners import Lesson

    order = np.arange(len(shuffled))
    if name := request.time_column or request.split_by:
        order = ranks_of(table[find_column(name, table.columns)], shuffled.positions, name)
    if request.split_by:
        order = np.random.default_rng([request.seed, 6]).permutation(order.max() + 1)[order]
    return Lesson(features, shuffled.rows, shuffled.targets, order, class_count, request.seed)
