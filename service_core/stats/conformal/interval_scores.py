"""How far a number is from what a model said. Every score is a distance from a band, in some unit."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from ...arrays import Booleans, Floats
from .score_names import IntervalScoreName


class Band(NamedTuple):
    low: Floats
    high: Floats
    scale: Floats | float = 1.0
    scale_below: Floats | None = None
    """For what lies under the band, if that has a unit of its own."""

    def unit(self, over: Booleans) -> Floats | float:
        return self.scale if self.scale_below is None else np.where(over, self.scale, self.scale_below)


@dataclass(frozen=True)
class IntervalScore:
    outputs: int
    """How many numbers the model gives for a row. The first is its prediction."""
    band: Callable[[Floats], Band]
    """From those numbers, along the last axis."""
    tails: Literal[1, 2] = 1
    """2 if each end has a threshold of its own, and misses half as often."""


def _point(outputs: Floats) -> Band:
    return Band(outputs[..., 0], outputs[..., 0])


def _scaled(outputs: Floats) -> Band:
    return Band(outputs[..., 0], outputs[..., 0], outputs[..., 1])


def _scaled_by_side(outputs: Floats) -> Band:
    return Band(outputs[..., 0], outputs[..., 0], outputs[..., 2], outputs[..., 1])


def _quantiles(outputs: Floats) -> Band:
    """Conformalized quantile regression (Romano, Patterson and Candès, 2019). The two models may cross."""
    return Band(np.minimum(outputs[..., 1], outputs[..., 2]), np.maximum(outputs[..., 1], outputs[..., 2]))


INTERVAL_SCORES: dict[IntervalScoreName, IntervalScore] = {
    "absolute": IntervalScore(1, _point),
    "signed": IntervalScore(1, _point, tails=2),
    "normalized": IntervalScore(2, _scaled),
    "quantile": IntervalScore(3, _quantiles),
    "auto": IntervalScore(3, _scaled_by_side),
}


def missed_by(lower: Floats, upper: Floats, targets: Floats) -> Floats:
    """How far each target lies outside its interval; 0 inside."""
    return np.asarray(np.maximum(np.maximum(lower - targets, targets - upper), 0))
