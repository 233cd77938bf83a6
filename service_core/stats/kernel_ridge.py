"""Kernel ridge regression on some of the rows as centres, which learns how much each column matters.

The kernel is Matérn's of order 3/2: (1 + d) exp(-d) at a distance d. Columns are stretched by how steep the
fit is along them, as in a recursive feature machine with a diagonal metric.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ..arrays import Floats

# The distance from a typical row to the middle of all.
_REACH = 1.13
_PENALTIES = np.logspace(-5, 3, 17)
_SKETCHES, _SKETCH_ROWS, _SKETCH_CENTRES = 2, 3_000, 300
# A full step, 0.5, soon leaves only the strongest columns.
_STEP = 0.28


@dataclass(frozen=True)
class KernelRidge:
    stretches: Floats
    centres: Floats
    """[centres, columns], stretched."""
    weights: Floats
    """[centres, outputs]"""
    intercepts: Floats

    @classmethod
    def of(cls, values: Floats, targets: Floats, centres: int) -> Self:
        """`values` are centred, of about one size, and in random order. `targets` are [rows, outputs]."""
        stretches, some = np.ones(values.shape[1]), slice(_SKETCH_ROWS)
        # Squares of the targets themselves might overflow.
        unit = np.abs(targets).max() or 1
        targets = targets / unit
        for _ in range(_SKETCHES):
            sketch = cls._solved(values[some], targets[some], stretches, min(centres, _SKETCH_CENTRES))
            if (steepness := sketch._steepness(values[some])).any():
                stretches = (steepness / steepness.max()) ** _STEP
        fit = cls._solved(values, targets, stretches, centres)
        return replace(fit, weights=fit.weights * unit, intercepts=fit.intercepts * unit)

    @classmethod
    def _solved(cls, values: Floats, targets: Floats, stretches: Floats, count: int) -> Self:
        """With the penalty whose leave-one-out error is least."""
        stretches = stretches * _REACH / (np.linalg.norm(values.std(axis=0) * stretches) or 1)
        points = values * stretches
        centres = points[np.sort(np.unique(points[: 4 * count], axis=0, return_index=True)[1])[:count]]
        spectrum, directions = np.linalg.eigh(_nearness(_distances(centres, centres)))
        real = spectrum > spectrum[-1] * 1e-11
        whitening = directions[:, real] / np.sqrt(spectrum[real])
        basis = _nearness(_distances(points, centres)) @ whitening
        strengths, turn = np.linalg.eigh(basis.T @ basis)
        basis, intercepts = basis @ turn, targets.mean(axis=0)
        coordinates = basis.T @ (targets - intercepts)
        shrinkages = 1 / (strengths + _PENALTIES[:, np.newaxis])
        slacks = 1 - 1 / len(points) - shrinkages @ (basis * basis).T
        errors = [
            np.square((targets - intercepts - basis @ (coordinates.T * each).T).T / slack).mean()
            for each, slack in zip(shrinkages, np.maximum(slacks, 1e-9), strict=True)
        ]
        weights = whitening @ (turn @ (coordinates.T * shrinkages[np.argmin(errors)]).T)
        return cls(stretches, centres, weights, intercepts)

    def _steepness(self, values: Floats) -> Floats:
        """For each column, the fit's mean squared slope along it."""
        points, total = values * self.stretches, np.zeros(values.shape[1])
        pulls = np.exp(-_distances(points, self.centres))
        # The strongest few mixtures of many outputs stand for them all.
        mixtures = np.linalg.svd(pulls @ self.weights, full_matrices=False).Vh[:8]
        for weights in mixtures @ self.weights.T:
            slopes = (pulls @ weights)[:, np.newaxis] * points - pulls @ (self.centres.T * weights).T
            total += np.square(slopes * self.stretches).mean(axis=0)
        return total


def _distances(points: Floats, centres: Floats) -> Floats:
    squares: Floats = points @ (-2 * centres.T)
    squares += (points * points).sum(axis=1, keepdims=True)
    squares += (centres * centres).sum(axis=1)
    return np.sqrt(np.maximum(squares, 0, out=squares), out=squares)


def _nearness(distances: Floats) -> Floats:
    return np.exp(-distances) * (1 + distances)
