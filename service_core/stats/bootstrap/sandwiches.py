"""Variances that do not trust the model: HC0, its sum over clusters, and Newey and West's for series."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...arrays import Floats, Integers
from ...kernels import kernel
from .regressions import Fits, Regression
from .resampling import Resampler


@dataclass(frozen=True)
class Sandwich:
    regression: Regression
    resampler: Resampler

    @property
    def by_rows(self) -> bool:
        return self.resampler.unit_count == len(self.resampler.units) and self.resampler.block == 1

    def variances(self, fits: Fits, weights: Floats) -> Floats:
        """[fits, estimates], of the linear predictors."""
        model, basis = self.regression, self.regression.basis
        if model.penalty:
            return np.full((len(weights), len(basis.contrasts)), np.nan)
        misses = model.response.mean(fits.coordinates @ basis.values.T)
        misses -= model.targets
        if self.by_rows:
            misses *= misses
            fillings = basis.grams(np.multiply(misses, weights, out=misses))
        else:
            fillings = np.array([self._filling(*each) for each in zip(misses, weights, strict=True)])
        breads = basis.contrasts @ fits.inverses
        return np.asarray(np.maximum(np.vecdot(breads @ fillings, breads), 0))

    def _filling(self, misses: Floats, weights: Floats) -> Floats:
        """Squared sums over every window of a block's length give Bartlett's kernel."""
        counts, block = weights[self._a_row_of_each], self.resampler.block
        # Counts do not say where blocks began, so a window counts as often as its middle was drawn.
        counts = np.pad(counts, ((block - 1) // 2, block // 2), mode="edge") / block
        scores = _window_scores(self.regression.basis.values, misses, self.resampler.units, block, counts)
        return scores.T @ scores

    @cached_property
    def _a_row_of_each(self) -> Integers:
        return np.unique(self.resampler.units, return_index=True)[1]


def warm_sandwiches() -> None:
    _window_scores(np.ones((2, 2)), np.ones(2), np.arange(2), 1, np.ones(2))


@kernel
def _window_scores(values: Floats, misses: Floats, units: Integers, block: int, counts: Floats) -> Floats:
    """[windows, columns]: the scores of each `block` neighbouring units, times the root of its count."""
    width = values.shape[1]
    scores = np.zeros((len(counts), width))
    for row, unit in enumerate(units):
        for column in range(width):
            scores[unit, column] += misses[row] * values[row, column]
    for window in range(1, len(counts) if block > 1 else 0):
        for column in range(width):
            scores[window, column] += scores[window - 1, column]
    for window in range(len(counts) - 1, -1, -1):
        root, has_earlier = np.sqrt(counts[window]), window >= block > 1
        for column in range(width):
            earlier = scores[window - block, column] if has_earlier else 0.0
            scores[window, column] = (scores[window, column] - earlier) * root
    return scores
