"""Rows reduced to a triangle that gives the same linear fits, to full accuracy."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, islice

import numpy as np

from ...arrays import Floats, Integers
from .products import accurate_root, centre_of, inner_products

# A block this long is factorised within the processor's cache.
_BLOCK_ROWS = 2_048
_PANEL_COLUMNS = 16
_MOST_PRODUCTS = 2**24
# With fewer, even unrelated columns are too alike for their products.
_ROWS_PER_COLUMN = 1.3


@dataclass(frozen=True)
class Summary:
    """Of some rows' columns, with the target as the last."""

    count: int
    origin: Floats
    """Among the rows. From it, a constant column is exactly 0, and a distant one keeps its digits."""
    offsets: Floats
    """The means, less `origin`."""
    root: Floats
    """Its columns have the same inner products as the centred ones. It has no more rows than columns."""

    @classmethod
    def of(cls, values: Floats, targets: Floats) -> Summary:
        if len(values) > _ROWS_PER_COLUMN * values.shape[1]:
            centre = centre_of(values, targets)
            if quick := _from_products(inner_products(values, targets, centre), centre):
                return quick
        return _by_reflections(values, targets)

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


def _merged(parts: Sequence[Summary]) -> Summary:
    """The spread of all the rows is that within the parts, and that between their means."""
    if len(parts) == 1:
        return parts[0]
    counts, origin = np.array([part.count for part in parts]), parts[0].origin
    means = np.array([part.origin - origin + part.offsets for part in parts])
    offsets = counts @ means / counts.sum()
    between = np.sqrt(counts)[:, np.newaxis] * (means - offsets)
    root = _triangle(np.vstack([*(part.root for part in parts if part.count > 1), between]))
    return Summary(int(counts.sum()), origin, offsets, root)


def of_training_rows(
    values: Floats, targets: Floats, tests: Sequence[Integers], untested: Integers, *, forward: bool
) -> Iterator[tuple[Summary, Floats | None]]:
    """For each of `tests`: the `untested` rows, with the other tests' or, if `forward`, the earlier ones'.

    Where they can be trusted, the test's own `inner_products` come too, centred at the summary's `origin`.
    """
    combined, always = _before_each if forward else _without_each, [untested] if len(untested) else []
    done, width = 0, values.shape[1]
    if len(values) > _ROWS_PER_COLUMN * width and len(tests) * width**2 <= max(values.size, _MOST_PRODUCTS):
        centre = centre_of(values, targets)
        own, others = (
            [inner_products(values, targets, centre, rows) for rows in each] for each in (tests, always)
        )
        for products in combined(own, others, lambda parts: sum(parts[1:], parts[0])):
            if not (quick := _from_products(products, centre)):
                break
            yield quick, own[done]
            done += 1
    if done < len(tests):
        parts, rest = (
            [_by_reflections(values[rows], targets[rows]) for rows in each] for each in (tests, always)
        )
        yield from ((summary, None) for summary in islice(combined(parts, rest, _merged), done, None))


def _without_each[Part](
    parts: Sequence[Part], others: Sequence[Part], join: Callable[[Sequence[Part]], Part]
) -> Iterator[Part]:
    """For each part, all the rest and `others`. By halves, since subtracting a part would cancel digits."""
    if len(parts) == 1:
        yield join(others)
        return
    first, second = parts[: len(parts) // 2], parts[len(parts) // 2 :]
    yield from _without_each(first, [join([*others, *second])], join)
    yield from _without_each(second, [join([*others, *first])], join)


def _before_each[Part](
    parts: Sequence[Part], others: Sequence[Part], join: Callable[[Sequence[Part]], Part]
) -> Iterator[Part]:
    """For each part, `others` and those before it."""
    return accumulate(parts[:-1], lambda past, part: join([past, part]), initial=join(others))


def _from_products(products: Floats, centre: Floats) -> Summary | None:
    if (triangle := accurate_root(products)) is None:
        return None
    count, varies = products[0, 0], products.diagonal()[1:] > 0
    return Summary(int(count), centre, products[0, 1:] / count, triangle[1:, 1:] * varies)


def _by_reflections(values: Floats, targets: Floats) -> Summary:
    size, parts = max(_BLOCK_ROWS, 8 * values.shape[1]), []
    for at in range(0, len(values), size):
        centred = np.column_stack([values[at : at + size], targets[at : at + size]]).astype(float, copy=False)
        origin = centred[0].copy()
        centred -= origin
        offsets = np.ones(len(centred)) @ centred / len(centred)
        centred -= offsets
        parts.append(Summary(len(centred), origin, offsets, _triangle(centred)))
    return _merged(parts)


def _triangle(values: Floats) -> Floats:
    """QR's R, unless `values` are already as short."""
    # NumPy's QR takes so few columns one at a time, which is three times as slow.
    from scipy.linalg.lapack import dgeqrt

    rows, width = values.shape
    if rows <= width:
        return values
    reflected: Floats = dgeqrt(min(_PANEL_COLUMNS, width), values)[0]
    return np.triu(reflected[:width])
