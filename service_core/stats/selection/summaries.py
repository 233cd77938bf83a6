"""Rows reduced to a triangle that gives the same linear fits, to full accuracy."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from ...arrays import Floats

# A block this long is factorised within the processor's cache.
_BLOCK_ROWS = 2_048
_PANEL_COLUMNS = 16
# Inner products lose its square, which leaves 11 digits at worst.
_MOST_CONDITION = 300


@dataclass(frozen=True)
class Summary:
    """Of some rows' columns, with the target as the last."""

    count: int
    origin: Floats
    """One of the rows. From it, a constant column is exactly 0, and a distant one keeps its digits."""
    offsets: Floats
    """The means, less `origin`."""
    root: Floats
    """Its columns have the same inner products as the centred ones. It has no more rows than columns."""

    @classmethod
    def of(cls, values: Floats, targets: Floats) -> "Summary":
        size = max(_BLOCK_ROWS, 8 * values.shape[1])
        starts = range(0, len(values), size)
        return merged([_of_block(values[at : at + size], targets[at : at + size]) for at in starts])

    @property
    def means(self) -> Floats:
        return self.origin + self.offsets

    @property
    def spreads(self) -> Floats:
        """Standard deviations."""
        return np.asarray(np.sqrt(np.einsum("rc,rc->c", self.root, self.root) / self.count))

    @property
    def uncentred_root(self) -> Floats:
        return np.vstack([self.root, np.sqrt(self.count) * self.means])


def merged(parts: Sequence[Summary]) -> Summary:
    """The spread of all the rows is that within the parts, and that between their means."""
    if len(parts) == 1:
        return parts[0]
    counts, origin = np.array([part.count for part in parts]), parts[0].origin
    means = np.array([part.origin - origin + part.offsets for part in parts])
    offsets = counts @ means / counts.sum()
    between = np.sqrt(counts)[:, np.newaxis] * (means - offsets)
    root = _triangle(np.vstack([*(part.root for part in parts if part.count > 1), between]))
    return Summary(int(counts.sum()), origin, offsets, root)


def without_each(parts: Sequence[Summary], others: Sequence[Summary] = ()) -> Iterator[Summary]:
    """For each part, all the rest and `others`. By halves, since subtracting a part would cancel digits."""
    if len(parts) == 1:
        yield merged(others)
        return
    first, second = parts[: len(parts) // 2], parts[len(parts) // 2 :]
    yield from without_each(first, [merged([*others, *second])])
    yield from without_each(second, [merged([*others, *first])])


def before_each(parts: Sequence[Summary], others: Sequence[Summary]) -> Iterator[Summary]:
    """For each part, `others` and those before it."""
    return accumulate(parts[:-1], lambda past, part: merged([past, part]), initial=merged(others))


def _of_block(values: Floats, targets: Floats) -> Summary:
    centred = np.column_stack([values, targets]).astype(np.float64, copy=False)
    origin = centred[0].copy()
    centred -= origin
    offsets = np.ones(len(centred)) @ centred / len(centred)
    centred -= offsets
    root = _cholesky_if_accurate(centred) if len(centred) > 2 * centred.shape[1] else None
    return Summary(len(values), origin, offsets, _triangle(centred) if root is None else root)


def _cholesky_if_accurate(values: Floats) -> Floats | None:
    """QR's R in a quarter of the time, where the columns are too unlike for their products to lose digits."""
    from scipy.linalg.lapack import dpotrf, dtrcon

    products = values.T @ values
    sizes = np.sqrt(products.diagonal())
    scales = np.where(sizes > 0, sizes, 1)
    correlations = products / scales / scales[:, np.newaxis]
    np.fill_diagonal(correlations, 1)
    triangle, failed = dpotrf(correlations)
    accurate = not failed and dtrcon(triangle)[0] * _MOST_CONDITION > 1
    return np.asarray(triangle * sizes) if accurate else None


def _triangle(values: Floats) -> Floats:
    """QR's R, unless `values` are already as short."""
    # NumPy's QR takes so few columns one at a time, which is three times as slow.
    from scipy.linalg.lapack import dgeqrt

    rows, width = values.shape
    if rows <= width:
        return values
    reflected: Floats = dgeqrt(min(_PANEL_COLUMNS, width), values)[0]
    return np.triu(reflected[:width])
