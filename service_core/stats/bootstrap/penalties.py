"""Ridge and lasso penalties, on columns as each resample would scale them."""

from dataclasses import dataclass

import numpy as np

from ...arrays import Floats
from ..selection.lasso_path import descend
from .bases import Basis

# Of a column's mean square. A smaller variance is rounding.
_CONSTANT = 1e-13
_STILL = 1e-12


@dataclass(frozen=True)
class Penalty:
    """Adds `l1` Σ|b| + half `l2` Σb² to half the deviance. It acts on a `Basis.scaled`."""

    l1: float
    l2: float
    per_row: bool
    """Whether both grow with the number of rows."""
    standardize: bool
    intercept: bool
    """Whether the first column is one, which goes free."""

    def on(self, basis: Basis, weights: Floats) -> Shrinkage:
        totals = weights.sum(axis=1, keepdims=True)
        scales = np.tile(basis.contrasts.diagonal(), (len(weights), 1))
        if self.standardize:
            squares = np.einsum("br,rk,rk->bk", weights, basis.values, basis.values, optimize=True) / totals
            variances = squares - (weights @ basis.values / totals) ** 2
            scales = np.where(variances > _CONSTANT * squares, np.sqrt(np.abs(variances)), scales)
        factors = totals if self.per_row else np.ones_like(totals)
        return Shrinkage(self.l1 * factors, self.l2 * factors, scales[:, self.intercept :], self.intercept)


@dataclass(frozen=True)
class Shrinkage:
    """A penalty under some weightings of the rows."""

    l1: Floats
    """[weightings, 1]"""
    l2: Floats
    scales: Floats
    """[weightings, slopes]: from a coordinate to the coefficient that is penalised."""
    intercept: bool

    def cost(self, coordinates: Floats) -> Floats:
        slopes = coordinates[:, self.intercept :] * self.scales
        return np.asarray((self.l1 * np.abs(slopes) + self.l2 * slopes**2 / 2).sum(axis=1))

    def steps(self, coordinates: Floats, gradients: Floats, hessians: Floats) -> Floats:
        """To the least of the penalty plus the loss's quadratic approximation."""
        if not self.intercept:
            return self._slope_steps(coordinates, gradients, hessians)
        means = hessians[:, 0, 1:] / hessians[:, 0, :1]
        centred = hessians[:, 1:, 1:] - hessians[:, 1:, :1] * means[:, np.newaxis]
        steps = self._slope_steps(coordinates[:, 1:], gradients[:, 1:] - means * gradients[:, :1], centred)
        return np.column_stack([gradients[:, 0] / hessians[:, 0, 0] - (means * steps).sum(axis=1), steps])

    def _slope_steps(self, coordinates: Floats, gradients: Floats, hessians: Floats) -> Floats:
        slopes, gradients = coordinates * self.scales, gradients / self.scales
        grams = hessians / self.scales[:, np.newaxis] / self.scales[:, :, np.newaxis]
        if not self.l1.any():
            # The factor lets aliased columns be factorised under a penalty that rounding would lose.
            systems = grams + np.eye(slopes.shape[1]) * (1e-15 * np.abs(grams) + self.l2[:, np.newaxis])
            steps = np.linalg.solve(systems, (gradients - self.l2 * slopes)[..., np.newaxis])[..., 0]
            return np.asarray(steps / self.scales)
        pulls, found = gradients + np.matvec(grams, slopes), np.empty_like(gradients)
        for at, own in enumerate(pulls):
            gram, l1, l2 = (each[at % len(each)].copy() for each in (grams, self.l1, self.l2))
            size = np.sqrt(np.max(own**2 / gram.diagonal(), where=gram.diagonal() > 0, initial=0))
            found[at] = descend(gram, own.copy(), l1, l2, _STILL * float(size))[0]
        return np.asarray(found / self.scales - coordinates)
