"""Many rows through small trees without walking them, after QuickScorer (Lucchese and others, 2015).

A tree's leaves are bits, in order. A split that sends a row right rules out the leaves on its left,
and the row's leaf is the first that no split rules out. What one reading rules out, in every tree at once,
depends only on where it falls among the thresholds, so it is a line of a table.
"""

from typing import TYPE_CHECKING, Any

import numpy as np
from numba.cpython.unsafe import numbers
from numpy.typing import NDArray

from ..arrays import Floats, Integers
from ..kernels import kernel

if TYPE_CHECKING:
    from .trees import Trees

Masks = NDArray[np.uint64]

# Numba's signature for it counts an argument that only the compiler passes.
_trailing_zeros: Any = numbers.trailing_zeros

_BITS = 64
_ALL = np.uint64(2**_BITS - 1)
# Past these, the table falls out of the processor's caches, or a row reads too much of it.
_MOST_MASKS = 2**20
_MOST_READINGS = 32
# With fewer, building the table and placing the rows in it take longer than they save.
_FEWEST_ROWS = 4096
_FEWEST_TREES = 32


def may_pay(trees: Trees, rows: int) -> bool:
    return (
        rows >= _FEWEST_ROWS
        and len(trees.roots) >= _FEWEST_TREES
        and len(trees.columns) <= _MOST_READINGS
        and len(trees.nodes) < 2 * _BITS * len(trees.roots)
    )


def sums_by_masks(trees: Trees, readings: Floats, codes: NDArray[np.uint32]) -> Floats | None:
    """The margins before division, equal to the walk's to the last bit; or None where that is faster."""
    nodes, counts, width = trees.nodes, trees.level_counts, len(trees.roots)
    # Nodes before the first root are never walked, so their indices were never checked.
    if trees.roots[0]:
        return None
    splits = np.flatnonzero(nodes["left"])
    operands, thresholds = nodes["operand"][splits], nodes["threshold"][splits]
    edges = [np.unique(thresholds[operands == reading]) for reading in range(len(counts))]
    # A reading has a line for each gap between its edges, and then a category has one for each code.
    edge_starts = np.cumsum([0, *map(len, edges)])
    code_lines = np.where(counts > 0, counts + 2, 0)
    starts = np.cumsum([0, *(np.diff(edge_starts) + 1 + code_lines)])
    if starts[-1] * width > _MOST_MASKS or starts[-1] > 2 * len(readings):
        return None
    firsts, sizes = _spans(lefts := nodes["left"].astype(np.int64))
    if sizes.max() > _BITS:
        return None

    owners, ends = np.searchsorted(trees.roots, np.arange(len(nodes)), "right") - 1, lefts == 0
    leaf_rows = np.zeros((width, _BITS), np.uint32)
    leaf_rows[owners[ends], firsts[ends]] = nodes["operand"][ends]
    kept = ~(~(_ALL << sizes[lefts].astype(np.uint64)) << firsts.astype(np.uint64))
    masks = np.full((starts[-1], width), _ALL)
    for reading, own_edges in enumerate(edges):
        own = splits[operands == reading]
        by_gap, by_code = np.split(masks[starts[reading] : starts[reading + 1]], [len(own_edges) + 1])
        above = np.searchsorted(own_edges, nodes["threshold"][own]) + 1
        np.bitwise_and.at(by_gap, (above, owners[own]), kept[own])
        np.bitwise_and.accumulate(by_gap, out=by_gap)
        if len(by_code) and len(trees.tables):
            split, code = trees.sides[trees.tables[own, None] + np.arange(len(by_code))].nonzero()
            np.bitwise_and.at(by_code, (code, owners[own[split]]), kept[own[split]])
    lines = _lines(
        readings, codes, np.concatenate([np.empty(0), *edges]), edge_starts, starts, np.flatnonzero(counts)
    )
    return _add_first_leaves(lines, masks, leaf_rows, trees.leaves, trees.first_margins, trees.baseline)


@kernel
def _spans(lefts: Integers) -> tuple[Integers, Integers]:
    """For each node, the place of its first leaf in its tree, and how many it has: at most one too many."""
    firsts, sizes = np.zeros(len(lefts), np.int64), np.ones(len(lefts), np.int64)
    for at in range(len(lefts) - 1, -1, -1):
        if lefts[at]:
            sizes[at] = min(sizes[lefts[at]] + sizes[lefts[at] + 1], _BITS + 1)
    for at, left in enumerate(lefts):
        if left:
            firsts[left] = firsts[at]
            firsts[left + 1] = firsts[at] + sizes[left]
    return firsts, sizes


@kernel
def _lines(
    readings: Floats,
    codes: NDArray[np.uint32],
    edges: Floats,
    edge_starts: Integers,
    starts: Integers,
    categories: Integers,
) -> NDArray[np.uint32]:
    """Each row's lines of the table: one for each reading, and another for each category."""
    lines = np.empty((readings.shape[1] + len(categories), len(readings)), np.uint32)
    for reading in range(readings.shape[1]):
        own, values, gaps = (
            edges[edge_starts[reading] : edge_starts[reading + 1]],
            readings[:, reading].copy(),
            lines[reading],
        )
        for row in range(len(values)):
            gaps[row] = 0
        # All rows take each step of the bisection together, so that no step waits on the last.
        span = len(own)
        while span:
            step = (span + 1) // 2
            for row in range(len(values)):
                gaps[row] += step * (values[row] > own[np.uint32(gaps[row] + step - 1)])
            span -= step
        for row in range(len(values)):
            gaps[row] += starts[reading]
    for place, reading in enumerate(categories):
        first = starts[reading] + edge_starts[reading + 1] - edge_starts[reading] + 1
        for row in range(len(readings)):
            lines[readings.shape[1] + place, row] = first + codes[row, reading]
    return lines


@kernel
def _add_first_leaves(
    lines: NDArray[np.uint32],
    masks: Masks,
    leaf_rows: NDArray[np.uint32],
    leaves: Floats,
    first_margins: Integers,
    baseline: Floats,
) -> Floats:
    margins, standing = np.empty((lines.shape[1], len(baseline))), np.empty(masks.shape[1], np.uint64)
    for row in range(lines.shape[1]):
        for tree in range(len(standing)):
            standing[tree] = _ALL
        for line in lines[:, row]:
            for tree in range(len(standing)):
                standing[tree] &= masks[line, tree]
        for margin in range(len(baseline)):
            margins[row, margin] = baseline[margin]
        for tree in range(len(standing)):
            leaf = leaf_rows[tree, _trailing_zeros(standing[tree])]
            for column in range(leaves.shape[1]):
                margins[row, np.uint32(first_margins[tree] + column)] += leaves[leaf, column]
    return margins
