"""Least squares on resampled rows, with its two large products in single precision.

In an orthonormal basis a resample's inner products are near the identity, so seven digits of them solve the
fit to seven digits of a standard error, and one correction in double precision gives the rest.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...arrays import Booleans, Floats
from ...kernels import kernel
from ..selection.leaving_out import without_each_row
from ..selection.linear_fit import LinearFit
from .bases import Basis
from .estimands import Replicates
from .regressions import Regression
from .resampling import Tallies
from .responses import GAUSSIAN

_FEWEST_ROWS = 1_000
_ROWS_PER_COLUMN = 8
_ROWS_IN_CACHE = 400
# How much rounding may be magnified, in an inverse or by cancelling in a variance.
_MOST_MAGNIFIED = 50


@dataclass(frozen=True)
class TallSquares:
    regression: Regression

    @property
    def applies(self) -> bool:
        model = self.regression
        plain = model.response is GAUSSIAN and not model.penalty
        return bool(
            plain
            and len(model.targets) >= max(_FEWEST_ROWS, _ROWS_PER_COLUMN * model.basis.rank)
            and self._size
        )

    def replicates(self, tallies: Tallies) -> tuple[Replicates, Booleans]:
        """With HC0 variances, good to about six digits; and which replicates must be made another way."""
        model, basis, size = self.regression, self.regression.basis, self._size
        short, residuals = tallies.astype(np.float32), model.residuals / size
        # The nudge keeps a singular matrix from stopping the batch.
        inverses = np.linalg.inv(self._single.grams(short) + 1e-12 * np.eye(basis.rank))
        moves = np.matvec(inverses, short @ self._scores)
        gradients = np.zeros_like(moves)
        for start in range(0, len(residuals), _ROWS_IN_CACHE):
            rows = basis.values[start : start + _ROWS_IN_CACHE]
            _weigh(pulls := moves @ rows.T, residuals, short, start)
            gradients += pulls @ rows
        moves += np.matvec(inverses, gradients)
        fillings = self._single.grams(short)
        breads = basis.contrasts @ inverses
        variances = np.vecdot(breads @ fillings, breads)
        largest = fillings.max(axis=(1, 2))[:, np.newaxis] * np.vecdot(breads, breads)
        doubtful = (largest > _MOST_MAGNIFIED * variances).any(axis=1)
        doubtful |= np.abs(inverses).max(axis=(1, 2)) > _MOST_MAGNIFIED
        values = (model.whole.coordinates + size * moves) @ basis.contrasts.T
        return Replicates(values, variances * size**2), doubtful

    @cached_property
    def _size(self) -> float:
        """Residuals are divided by it, to keep their squares within single precision's range."""
        return float(np.abs(self.regression.residuals).max())

    @cached_property
    def _single(self) -> Basis:
        basis = self.regression.basis
        return Basis(basis.values.astype(np.float32), basis.contrasts)

    @cached_property
    def _scores(self) -> np.ndarray:
        model = self.regression
        return (model.basis.values * (model.residuals / self._size)[:, np.newaxis]).astype(np.float32)


def warm_least_squares() -> None:
    """Call the kernels of refits to resamples, and to all rows but one."""
    _weigh(np.zeros((1, 1)), np.zeros(1), np.zeros((1, 1), np.float32), 0)
    column = np.arange(8.0)[:, np.newaxis]
    next(without_each_row(LinearFit.of(column, column[:, 0], penalty=1), column, standardized=True))


@kernel
def _weigh(fitted: Floats, targets: Floats, weights: np.ndarray, start: int) -> None:
    """For a run of rows, `fitted` become the weighted errors and `weights` the weighted squares of those."""
    for replicate in range(len(fitted)):
        own, counts, wanted = fitted[replicate], weights[replicate, start:], targets[start:]
        for row in range(len(own)):
            error = wanted[row] - own[row]
            own[row] = counts[row] * error
            counts[row] = own[row] * error
