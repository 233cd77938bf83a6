"""The lasso and the elastic net at many penalties, each started from the one before.

Coordinate descent finds which weights are not 0. Where columns are alike it then crawls, so Newton's
steps on those weights finish the work, and the answer is the optimum itself.
"""

import numpy as np

from ...arrays import Floats
from ...kernels import kernel

_FIRST_COLUMNS = 128
# A sweep that moves the fit by less than this share of the target's size has converged.
_STILL = 1e-13
# A weight whose pull only ties with the penalty, to within rounding, stays at 0.
_TIE = 1 + 1e-10
# Of a column's square. It lets collinear columns be factorised, and later steps correct for it.
_JITTER = 1e-14
_MOST_ROUNDS = 200


def lasso_path(root: Floats, targets: Floats, l1: Floats, l2: Floats) -> Floats:
    """[columns, penalties]: minimises half the squared errors + `l1` Σ|w| + half `l2` Σw²."""
    order, pulls = np.argsort(-l1), targets @ root
    weights = np.zeros((root.shape[1], len(l1)))
    still = _STILL * float(np.linalg.norm(targets))
    # A wide table's inner products would not fit in memory, so columns join as they are seen to matter.
    working = np.sort(np.argsort(-np.abs(pulls), kind="stable")[:_FIRST_COLUMNS])
    while True:
        own = root[:, working]
        found = descend(np.ascontiguousarray(own.T @ own), pulls[working], l1[order], l2[order], still)
        weights[working[:, np.newaxis], order] = found.T
        if len(working) == root.shape[1]:
            return weights
        excess = (np.abs(root.T @ (targets[:, np.newaxis] - own @ weights[working])) / l1).max(axis=1)
        excess[working] = 0
        if not (wanted := np.count_nonzero(excess > _TIE)):
            return weights
        working = np.union1d(working, np.argsort(-excess)[: min(wanted, len(working))])


@kernel
def descend(gram: Floats, first_pulls: Floats, l1: Floats, l2: Floats, still: float) -> Floats:
    """[penalties, columns]. A column's pull is its inner product with the residuals."""
    width = len(gram)
    path, weights, pulls = np.zeros((len(l1), width)), np.zeros(width), np.zeros(width)
    for step in range(len(l1)):
        for _ in range(_MOST_ROUNDS):
            _refresh(gram, first_pulls, weights, pulls)
            if _sweep(gram, weights, pulls, l1[step], l2[step], still):
                break
            while _newton_step_drops_one(gram, weights, pulls, l1[step], l2[step]):
                pass
        for column in range(width):
            path[step, column] = weights[column]
    return path


@kernel
def _refresh(gram: Floats, first_pulls: Floats, weights: Floats, pulls: Floats) -> None:
    for column in range(len(gram)):
        pulls[column] = first_pulls[column]
    for column in range(len(gram)):
        if weights[column]:
            _subtract(pulls, weights[column], gram[column])


@kernel
def _subtract(values: Floats, factor: float, others: Floats) -> None:
    for at in range(len(values)):
        values[at] -= factor * others[at]


@kernel
def _sweep(gram: Floats, weights: Floats, pulls: Floats, l1: float, l2: float, still: float) -> bool:
    """Coordinate descent for about as long as a Newton step takes. Whether it converged."""
    for _ in range(10 + len(gram) // 4):
        moved = size = 0.0
        for column in range(len(gram)):
            square, old = gram[column, column], weights[column]
            pull = pulls[column] + square * old
            new = 0.0
            if abs(pull) > (l1 if old else l1 * _TIE):
                new = (pull - l1 if pull > 0 else pull + l1) / (square + l2)
            if new != old:
                weights[column] = new
                _subtract(pulls, new - old, gram[column])
                moved, size = max(moved, square * (new - old) ** 2), max(size, square * new**2)
        # Huge weights that cancel one another cannot stand stiller than their own rounding.
        if moved <= max(still**2, size * 1e-29):
            return True
    return False


@kernel
def _newton_step_drops_one(gram: Floats, weights: Floats, pulls: Floats, l1: float, l2: float) -> bool:
    """Go to the optimum for the weights' present signs, or as far as the first that reaches 0."""
    active, count = np.zeros(len(gram), np.int64), 0
    for column in range(len(gram)):
        active[count] = column
        count += weights[column] != 0
    system = np.zeros((count, count + 1))
    for row in range(count):
        own = active[row]
        for other in range(row, count):
            system[row, other] = gram[own, active[other]]
        system[row, row] += l2 + _JITTER * gram[own, own]
        system[row, count] = pulls[own] - l2 * weights[own] - (l1 if weights[own] > 0 else -l1)
    moves, length, dropped = _solve(system), 1.0, -1
    for row in range(count):
        reach = -weights[active[row]] / moves[row]
        if 0 < reach < length:
            length, dropped = reach, row
    for row in range(count):
        move = -weights[active[row]] if row == dropped else length * moves[row]
        weights[active[row]] += move
        _subtract(pulls, move, gram[active[row]])
    return dropped >= 0


@kernel
def _solve(system: Floats) -> Floats:
    """The upper triangle of a positive definite matrix, with the right side as a last column."""
    count = len(system)
    least, answer = np.zeros(count), np.zeros(count)
    for row in range(count):
        least[row] = _JITTER * system[row, row]
    for row in range(count):
        system[row, row] = max(system[row, row], least[row])
        for later in range(row + 1, count):
            _subtract(system[later, later:], system[row, later] / system[row, row], system[row, later:])
    for row in range(count - 1, -1, -1):
        rest = system[row, count]
        for later in range(row + 1, count):
            rest -= system[row, later] * answer[later]
        answer[row] = rest / system[row, row]
    return answer
