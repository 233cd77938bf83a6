"""The things that a search can fit, and the rows that it fits them to."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol

import numpy as np

from ...arrays import Floats, Integers
from ...errors import Invalid
from ...stats.kernel_ridge import KernelRidge
from ...tables.schema import Feature, Rows
from .. import encoding
from ..encoding import Design, Targets
from ..fitting import constant_model, fit_briefly, fit_model, quietly
from ..model import CompiledModel, FittedModel
from ..nearness import Nearness
from ..out_of_fold import out_of_fold
from ..recipes import Recipe, Task
from ..steps import Bend
from ..widths import MOST_ONE_HOT_LEVELS

MOST_ENCODED_COLUMNS, MOST_KERNEL_COLUMNS = 2_000, 400
"""About how many columns a `Smoother` gives to categories, and how many of all it keeps."""

_CORNERS = 17
_MOST_WAVES = 3


@dataclass(frozen=True)
class Lesson:
    """Training rows, in random order."""

    features: tuple[Feature, ...]
    rows: Rows
    targets: Targets
    order: Integers
    """Rows that must share a fold share a number. A fold is a range of these numbers."""
    class_count: int | None
    seed: int

    def __len__(self) -> int:
        return len(self.targets)

    @property
    def numbers(self) -> Floats:
        """The targets; for classes, their codes."""
        return np.asarray(self.targets, np.float64)

    def take(self, places: Integers | slice) -> Lesson:
        return replace(
            self, rows=self.rows.take(places), targets=self.targets[places], order=self.order[places]
        )

    def held_out(self, learner: Learner, k: int) -> Floats:
        """[rows, outputs], each by a model that has not seen it."""
        units = np.unique_inverse(self.order).inverse_indices
        folds = units * k // (units.max() + 1)
        return out_of_fold(
            self.rows, folds, self.class_count or 1, lambda others: learner.briefly(self.take(others))
        )

    def answers(self, learners: Mapping[str, Learner], k: int) -> dict[str, Floats]:
        """`held_out`, of those learners that can take these rows."""
        answers = {}
        for name, learner in learners.items():
            with suppress(Invalid):
                if np.isfinite(found := self.held_out(learner, k)).all():
                    answers[name] = found
        return answers


class Learner(Protocol):
    def model(self, lesson: Lesson) -> FittedModel: ...

    def briefly(self, lesson: Lesson) -> Callable[[Rows], Floats]:
        """The model's `predict`, perhaps without the cost of compiling it."""


@dataclass(frozen=True)
class FromCatalog:
    recipe: Recipe
    most_rows: int | None = None

    def model(self, lesson: Lesson) -> FittedModel:
        some = lesson.take(slice(self.most_rows))
        return fit_model(
            self.recipe, some.features, some.rows, some.targets, class_count=some.class_count, seed=some.seed
        )

    def briefly(self, lesson: Lesson) -> Callable[[Rows], Floats]:
        some = lesson.take(slice(self.most_rows))
        return fit_briefly(
            self.recipe, some.features, some.rows, some.targets, class_count=some.class_count, seed=some.seed
        )[0]


@dataclass(frozen=True)
class Smoother:
    """Kernel ridge regression. For classes, of each one's indicator."""

    centres: int
    most_rows: int | None = None

    def model(self, lesson: Lesson) -> FittedModel:
        lesson = lesson.take(slice(self.most_rows))
        count, targets = lesson.class_count, lesson.targets
        with quietly():
            design = _evenly_spread(lesson)
            if not design.values.any() or targets.min() == targets.max():
                return constant_model(len(lesson.features), targets, count)
            outputs = targets[:, np.newaxis] == np.arange(count) if count else targets[:, np.newaxis]
            fit = KernelRidge.of(design.values, outputs.astype(np.float64), self.centres)
        *steps, bend = design.steps
        assert isinstance(bend, Bend)
        return CompiledModel(
            inputs=len(lesson.features),
            steps=(*steps, Bend(corners=bend.corners, heights=(bend.heights.T * fit.stretches).T)),
            head=Nearness(centres=fit.centres.T, weights=fit.weights, intercepts=fit.intercepts),
            link="identity",
            outputs=count or 1,
            learned=np.arange(count or 1),
        )

    def briefly(self, lesson: Lesson) -> Callable[[Rows], Floats]:
        return self.model(lesson).predict


def _evenly_spread(lesson: Lesson) -> Design:
    """Centred columns. A number is put halfway between its rank and its own value, which tames outliers."""
    design = Design.of(lesson.features, lesson.rows)
    levels = max(min(MOST_ONE_HOT_LEVELS, MOST_ENCODED_COLUMNS // design.width), 2)
    design = encoding.recode_levels(design, lesson.features, most=levels)
    design = encoding.one_hot_and_impute(encoding.add_calendar(design, lesson.features, _MOST_WAVES))
    task: Task = "classification" if lesson.class_count else "regression"
    design = encoding.keep_best(design, MOST_KERNEL_COLUMNS, lesson.targets, task)
    corners, heights = np.empty((2, design.width, _CORNERS))
    for at, column in enumerate(np.sort(design.values.T)):
        corners[at] = heights[at] = column[np.linspace(0, len(column) - 1, _CORNERS).astype(int)]
        if design.is_number[at] and column[0] < column[-1]:
            place = partial(np.searchsorted, column, corners[at])
            ranks = (place("left") + place("right")) / 2 / len(column) - 0.5
            heights[at] = (ranks * 12**0.5 + np.clip((corners[at] - column.mean()) / column.std(), -4, 4)) / 2
    if not np.isfinite(heights).all():
        raise Invalid("values_too_large", "a feature is too large to have a mean; rescale it")
    means = Bend(corners=corners, heights=heights).apply(design.values).mean(axis=0)
    centred = np.where(corners[:, :1] < corners[:, -1:], heights - means[:, np.newaxis], 0)
    return design.then(Bend(corners=corners, heights=centred), is_number=design.is_number)
