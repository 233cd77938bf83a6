"""From a head's margins, [rows, margins], to predictions or probabilities."""

import math
from collections.abc import Callable
from typing import Literal

import numpy as np

from ..arrays import Floats
from ..kernels import kernel

Link = Literal["identity", "exponential", "sigmoid", "softmax"]


@kernel
def _exponential(margins: Floats) -> Floats:
    result = np.empty_like(margins)
    for row, column in np.ndindex(margins.shape):
        result[row, column] = math.exp(margins[row, column])
    return result


@kernel
def _sigmoid(margins: Floats) -> Floats:
    """Two classes' probabilities, from the log odds of the second."""
    result = np.empty((len(margins), 2))
    for row in range(len(margins)):
        result[row, 1] = 1 / (1 + math.exp(-margins[row, 0]))
        result[row, 0] = 1 - result[row, 1]
    return result


@kernel
def _softmax(margins: Floats) -> Floats:
    result = np.empty_like(margins)
    for row in range(len(margins)):
        largest, total = -np.inf, 0.0
        for margin in margins[row]:
            largest = max(largest, margin)
        for column in range(margins.shape[1]):
            result[row, column] = math.exp(margins[row, column] - largest)
            total += result[row, column]
        for column in range(margins.shape[1]):
            result[row, column] /= total
    return result


LINKS: dict[Link, Callable[[Floats], Floats]] = {
    "identity": lambda margins: margins,
    "exponential": _exponential,
    "sigmoid": _sigmoid,
    "softmax": _softmax,
}
