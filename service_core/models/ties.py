"""The rows whose answer would depend on their batch by more than rounding.

Matrix products round differently in batches of different sizes, which can change who is nearest.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from sklearn.impute import KNNImputer
from sklearn.pipeline import Pipeline
from sklearn.utils import check_array
from sklearn.utils.extmath import row_norms

from ..arrays import Booleans, Floats
from .feed import Table
from .saved_estimator import Estimator
from .vetting import objects_in

Finder = Callable[[Floats, Table], Booleans]
"""From rows, and the same as the estimator takes them, to which of them must be answered alone."""


def tie_finders(estimator: Estimator) -> list[Finder]:
    last = estimator[-1] if isinstance(estimator, Pipeline) else estimator
    finders: list[Finder] = []
    for held in objects_in(estimator):
        if isinstance(held, KNNImputer):
            finders.append(_with_gaps)
        elif getattr(held, "_fit_method", None) == "brute":
            finders.append(partial(_near_ties, estimator) if held is last else _every_row)
    return finders


def _every_row(values: Floats, _: Table) -> Booleans:
    return np.ones(len(values), bool)


def _with_gaps(values: Floats, _: Table) -> Booleans:
    return np.asarray(np.isnan(values).any(axis=1))


def _near_ties(estimator: Estimator, values: Floats, table: Table) -> Booleans:
    if isinstance(estimator, Pipeline):
        table, estimator = estimator[:-1].transform(table) if len(estimator) > 1 else table, estimator[-1]
    if estimator.n_neighbors >= estimator.n_samples_fit_:
        return _every_row(values, table)
    squares = estimator.kneighbors(table, estimator.n_neighbors + 1)[0] ** 2
    rounding = 1e-10 * (row_norms(check_array(table, "csr", dtype=np.float64), squared=True) + squares[:, -1])
    tied: Booleans = squares[:, -1] - squares[:, -2] <= rounding
    # The weight of a neighbour at no distance is all rounding.
    tied |= (squares[:, 0] <= rounding) & (estimator.weights == "distance")
    return tied
