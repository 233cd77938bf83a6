"""The model that `auto` makes: several that answer as one."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from ..arrays import Floats
from ..parts import Vector
from ..stats.warp import Warp
from ..tables.schema import Rows
from .links import LINKS
from .model import FittedModel
from .several import Several
from .soundness import require, require_finite, require_same_length
from .tried import Choice

# One model that is sure and wrong must not rule a label out.
_LEAST_PROBABILITY = 0.003


class Blend(Several):
    """A weighted sum of numbers; or for classes, of the logarithms of probabilities."""

    kind: Literal["blend"] = "blend"
    models: Annotated[tuple[FittedModel, ...], Field(min_length=1)]
    weights: Vector
    intercept: float = 0
    warp: Warp | None = None
    """The scale that its predictions are on."""
    within: tuple[float, float] | None = None
    """Where they are kept. A straight line through logarithms would otherwise run off for an outlying row."""
    choices: tuple[Choice, ...] = ()

    @model_validator(mode="after")
    def _check(self) -> Self:
        require_same_length(self.models, self.weights)
        require_finite(self.weights, np.array(self.intercept))
        require(self.within is None or self.within[0] <= self.within[1], "a range ends before it starts")
        return self

    @property
    def compiled(self) -> bool:
        return self.why_not_compiled is None

    def predict(self, rows: Rows) -> Floats:
        total = blended([model.predict(rows) for model in self.models], self.weights, self.intercept)
        return np.minimum(np.maximum(total, self.within[0]), self.within[1]) if self.within else total


def blended(answers: list[Floats], weights: Floats, intercept: float = 0) -> Floats:
    """From each model's [rows, outputs]."""
    for_classes = answers[0].shape[1] > 1
    total = np.full(answers[0].shape, intercept, np.float64)
    for answer, weight in zip(answers, weights.tolist(), strict=True):
        total += weight * (evidence(answer) if for_classes else answer)
    return LINKS["softmax"](total) if for_classes else total


def evidence(probabilities: Floats) -> Floats:
    """Their logarithms. A kernel model's may be below 0."""
    return np.asarray(np.log(np.maximum(probabilities, 0) + _LEAST_PROBABILITY))
