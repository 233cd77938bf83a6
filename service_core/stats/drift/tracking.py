"""Quantile tracking (Angelopoulos, Candès and Tibshirani, 2023), for feedback that comes late and in batches.

A miss raises a threshold and a hit lowers it, in the ratio that balances at the rate asked for. Three things
stand in for a step size that a user would tune:

- The step is twice the scores' recent mean distance from the threshold, so it has their scale.
- Rows that were served before the threshold could react share one step, so a backlog does not overshoot.
- Misses beyond the rate are a debt, which lowers the rate aimed at. Once it is 100 × rate × √rows, no
  threshold falls and each miss raises one. So with bounded scores and delays the debt is O(√rows), in any
  sequence, and the share of misses is at most the rate in the long run.
"""

from typing import Annotated, Self

import numpy as np

from ...arrays import Floats, Integers
from ...parts import Indices, Part, Stored

Cube = Annotated[Floats, Stored(np.float64, 3)]
"""[strata, kinds of score, confidences], with the confidences ascending."""

_STEP = 2
_FEWEST_ROWS_TO_A_STEP = 48
_MEMORY_ROWS = 200
_PATIENCE = 100
# One wild score must not set the step.
_FARTHEST = 10
_LEAST_DISTANCE = 1e-9


class Position(Part):
    thresholds: Cube
    rows: Indices
    """How many scores each stratum has had."""


class Tracker(Part):
    position: Position
    distances: Cube
    least_distances: Cube
    misses: Cube

    @classmethod
    def start(cls, thresholds: Floats, scores: Floats, strata: Integers) -> Self:
        """From calibration `scores`, [rows, kinds]. A stratum takes its scale from all if it shows none."""
        gaps, count = np.abs(scores[..., np.newaxis] - thresholds[strata]), len(thresholds)
        overall = np.where(gaps.any(axis=0), gaps.mean(axis=0), 1)
        own = _sums(gaps, strata, count) / _cubed(np.bincount(strata, minlength=count).clip(1))
        distances = np.where(own > 0, own, overall)
        return cls(
            position=Position(thresholds=thresholds, rows=np.zeros(count, np.int64)),
            distances=distances,
            least_distances=_LEAST_DISTANCE * distances,
            misses=np.zeros_like(thresholds),
        )

    def after(self, gaps: Floats, strata: Integers, since: Integers, rates: Floats, floors: Floats) -> Self:
        """`gaps` are [rows, kinds, confidences]: each score less the threshold that its row was served.

        `since` is how many scores the row's stratum had had by then. `rates` of misses are
        [kinds, confidences], and no threshold falls under its kind's floor.
        """
        count, missed = len(self.misses), gaps > 0
        new = np.bincount(strata, minlength=count)
        rows, misses = self.position.rows + new, self.misses + _sums(missed, strata, count)

        tamed = np.minimum(np.abs(gaps), _FARTHEST * self.distances[strata])
        kept = _cubed((1 - 1 / _MEMORY_ROWS) ** new)
        distances = kept * self.distances + (1 - kept) * _sums(tamed, strata, count) / _cubed(new.clip(1))
        distances = np.maximum(distances, self.least_distances)

        debts = misses - rates * _cubed(rows)
        aims = rates - (debts / (_PATIENCE * _cubed(rows.clip(1) ** 0.5))).clip(0, rates)
        shares = _cubed(1 / np.maximum(rows[strata] - since, _FEWEST_ROWS_TO_A_STEP))
        moves = _STEP * distances * _sums(shares * (missed - aims[strata]), strata, count)
        thresholds = np.maximum(self.position.thresholds + moves, floors[:, np.newaxis])
        # More confidence never gives a narrower answer.
        position = Position(thresholds=np.maximum.accumulate(thresholds, axis=2), rows=rows)
        return type(self)(
            position=position, distances=distances, least_distances=self.least_distances, misses=misses
        )


def _sums(values: np.ndarray, strata: Integers, count: int) -> Floats:
    columns = values.reshape(len(values), -1).T
    sums = [np.bincount(strata, column, count) for column in columns]
    return np.stack(sums, axis=1, dtype=float).reshape(count, *values.shape[1:])


def _cubed(values: np.ndarray) -> np.ndarray:
    return values[:, np.newaxis, np.newaxis]
