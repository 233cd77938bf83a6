"""A linear fit without each of its rows in turn, when the columns are filled and scaled without it too.

Scaling a column anew, or filling its gaps with a new mean, leaves the possible models as they were and
changes only the penalty on each. So each fit starts from the hat matrix's shortcut, and is corrected for
that change until it stands still. A row rarely changes the penalty much, so a few rounds are enough.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np

from ...arrays import Floats, Integers
from ...kernels import kernel
from ..adding import plus
from .linear_fit import LEAST_SLACK, LinearFit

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
    others = _Others.of(values, fit.targets, standardized, gaps)
    for rows in _blocks(values):
        influences = fit.basis[rows] @ fit.to_weights.T
        errors, weights = others.settled(fit, rows, influences, fit.residuals[rows], fit.leverages[rows], 1)
        intercepts = fit.level - fit.intercept * errors / len(values) - weights @ fit.means
        yield Block(rows, fit.targets[rows] - errors, intercepts, weights)


def errors_without_each_row(
    fits: Iterable[LinearFit],
    values: Floats,
    targets: Floats,
    residuals: Floats,
    leverages: Floats,
    *,
    standardized: bool,
    gaps: Sequence[int],
) -> Floats:
    """The same fits' errors alone, [fits, rows] as `residuals` and `leverages` are. They settle sooner.

    `fits` may be to a summary of the rows. `values` are centred if there is an intercept.
    """
    others, errors = _Others.of(values, targets, standardized, gaps), np.empty_like(residuals)
    for at, fit in enumerate(fits):
        inverse = fit.to_weights @ fit.to_weights.T
        for rows in _blocks(values):
            start = values[rows] @ inverse, residuals[at, rows], leverages[at, rows]
            errors[at, rows], _ = others.settled(fit, rows, *start, 2)
    return errors


def _blocks(values: Floats) -> Iterator[slice]:
    size = _BLOCK_CELLS // max(values.shape[1], 1) + 1
    return (slice(start, start + size) for start in range(0, len(values), size))


class _Columns(NamedTuple):
    """Without a row, a column's variance is multiplied by `growths` - `losses` × (its value - `means`)²."""

    means: Floats
    growths: Floats
    losses: Floats
    sizes: Floats
    """How much each one's weight matters."""
    gaps: Integers
    fills: Floats
    """Without a row, one of `gaps` gains the next column, times this and the mean less the row's value."""

    @classmethod
    def of(cls, values: Floats, gaps: Sequence[int]) -> Self:
        means = values[0] + (centred := values - values[0]).mean(axis=0)
        centred -= means - values[0]
        filled, present = np.array(gaps, np.int64), np.full(len(means), len(values))
        present[filled] = np.count_nonzero(centred[:, filled + 1] < 0, axis=0)
        squares, others = np.einsum("rc,rc->c", centred, centred), np.maximum(present - 1, 1)
        sizes, growth = np.where(squares > 0, squares, 1), len(values) / (len(values) - 1)
        growths, losses = np.where(squares > 0, growth, 1), growth * present / others / sizes
        fills = 1 / (others[filled] * np.ptp(values[:, filled + 1], axis=0))
        return cls(means, growths, losses, sizes, filled, fills)

    def least_variances(self, values: Floats) -> Floats:
        """Without each row, the least share of its variance that any column keeps."""
        shares = (self.growths - self.losses * (values[rows] - self.means) ** 2 for rows in _blocks(values))
        return np.concatenate([each.min(axis=1, initial=1) for each in shares])


