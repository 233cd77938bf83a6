"""A linear fit without each of its rows in turn, when the columns are filled and scaled without it too.

Scaling a column anew, or filling its gaps with a new mean, leaves the possible models as they were and
changes only the penalty on each. So each fit starts from the hat matrix's shortcut, and is corrected for
that change until it stands still. A row rarely changes the penalty much, so a few rounds are enough.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from ...arrays import Booleans, Floats, Integers
from .linear_fit import LinearFit

_BLOCK_CELLS = 2**16
# A row without which a variance falls below this share is refitted. Each round then removes at least this
# share of what is left to correct.
_LEAST_VARIANCE = 0.25
_MOST_ROUNDS = 120
_STILL = 1e-14


class Block(NamedTuple):
    """The fits that leave out some consecutive rows. All is NaN for a row that needs a real refit."""

    rows: slice
    predictions: Floats
    """Of the row that was left out."""
    intercepts: Floats
    weights: Floats
    """[rows, columns]"""


def without_each_row(
    fit: LinearFit, values: Floats, *, standardized: bool, gaps: Sequence[int] = ()
) -> Iterator[Block]:
    """`values` are what `fit` was given, with variances of 1 or 0 if `standardized`.

    `gaps` are the columns whose missing values were set to their mean. The column after each marks them.
    """
    columns, targets = _Columns.of(values, gaps), _Columns.of(fit.targets[:, np.newaxis], ())
    penalty_matters = (fit.penalty or fit.rank < values.shape[1]) and (standardized or len(gaps))
    size = _BLOCK_CELLS // max(values.shape[1], 1) + 1
    for start in range(0, len(values), size):
        rows = slice(start, start + size)
        variances = columns.variances_without(values[rows])
        errors = np.where(
            _collapses(variances) | _collapses(targets.variances_without(fit.targets[rows, np.newaxis])),
            np.nan,
            fit.left_out_residuals[rows],
        )
        influences = fit.basis[rows] @ fit.to_weights.T
        weights = fit.weights - errors[:, np.newaxis] * influences
        if penalty_matters:
            scales = variances if standardized else np.ones_like(variances)
            penalties = _Penalties(scales, columns.gaps, columns.fill_shifts(values[rows]))
            _settle(weights, errors, fit, rows, influences, penalties, columns.squares)
        intercepts = fit.level - fit.intercept * errors / len(values) - weights @ fit.means
        yield Block(rows, fit.targets[rows] - errors, intercepts, weights)


@dataclass(frozen=True)
class _Columns:
    count: int
    means: Floats
    squares: Floats
    """Summed about the means; exactly 0 for a constant column."""
    present: Integers
    """How many rows have a value of their own."""
    gaps: Integers
    marks: Floats
    """For each of `gaps`, how much higher the next column is where a value is missing."""

    @classmethod
    def of(cls, values: Floats, gaps: Sequence[int]) -> Self:
        means = values[0] + (centred := values - values[0]).mean(axis=0)
        centred -= means - values[0]
        filled, present = np.array(gaps, np.int64), np.full(len(means), len(values))
        present[filled] = np.count_nonzero(centred[:, filled + 1] < 0, axis=0)
        squares = np.einsum("rc,rc->c", centred, centred)
        return cls(len(values), means, squares, present, filled, np.ptp(values[:, filled + 1], axis=0))

    def variances_without(self, values: Floats) -> Floats:
        """[rows, columns], as shares of the variances with every row; 1 for a constant column."""
        varies, growth = self.squares > 0, self.count / (self.count - 1)
        loss = growth * self.present / np.maximum(self.present - 1, 1) / np.where(varies, self.squares, 1)
        variances: Floats = np.where(varies, growth, 1) - loss * (values - self.means) ** 2
        return variances

    def fill_shifts(self, values: Floats) -> Floats:
        """[rows, gaps]: without a row, a filled column gains this multiple of the column after it."""
        others = np.maximum(self.present[self.gaps] - 1, 1)
        return (self.means[self.gaps] - values[:, self.gaps]) / (others * self.marks)


class _Penalties(NamedTuple):
    """Each fit's own penalty, in terms of the shared columns."""

    scales: Floats
    gaps: Integers
    shifts: Floats

    def pulls(self, fits: Integers, weights: Floats) -> Floats:
        """The point that the shared penalty would have to pull to, to act on `weights` as the own does."""
        own = weights.copy()
        own[:, self.gaps + 1] -= self.shifts[fits] * weights[:, self.gaps]
        own *= self.scales[fits]
        own[:, self.gaps] -= self.shifts[fits] * own[:, self.gaps + 1]
        return weights - own


def _collapses(variances: Floats) -> Booleans:
    return np.asarray((variances < _LEAST_VARIANCE).any(axis=1))


def _settle(
    weights: Floats,
    errors: Floats,
    fit: LinearFit,
    rows: slice,
    influences: Floats,
    penalties: _Penalties,
    squares: Floats,
) -> None:
    """Correct `weights` and `errors` in place. `squares` say how much each column's weight matters."""
    residuals, slack = fit.residuals[rows], 1 - fit.leverages[rows]
    moving = np.flatnonzero(~np.isnan(errors))
    sizes = np.where(squares > 0, squares, 1)
    for _ in range(_MOST_ROUNDS):
        old, own = weights[moving], influences[moving]
        pulls = penalties.pulls(moving, old)
        errors[moving] = (residuals[moving] - fit.penalty * np.einsum("rc,rc->r", own, pulls)) / slack[moving]
        weights[moving] = new = fit.weights + pulls @ fit.give - errors[moving, np.newaxis] * own
        moving = moving[(new - old) ** 2 @ sizes > _STILL**2 * (new**2 @ sizes)]
        if not len(moving):
            return
    weights[moving] = errors[moving] = np.nan
