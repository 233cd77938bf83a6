"""Answers for training rows, each by a model that has not seen it, and so errs as it would on a new row."""

from collections.abc import Callable

import numpy as np

from ..arrays import Floats, Integers
from ..tables.schema import Rows


def out_of_fold(
    rows: Rows, folds: Integers, outputs: int, fit: Callable[[Integers], Callable[[Rows], Floats]]
) -> Floats:
    """[rows, outputs]. `fit` takes the places of the rows to learn from, and gives a model's `predict`."""
    answers = np.empty((len(rows), outputs))
    for fold in np.unique(folds):
        held, others = np.flatnonzero(folds == fold), np.flatnonzero(folds != fold)
        # A lone group has no others to be predicted from.
        answers[held] = fit(others if len(others) else held)(rows.take(held))
    return answers
