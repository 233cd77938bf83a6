"""From a head's margins, [rows, margins], to predictions or probabilities."""

import math
from collections.abc import Callable
from typing import Literal

import numpy as np

from ..arrays import Floats
from ..kernels import kernel

Link = Literal[
    "identity", "exponential", "signed_square", "logistic", "sigmoid", "softmax", "one_against_all"
]


@kernel
def _exponential(margins: Floats) -> Floats:
    result = np.empty_like(margins)
    for row, column in np.ndindex(margins.shape):
        result[row, column] = math.exp(margins[row, column])
    return result


@kernel
def _logistic(margins: Floats) -> Floats:
    result = np.empty_like(margins)
    for row, column in np.ndindex(margins.shape):
        result[row, column] = 1 / (1 + math.exp(-margins[row, column]))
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


@kernel
def _one_against_all(margins: Floats) -> Floats:
    """Each class's own probability, as a share of them all."""
    result = _logistic(margins)
    for row in range(len(result)):
        total = 0.0
        for probability in result[row]:
            total += probability
        for column in range(result.shape[1]):
            result[row, column] /= total
    return result


LINKS: dict[Link, Callable[[Floats], Floats]] = {
    "identity": lambda margins: margins,
    "exponential": _exponential,
    "signed_square": lambda margins: margins * np.abs(margins),
    "logistic": _logistic,
    "sigmoid": _sigmoid,
    "softmax": _softmax,
    "one_against_all": _one_against_all,
}
