"""The head of a linear model."""

from typing import Literal, Self

import numpy as np
from pydantic import model_validator

from ..arrays import Floats
from ..kernels import kernel
from ..parts import Matrix, Part, Vector
from .soundness import require_same_length

_MICROSECONDS_PER_WEIGHT = 0.001
_BLOCK_ROWS = 64
_FEWEST_OUTPUTS_TO_BLOCK = 8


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
    blocked = len(values) // _BLOCK_ROWS * _BLOCK_ROWS if len(weights) >= _FEWEST_OUTPUTS_TO_BLOCK else 0
    for start in range(0, blocked, _BLOCK_ROWS):
        _weigh_together(values[start : start + _BLOCK_ROWS], weights, intercepts, margins[start:])
    for row in range(blocked, len(values)):
        for output in range(len(weights)):
            total = 0.0
            for column in range(weights.shape[1]):
                total += values[row, column] * weights[output, column]
            margins[row, output] = total + intercepts[output]
    return margins


@kernel
def _weigh_together(values: Floats, weights: Floats, intercepts: Floats, margins: Floats) -> None:
    """The same sums in the same order, but side by side, so that no addition waits for the last."""
    columns, totals = values.T.copy(), np.empty(len(values))
    for output in range(len(weights)):
        for row in range(len(totals)):
            totals[row] = 0
        for column in range(len(columns)):
            weight = weights[output, column]
            for row in range(len(totals)):
                totals[row] += columns[column, row] * weight
        for row in range(len(totals)):
            margins[row, output] = totals[row] + intercepts[output]
