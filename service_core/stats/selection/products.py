"""Columns' inner products. They are far quicker than QR, and as good where the columns are unlike enough."""

from collections.abc import Iterator

import numpy as np

from ...arrays import Floats, Integers

# Rounding in the correlations is magnified by the norm of their inverse. This leaves 11 digits at worst.
_MOST_MAGNIFIED = 1e5
_CELLS_IN_CACHE = 2**16
_ROWS_FOR_A_CENTRE = 100
# An eigendecomposition takes about as long as this many of Cholesky's.
_MOST_SINGLY = 3


def blocks(count: int, width: int) -> Iterator[slice]:
    """Runs of rows that stay in the processor's cache, yet are long enough for a quick matrix product."""
    size = max(_CELLS_IN_CACHE // max(width, 1), 512)
    return (slice(start, start + size) for start in range(0, count, size))


def centre_of(values: Floats, targets: Floats) -> Floats:
    """Near the columns' means, with the target's last. A constant column's is exact."""
    step = len(values) // _ROWS_FOR_A_CENTRE + 1
    some = np.column_stack([values[::step], targets[::step]])
    return np.asarray(some[0] + (some - some[0]).mean(axis=0), np.float64)


def inner_products(values: Floats, targets: Floats, centre: Floats, rows: Integers | None = None) -> Floats:
    """Of a column of ones, then the columns and the target less `centre`. Those of other rows add to them."""
    count, width = len(values if rows is None else rows), values.shape[1]
    among, across, ends = np.zeros((width, width)), np.zeros((2, width)), np.zeros((2, 2))
    for block in blocks(count, width):
        own = values[block].copy() if rows is None else values.take(rows[block], axis=0)
        own -= centre[:-1]
        outer = np.ones((2, len(own)))
        outer[1] = targets[block if rows is None else rows[block]] - centre[-1]
        among += own.T @ own
        across += outer @ own
        ends += outer @ outer.T
    products = np.empty((width + 2, width + 2))
    edges = slice(None, None, width + 1)
    products[1:-1, 1:-1], products[edges, edges] = among, ends
    products[edges, 1:-1], products[1:-1, edges] = across, across.T
    return products


def accurate_root(products: Floats) -> Floats | None:
    """The columns' R of QR, unless they are too alike for that. An empty column has 1 on the diagonal."""
    from scipy.linalg.lapack import dpocon, dpotrf

    scales = np.sqrt(products.diagonal())
    scales[scales == 0] = 1
    correlations = products / np.outer(scales, scales)
    np.fill_diagonal(correlations, 1)
    triangle, failed = dpotrf(correlations.T, overwrite_a=True)
    accurate = not failed and dpocon(triangle, 1)[0] * _MOST_MAGNIFIED > 1
    return np.asarray(triangle * scales) if accurate else None


def ridge_weights(root: Floats, targets: Floats, penalties: Floats) -> Floats | None:
    """[columns, penalties], as `RidgePath` gives them, unless inner products would lose too many digits."""
    if root.shape[1] <= len(root):
        return _solutions(root.T @ root, targets @ root, penalties) if root.size else None
    # With more columns than rows, a penalty's weights also follow from the rows' inner products.
    solutions = _solutions(root @ root.T, targets, penalties) if penalties.all() else None
    return None if solutions is None else root.T @ solutions


def _solutions(products: Floats, right: Floats, penalties: Floats) -> Floats | None:
    """Of (`products` + a penalty on the diagonal) x = `right`, for each penalty."""
    from scipy.linalg.lapack import dpotrs

    if len(penalties) > _MOST_SINGLY:
        sizes, directions = np.linalg.eigh(products)
        if not sizes[-1] < _MOST_MAGNIFIED * (sizes[0] + penalties.min()):
            return None
        return np.asarray(directions @ ((right @ directions) / np.add.outer(penalties, sizes)).T)
    solutions = np.empty((len(products), len(penalties)))
    for at, penalty in enumerate(penalties):
        if (triangle := accurate_root(products + penalty * np.eye(len(products)))) is None:
            return None
        solutions[:, at] = dpotrs(triangle, right)[0]
    return solutions


def mean_squared_errors(products: Floats, levels: Floats, weights: Floats) -> Floats:
    """On the rows of these `inner_products`, for [fits, columns] that predict `levels` at their centre."""
    to_errors = np.column_stack([levels, weights, -np.ones(len(levels))])
    return np.asarray(np.maximum(np.vecdot(to_errors @ products, to_errors), 0) / products[0, 0])