class _Others(NamedTuple):
    """How the other rows would scale and fill the columns, without each one."""

    values: Floats
    columns: _Columns
    rates: Floats
    """The most that a round can leave of what there is to correct. NaN for a row that needs a real refit."""

    @classmethod
    def of(cls, values: Floats, targets: Floats, standardized: bool, gaps: Sequence[int]) -> Self:
        values, column = np.require(values, np.float64, ["C", "W"]), targets[:, np.newaxis]
        columns = _Columns.of(values, gaps)
        least = columns.least_variances(values)
        collapses = np.minimum(least, _Columns.of(column, ()).least_variances(column)) < _LEAST_VARIANCE
        rates = 1 if len(gaps) else standardized * np.maximum(1 - least, 1 / (len(values) - 1))
        if not standardized:
            columns = columns._replace(
                growths=np.ones_like(columns.means), losses=np.zeros_like(columns.means)
            )
        return cls(values, columns, np.where(collapses, np.nan, rates))

    def settled(
        self,
        fit: LinearFit,
        rows: slice,
        influences: Floats,
        residuals: Floats,
        leverages: Floats,
        ahead: int,
    ) -> tuple[Floats, Floats]:
        """Errors and weights. `ahead` is 1 to settle both, or 2 for the errors, which are a round ahead."""
        rates = self.rates[rows]
        slacks = np.where(np.isnan(rates) | (leverages > 1 - LEAST_SLACK), np.nan, 1 - leverages)
        errors, moving = residuals / slacks, np.arange(len(slacks))
        if not ((fit.penalty or fit.rank < len(fit.weights)) and rates.any()):
            return errors, fit.weights - errors[:, np.newaxis] * influences
        start = _Start(
            fit.weights, float(fit.penalty), influences, residuals, slacks, (rates**ahead / _STILL) ** 2
        )
        weights, pulls, moves = np.zeros((3, *influences.shape))
        for _ in range(_MOST_ROUNDS):
            moving = moving[
                : _round(self.values[rows], self.columns, start, moves, moving, errors, weights, pulls)
            ]
            if not len(moving):
                break
            np.matmul(pulls[: len(moving)], fit.give, out=moves[: len(moving)])
        weights[moving] = errors[moving] = np.nan
        return errors, weights


class _Start(NamedTuple):
    """The fit to all the rows, and what it says of some."""

    weights: Floats
    penalty: float
    influences: Floats
    residuals: Floats
    slacks: Floats
    strictness: Floats
    """A row is settled once its weights' squared change, times this, is within their squared size."""


@kernel
def _round(
    values: Floats,
    columns: _Columns,
    start: _Start,
    moves: Floats,
    moving: Integers,
    errors: Floats,
    weights: Floats,
    pulls: Floats,
) -> int:
    """Correct the `moving` rows by their `moves`. Those that go on come first in `moving` and `pulls`.

    A pull is the point that the shared penalty would have to pull to, to act as the row's own does.
    """
    means, growths, losses, sizes, gaps, fills = columns
    shared, penalty, influences, residuals, slacks, strictness = start
    count = 0
    for at in range(len(moving)):
        row, change, size, along = np.uint64(moving[at]), 0.0, 0.0, 0.0
        error = errors[row]
        for column in range(len(means)):
            new = shared[column] + moves[at, column] - error * influences[row, column]
            change = plus(change, sizes[column] * (new - weights[row, column]) ** 2)
            size = plus(size, sizes[column] * new * new)
            weights[row, column] = new
        for column in range(len(means)):
            variance = growths[column] - losses[column] * (values[row, column] - means[column]) ** 2
            pulls[count, column] = (1 - variance) * weights[row, column]
        for place, gap in enumerate(gaps):
            shift, mark = fills[place] * (means[gap] - values[row, gap]), gap + 1
            variance = growths[mark] - losses[mark] * (values[row, mark] - means[mark]) ** 2
            marked = variance * (weights[row, mark] - shift * weights[row, gap])
            pulls[count, mark] = weights[row, mark] - marked
            pulls[count, gap] += shift * marked
        for column in range(len(means)):
            along = plus(along, influences[row, column] * pulls[count, column])
        errors[row] = (residuals[row] - penalty * along) / slacks[row]
        moving[count] = row
        count += change * strictness[row] > size
    return count
