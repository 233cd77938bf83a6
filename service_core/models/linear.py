"""The head of a linear model."""

from typing import Literal, Self

import numpy as np
from pydantic import model_validator

from ..arrays import Floats
from ..kernels import kernel
from ..parts import Matrix, Part, Vector
from .soundness import require_same_length

_MICROSECONDS_PER_WEIGHT = 0.001


class Linear(Part):
    """Each margin is an intercept plus a weighted sum of the columns."""

    kind: Literal["linear"] = "linear"
    weights: Matrix
    """[outputs, inputs]"""
    intercepts: Vector

    @model_validator(mode="after")
    def _check(self) -> Self:
        require_same_length(self.weights, self.intercepts)
        return self

    @property
    def inputs(self) -> int:
        return int(self.weights.shape[1])

    @property
    def outputs(self) -> int:
        return len(self.weights)

    @property
    def row_cost(self) -> float:
        return self.weights.size * _MICROSECONDS_PER_WEIGHT

    def apply(self, values: Floats) -> Floats:
        return _weigh(values, self.weights, self.intercepts)


@kernel
def _weigh(values: Floats, weights: Floats, intercepts: Floats) -> Floats:
    # BLAS would add in an order that depends on the size of the batch.
    margins = np.empty((len(values), len(weights)))
    for row, output in np.ndindex(margins.shape):
        total = 0.0
        for column in range(weights.shape[1]):
            total += values[row, column] * weights[output, column]
        margins[row, output] = total + intercepts[output]
    return margins
