"""Fitting a generalised linear model to many weightings of its rows at once, by Newton's method."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...arrays import Booleans, Floats
from .bases import Basis
from .penalties import Penalty
from .responses import GAUSSIAN, Response

_MOST_STEPS = 100
_MOST_HALVINGS = 60
# The error that a step leaves in the predictors is about its square.
_SETTLED = 1e-5
# Shares of the greatest curvature. A direction is flat if no drawn row lies along it, or if the rows along
# it are predicted ever better as the fit runs off. Beside a flat one, a faint one cannot be trusted either.
_FLAT, _FAINT, _DOUBTFUL = 1e-12, 1e-9, 1e-6
_LEAST_COSINE = 1e-6
LEAST_SLACK = 1e-9


class Fits(NamedTuple):
    coordinates: Floats
    """[fits, rank]"""
    inverses: Floats
    """[fits, rank, rank]: of the loss's curvature, in the directions that have any. NaN under a penalty."""
    determined: Booleans
    """[fits, estimates]"""


@dataclass(frozen=True)
class Regression:
    basis: Basis
    targets: Floats
    response: Response
    penalty: Penalty | None = None

    @cached_property
    def whole(self) -> Fits:
        """The fit to the rows as they are."""
        ones, values = np.ones((1, len(self.targets))), self.basis.values
        level = self.response.link(self.targets.mean(keepdims=True))
        start = np.zeros((1, self.basis.rank))
        if (first := values[0, 0]) and np.allclose(values[:, 0], first, rtol=1e-12, atol=0):
            start[0, 0] = level[0] / first
        # A second run takes the curvature at the optimum itself, and mends the first one's rounding.
        return self._from(self._from(start, ones, self.targets).coordinates, ones, self.targets)

    @cached_property
    def means(self) -> Floats:
        return self.response.mean(self.basis.values @ self.whole.coordinates[0])

    @cached_property
    def residuals(self) -> Floats:
        return self.targets - self.means

    @cached_property
    def leverages(self) -> Floats:
        """Of a linear model; under a penalty, with the scales and the coefficients' signs held."""
        values = self.basis.values
        if self.penalty:
            shrinkage = self.penalty.on(self.basis, np.ones((1, len(values))))
            ridge = np.append(np.zeros(int(shrinkage.intercept)), shrinkage.l2 * shrinkage.scales**2)
            free = (self.whole.coordinates[0] != 0) | (not self.penalty.l1)
            values = values[:, free]
            inverse = np.linalg.pinv(values.T @ values + np.diag(ridge[free]), hermitian=True)
            return np.asarray(np.vecdot(values @ inverse, values))
        return np.asarray(np.vecdot(values, values))

    def refit(self, weights: Floats, targets: Floats | None = None) -> Fits:
        """`weights` are [fits, rows]. A linear model may take [1, rows], with [fits, rows] `targets`."""
        return self._from(self.whole.coordinates, weights, self.targets if targets is None else targets)

    def predictors(self, fits: Fits) -> Floats:
        """[fits, estimates]; NaN where undetermined."""
        return np.where(fits.determined, fits.coordinates @ self.basis.contrasts.T, np.nan)

    def _from(self, start: Floats, weights: Floats, targets: Floats) -> Fits:
        with np.errstate(all="ignore"):
            if self.response is not GAUSSIAN:
                return self._iterate(start, weights)
            steps, inverses, determined = self._step(start, start @ self.basis.values.T, weights, targets)
            return Fits(start + steps, inverses, determined)

    def _iterate(self, start: Floats, weights: Floats) -> Fits:
        count, rank, columns = len(weights), self.basis.rank, self.basis.values.T
        estimates = len(self.basis.contrasts)
        fits = Fits(start.repeat(count, 0), np.zeros((count, rank, rank)), np.zeros((count, estimates), bool))
        moving, linear = np.arange(count), start @ columns
        for _ in range(_MOST_STEPS):
            here = fits.coordinates[moving]
            steps, inverses, determined = self._step(here, linear, weights, self.targets)
            moves = steps @ columns
            reach = np.maximum(moves.max(axis=1), -moves.min(axis=1))
            # A step that changes no predictor by more than 1 is sure to lower these losses.
            if (bold := reach > 1).any():
                steps[bold] *= self._lengths(here[bold], steps[bold], weights[bold])
            fits.coordinates[moving] += steps
            done, going = reach <= _SETTLED, reach > _SETTLED
            fits.inverses[moving[done]], fits.determined[moving[done]] = inverses[done], determined[done]
            if not going.any():
                break
            if not going.all():
                moving, weights = moving[going], weights[going]
            linear = fits.coordinates[moving] @ columns
        return fits

    def _step(
        self, here: Floats, linear: Floats, weights: Floats, targets: Floats
    ) -> tuple[Floats, Floats, Booleans]:
        means = self.response.mean(linear)
        gradients = (weights * (targets - means)) @ self.basis.values
        curvatures = weights if self.response is GAUSSIAN else weights * self.response.variance(means)
        hessians = self.basis.grams(curvatures)
        if self.penalty:
            steps = self.penalty.on(self.basis, weights).steps(here, gradients, hessians)
            return steps, hessians * np.nan, np.ones((len(steps), len(self.basis.contrasts)), bool)
        inverses, determined = self._inverted(hessians)
        return np.matvec(inverses, gradients), inverses, determined

    def _lengths(self, here: Floats, steps: Floats, weights: Floats) -> Floats:
        """[fits, 1]: the share of each step that does not raise the loss."""
        lengths, before = np.ones((len(here), 1)), self._loss(here, weights)
        bound, rising = before + 1e-10 * np.abs(before), np.arange(len(here))
        for _ in range(_MOST_HALVINGS):
            after = self._loss(here[rising] + lengths[rising] * steps[rising], weights[rising])
            if not len(rising := rising[after > bound[rising]]):
                break
            lengths[rising] /= 2
        return lengths

    def _loss(self, coordinates: Floats, weights: Floats) -> Floats:
        linear = coordinates @ self.basis.values.T
        losses: Floats = np.vecdot(weights, self.response.cumulant(linear) - self.targets * linear)
        return losses + self.penalty.on(self.basis, weights).cost(coordinates) if self.penalty else losses

    def _inverted(self, hessians: Floats) -> tuple[Floats, Booleans]:
        contrasts = self.basis.contrasts
        usual = self.response.variance(self.targets.mean(keepdims=True))
        sizes = np.maximum(hessians.diagonal(axis1=1, axis2=2).max(axis=1), usual)[:, np.newaxis]
        # The nudge keeps a singular matrix from stopping the batch. Its inverse is then seen to be huge.
        inverses = np.linalg.inv(hessians + 1e-15 * sizes[..., np.newaxis] * np.eye(self.basis.rank))
        determined = np.ones((len(hessians), len(contrasts)), bool)
        if (doubtful := np.abs(inverses).max(axis=(1, 2)) * sizes[:, 0] * _DOUBTFUL > 1).any():
            curvatures, directions = np.linalg.eigh(hessians[doubtful])
            shares = curvatures / sizes[doubtful]
            reciprocals = np.where(shares > _FLAT, 1 / curvatures, 0)
            inverses[doubtful] = (directions * reciprocals[:, np.newaxis]) @ directions.mT
            lost = (shares <= _FAINT) & (shares[:, :1] <= _FLAT)
            along = contrasts @ (directions * lost[:, np.newaxis])[..., : lost.sum(axis=1).max()]
            determined[doubtful] = is_across(np.linalg.norm(along, axis=2), contrasts)
        return inverses, determined


def is_across(along: Floats, contrasts: Floats) -> Booleans:
    """Whether each contrast has no part, but for rounding, `along` some directions of unit length."""
    return np.asarray(np.abs(along) <= _LEAST_COSINE * np.linalg.norm(contrasts, axis=1))
