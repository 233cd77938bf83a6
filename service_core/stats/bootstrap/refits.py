"""A model's coefficients, and its means at new rows, as things to bootstrap."""

from dataclasses import astuple, dataclass
from functools import cached_property

import numpy as np

from ...arrays import Floats
from .bases import pieces
from .estimands import Replicates, stacked
from .jackknife import Deletions, Jackknife
from .regressions import LEAST_SLACK, Fits, Regression, is_across
from .resampling import Resampler
from .responses import GAUSSIAN
from .sandwiches import Sandwich
from .tall_squares import TallSquares


@dataclass(frozen=True)
class Refits:
    """Its columns are the coefficients, the means at the new rows and, if linear, a new target at each."""

    regression: Regression
    coefficients: int
    resampler: Resampler
    of_residuals: bool
    """Whether the rows stay, and only the residuals are drawn."""

    @cached_property
    def sandwich(self) -> Sandwich:
        return Sandwich(self.regression, self.resampler)

    def whole(self) -> Replicates:
        model, ones = self.regression, np.ones((1, len(self.regression.targets)))
        if self.of_residuals:
            return self._replicates(model.whole, model_variances(model, model.whole, model.targets))
        return self._replicates(model.whole, self.sandwich.variances(model.whole, ones))

    def replicates(self, numbers: range) -> Replicates:
        cells = self._cells
        if self._is_tall and not (self.of_residuals or self._wants_targets):
            # It keeps far less for each row than a refit does, and a batch shares the columns' products.
            cells = max(len(self.regression.targets) // 16, self.regression.basis.contrasts.size)
        return stacked(self._draw(numbers[piece]) for piece in pieces(len(numbers), cells))

    def jackknife(self) -> Jackknife:
        model, deletions = self.regression, Deletions.of(self.resampler)
        if deletions.are_plain_rows and model.response is GAUSSIAN and not model.penalty:
            return _least_squares_jackknife(model, deletions)
        return Jackknife.by_weights(self._values, self.resampler)

    def _values(self, weights: Floats) -> Floats:
        refits = (self.regression.refit(weights[piece]) for piece in pieces(len(weights), self._cells))
        return np.vstack([self._replicates(fits, np.zeros(1)).values for fits in refits])

    @property
    def _cells(self) -> int:
        basis = self.regression.basis
        return max(len(basis.values), basis.contrasts.size)

    @property
    def _wants_targets(self) -> bool:
        model = self.regression
        return model.response is GAUSSIAN and len(model.basis.contrasts) > self.coefficients

    @property
    def _is_tall(self) -> bool:
        return self._tall.applies and self.sandwich.by_rows

    def _draw(self, numbers: range) -> Replicates:
        if not self._wants_targets:
            return self._draw_residuals(numbers)[0] if self.of_residuals else self._draw_rows(numbers)
        refitted, noise = self._draw_residuals(numbers)
        means = self.regression.predictors(self.regression.whole)[:, self.coefficients :]
        new_targets = means - (refitted.values[:, self.coefficients :] - means - noise)
        drawn = refitted if self.of_residuals else self._draw_rows(numbers)
        return Replicates(np.hstack([drawn.values, new_targets]), drawn.variances)

    def _draw_rows(self, numbers: range) -> Replicates:
        if not self._is_tall:
            return self._refit(self.resampler.weights(numbers))
        tallies = self.resampler.tallies(numbers)
        if not self.resampler.units_are_rows:
            tallies = tallies.take(self.resampler.units, axis=1)
        drawn, doubtful = self._tall.replicates(tallies)
        for piece in pieces(int(doubtful.sum()), self._cells):
            again = np.flatnonzero(doubtful)[piece]
            drawn.values[again], drawn.variances[again] = self._refit(tallies[again].astype(float))
        return drawn

    def _refit(self, weights: Floats) -> Replicates:
        fits = self.regression.refit(weights)
        return self._replicates(fits, self.sandwich.variances(fits, weights))

    @cached_property
    def _tall(self) -> TallSquares:
        return TallSquares(self.regression)

    def _draw_residuals(self, numbers: range) -> tuple[Replicates, Floats]:
        """Fits to the fitted values plus drawn residuals; and [replicates, 1] more, for a new target."""
        model, rows = self.regression, len(self.regression.targets)
        noise = self._noise[Resampler.of_rows(len(self._noise), self.resampler.seed).picks(numbers, rows + 1)]
        targets = model.means + noise[:, :-1]
        fits = model.refit(np.ones((1, rows)), targets)
        return self._replicates(fits, model_variances(model, fits, targets)), noise[:, -1:]

    @cached_property
    def _noise(self) -> Floats:
        """Residuals, widened by what the fit took from each. A row that fits itself shows no noise."""
        slack = 1 - self.regression.leverages
        if not (telling := slack > LEAST_SLACK).any():
            return np.full(1, np.nan)
        widened = self.regression.residuals[telling] / np.sqrt(slack[telling])
        return np.asarray(widened - widened.mean())

    def _replicates(self, fits: Fits, variances: Floats) -> Replicates:
        """From the linear predictors' variances."""
        response, values = self.regression.response, self.regression.predictors(fits)
        means, variances = response.mean(values[:, self.coefficients :]), variances + np.zeros_like(values)
        values[:, self.coefficients :] = means
        variances[:, self.coefficients :] *= response.variance(means) ** 2
        return Replicates(values, variances)


def model_variances(model: Regression, fits: Fits, targets: Floats) -> Floats:
    """[fits, estimates], of the linear predictors, if the model is right and each row counts once."""
    basis = model.basis
    variances: Floats = np.vecdot(basis.contrasts @ fits.inverses, basis.contrasts)
    if model.response is not GAUSSIAN:
        return variances
    misses, freedom = targets - fits.coordinates @ basis.values.T, len(basis.values) - basis.rank
    return np.asarray(variances * np.vecdot(misses, misses)[:, np.newaxis] / (freedom or np.nan))


def _least_squares_jackknife(model: Regression, deletions: Deletions) -> Jackknife:
    """Without a row, the coordinates move along it by its residual over 1 less its leverage."""
    slack, parts = 1 - model.leverages, []
    alone = slack <= LEAST_SLACK
    moves = -model.residuals / np.where(alone, np.inf, slack)
    for piece in pieces(len(model.basis.contrasts), len(slack)):
        contrasts = model.basis.contrasts[piece]
        along = model.basis.values @ contrasts.T
        along[:, ~is_across(along[alone], contrasts).all(axis=0)] = np.nan
        parts.append(astuple(Jackknife.of(along * moves[:, np.newaxis], deletions)))
    return Jackknife(*np.hstack(parts))
