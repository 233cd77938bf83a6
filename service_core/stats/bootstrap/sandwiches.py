"""Variances that do not trust the model: HC0, its sum over clusters, and Newey and West's for series."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ...arrays import Floats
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
        members, block = self._members, self.resampler.block
        members.data = misses[members.indices]
        scores, counts = members @ self.regression.basis.values, weights[members.indices[members.indptr[:-1]]]
        if block > 1:
            totals = np.pad(scores, ((block, block - 1), (0, 0))).cumsum(axis=0)
            scores = totals[block:] - totals[:-block]
            # Counts do not say where blocks began, so a window counts as often as its middle was drawn.
            counts = np.pad(counts, ((block - 1) // 2, block // 2), mode="edge") / block
        return np.asarray((scores.T * counts) @ scores)

    @cached_property
    def _members(self) -> Any:
        """[units, rows], sparse."""
        from scipy.sparse import csr_array

        units = self.resampler.units
        return csr_array((np.ones(len(units)), (units, np.arange(len(units)))))
