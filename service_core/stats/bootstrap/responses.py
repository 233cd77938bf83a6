"""How a model's mean follows from its linear predictor, under the canonical link."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ...arrays import Floats

# A row that was not drawn may be predicted wildly. Its square must stay finite, to be weighted by 0.
_LARGEST_EXPONENT = 300


@dataclass(frozen=True)
class Response:
    link: Callable[[Floats], Floats]
    mean: Callable[[Floats], Floats]
    variance: Callable[[Floats], Floats]
    """Of a target with this mean, up to a factor. It is also the mean's slope."""
    cumulant: Callable[[Floats], Floats]
    """Less the target times the predictor, it is the loss."""


def _exp(predictors: Floats) -> Floats:
    capped = np.minimum(predictors, _LARGEST_EXPONENT)
    return np.exp(capped, out=capped)


GAUSSIAN = Response(lambda mean: mean, lambda linear: linear, np.ones_like, lambda linear: linear**2 / 2)
POISSON = Response(np.log, _exp, lambda mean: mean, _exp)
BINOMIAL = Response(
    lambda mean: np.log(mean / (1 - mean)),
    lambda linear: 1 / (1 + _exp(-linear)),
    lambda mean: mean * (1 - mean),
    lambda linear: np.maximum(linear, 0) + np.log1p(np.exp(-np.abs(linear))),
)
