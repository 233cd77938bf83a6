"""A fit to all the rows, reduced to the few figures that information criteria are made from."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from ...arrays import Floats
from ...models.whole_fits import Likelihood, WholeFits
from ...parts import Part
from ...stats.selection import criteria
from ...stats.selection.losses import Targets
from ..samples import Sample
from .result import Leverage

_LEVERAGES_SHOWN = 5
# Of the target's variance. Below it, residuals are rounding.
_EXACT_FIT = 1e-20


class Basis(Part):
    training_error: float
    likelihood: Likelihood
    log_likelihood: float | None
    """None for a fit without residuals, where it has no maximum."""
    squared_error: float
    freedom: float
    nonzero: int
    rank_deficient: bool
    leave_one_out: float | None
    leverages: list[Leverage] | None


def bases_of(fits: WholeFits, sample: Sample, loss: Callable[[Floats, Targets], Floats]) -> Iterator[Basis]:
    """`loss` takes [rows, recipes, outputs] to [rows, recipes]."""
    count, highest = len(sample), _Highest(len(fits.nonzero))
    losses, squares, left_out, likelihoods = np.zeros((4, len(fits.nonzero)))
    for rows, outputs, leverages, unseen in fits.fitted:
        targets = sample.targets[rows]
        losses += loss(outputs, targets).sum(axis=0)
        squares += _sums_of_squares(outputs[..., 0].T - targets)
        left_out += np.nan if unseen is None else _sums_of_squares(unseen - targets)
        if fits.likelihood == "poisson":
            likelihoods += criteria.poisson_log_likelihood(outputs[:, 0, 0], targets)
        elif fits.likelihood == "categorical":
            likelihoods += criteria.categorical_log_likelihood(outputs[:, 0], targets)
        if leverages is not None:
            highest.add(leverages, rows.start)
    if fits.likelihood == "normal":
        variance = np.var(sample.targets - sample.targets[0])
        errors = squares / count * (squares / count > _EXACT_FIT * variance) * bool(variance)
        likelihoods[:] = [criteria.normal_log_likelihood(error, count) for error in errors.tolist()]
    for at, freedom in enumerate(fits.degrees_of_freedom):
        pulls = zip(sample.positions[highest.rows[at]].tolist(), highest.values[at].tolist(), strict=True)
        yield Basis(
            training_error=losses[at] / count,
            likelihood=fits.likelihood,
            log_likelihood=likelihoods[at] if math.isfinite(likelihoods[at]) else None,
            squared_error=squares[at] / count,
            freedom=freedom,
            nonzero=fits.nonzero[at],
            rank_deficient=fits.rank_deficient,
            leave_one_out=None if math.isnan(left_out[at]) else left_out[at] / count,
            leverages=[Leverage(row=row, leverage=leverage) for row, leverage in pulls] or None,
        )


def _sums_of_squares(errors: Floats) -> Floats:
    return np.asarray(np.vecdot(errors, errors))


class _Highest:
    """Each recipe's few highest leverages so far. Among equals, the first rows."""

    def __init__(self, recipes: int) -> None:
        self.values, self.rows = np.empty((recipes, 0)), np.empty((recipes, 0), np.int64)

    def add(self, leverages: Floats, first: int) -> None:
        if self.values.shape[1] == _LEVERAGES_SHOWN:
            high = np.flatnonzero((leverages > self.values[:, -1:]).any(axis=0))
        else:
            floors = np.sort(leverages)[:, -_LEVERAGES_SHOWN:][:, :1]
            high = np.flatnonzero((~(leverages < floors)).any(axis=0))
        if len(high):
            values = np.hstack([self.values, leverages[:, high]])
            rows = np.hstack([self.rows, np.broadcast_to(first + high, (len(values), len(high)))])
            order = np.argsort(-values, kind="stable")[:, :_LEVERAGES_SHOWN]
            self.values, self.rows = np.take_along_axis(values, order, 1), np.take_along_axis(rows, order, 1)
