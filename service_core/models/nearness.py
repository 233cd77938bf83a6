"""The head of a kernel model."""

import math
from typing import Literal, Self

import numpy as np
from pydantic import model_validator

from ..arrays import Floats
from ..kernels import kernel
from ..parts import Matrix, Part, Vector
from .soundness import require, require_finite, require_same_length

_MICROSECONDS_PER_CELL = 0.0003
_MICROSECONDS_PER_CENTRE = 0.01


class Nearness(Part):
    """Each margin is an intercept plus a weighted sum of (1 + d) exp(-d), at distances d from centres."""

    kind: Literal["nearness"] = "nearness"
    centres: Matrix
    """[inputs, centres]"""
    weights: Matrix
    """[centres, outputs]"""
    intercepts: Vector

    @model_validator(mode="after")
    def _check(self) -> Self:
        require_same_length(self.centres.T, self.weights)
        require(self.weights.shape[1] == self.outputs, "each output needs its weights")
        require_finite(self.centres, self.weights, self.intercepts)
        return self

    @property
    def inputs(self) -> int:
        return len(self.centres)

    @property
    def outputs(self) -> int:
        return len(self.intercepts)

    @property
    def row_cost(self) -> float:
        cells = self.centres.size + self.weights.size
        return cells * _MICROSECONDS_PER_CELL + len(self.weights) * _MICROSECONDS_PER_CENTRE

    def apply(self, values: Floats) -> Floats:
        return _weigh_centres(values, self.centres, self.weights, self.intercepts)


@kernel
def _weigh_centres(values: Floats, centres: Floats, weights: Floats, intercepts: Floats) -> Floats:
    margins, squares = np.empty((len(values), len(intercepts))), np.empty(len(weights))
    for row in range(len(values)):
        squares[:] = 0
        for column in range(len(centres)):
            value, places = values[row, column], centres[column]
            for centre in range(len(squares)):
                squares[centre] += (value - places[centre]) ** 2
        sums = margins[row]
        for output in range(len(sums)):
            sums[output] = intercepts[output]
        for centre in range(len(squares)):
            distance = math.sqrt(squares[centre])
            nearness = (1 + distance) * math.exp(-distance)
            for output in range(len(sums)):
                sums[output] += nearness * weights[centre, output]
    return margins
