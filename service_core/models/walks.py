"""Rows going down trees.

A walk is one row going down one tree. A single walk waits on memory and guesses its branches wrong, so
hundreds take each step together, and a step has no branch. Each asks for its next node as it steps, and
by its next turn that node is in the processor's cache.
"""

from typing import Any

import numpy as np
from llvmlite import ir  # type: ignore[import-untyped]
from numba import extending, types
from numba.core import cgutils
from numpy.typing import NDArray

from ..arrays import Floats, Integers
from ..kernels import kernel

Nodes = NDArray[Any]
# Numba tests every signed index for being negative.
Unsigned = NDArray[np.uint32]
Sides = NDArray[np.uint8]

_WALKS = 256
# The lines of the walks' state. A walk that still moves is listed in the last two.
_ROW, _FIRST_READING, _FIRST_MARGIN, _OPERAND, _MOVING, _POSITION = range(6)


def _typed_prefetch(_: Any, array: Any, place: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        start = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(start, arguments[1:]), cgutils.voidptr_t)
        to_read, to_keep, as_data = map(cgutils.int32_t, (0, 3, 1))
        shape = ir.FunctionType(ir.VoidType(), [address.type, *[cgutils.int32_t] * 3])
        hint = builder.module.declare_intrinsic("llvm.prefetch", [address.type], shape)
        builder.call(hint, [address, to_read, to_keep, as_data])

    return types.void(array, types.uintp), emit


_prefetch: Any = extending.intrinsic(_typed_prefetch)
"""Start loading an array's element, counted as if it were flat, without waiting for it."""


@kernel
def walked_margins(
    readings: Floats,
    codes: Unsigned,
    nodes: Nodes,
    roots: Integers,
    tables: Unsigned,
    sides: Sides,
    leaves: Floats,
    filled: Integers,
    first_margins: Integers,
    baseline: Floats,
    divisor: float,
) -> Floats:
    """The arguments are as in `Trees`. `filled` is what `filled_columns` gives, or empty to add every one."""
    margins = np.empty((len(readings), len(baseline)))
    for row, margin in np.ndindex(margins.shape):
        margins[row, margin] = baseline[margin]
    state = np.empty((6, _WALKS), np.uint32)
    # Walks are taken tree by tree, so a batch shares one tree's nodes and a lone row spans many trees.
    row = tree = 0
    for remaining in range(len(readings) * len(roots), 0, -_WALKS):
        walks, moving = min(remaining, _WALKS), np.uint64(0)
        for walk in range(walks):
            state[_ROW, walk], state[_FIRST_READING, walk] = row, row * readings.shape[1]
            state[_FIRST_MARGIN, walk], root = first_margins[tree], nodes[roots[tree]]
            state[_OPERAND, walk] = root["operand"]
            state[_MOVING, moving], state[_POSITION, moving] = walk, roots[tree]
            moving += np.uint64(root["left"] != 0)
            row, tree = (row + 1, tree) if row + 1 < len(readings) else (0, tree + 1)
        _descend(readings.reshape(-1), codes.reshape(-1), nodes, tables, sides, state, moving)
        _add_leaves(margins, leaves, filled, state, walks)
    margins /= divisor
    return margins


@kernel
def _descend(
    readings: Floats,
    codes: Unsigned,
    nodes: Nodes,
    tables: Unsigned,
    sides: Sides,
    state: Unsigned,
    count: np.uint64,
) -> None:
    """Step the first `count` moving walks until each has the operand of its leaf."""
    firsts, operands = state[_FIRST_READING], state[_OPERAND]
    moving, positions = state[_MOVING], state[_POSITION]
    while count:
        stepping, count = count, np.uint64(0)
        for i in range(stepping):
            walk, at = moving[i], positions[i]
            node = nodes[at]
            operand, left = node["operand"], node["left"]
            # A leaf goes through the motions too, on the first reading and the first side.
            is_split = np.uint64(left != 0)
            reading = firsts[walk] + operand * is_split
            side = np.uint32(readings[reading] > node["threshold"])
            if len(tables):
                side |= sides[(tables[at] + codes[reading]) * is_split]
            _prefetch(nodes, left + side)
            operands[walk], moving[count], positions[count] = operand, walk, left + side
            count += is_split


@kernel
def _add_leaves(margins: Floats, leaves: Floats, filled: Integers, state: Unsigned, walks: int) -> None:
    width = np.uint64(leaves.shape[1])
    for walk in range(walks):
        _prefetch(leaves, state[_OPERAND, walk] * width)
    for walk in range(walks):
        row, first, leaf = state[_ROW, walk], state[_FIRST_MARGIN, walk], state[_OPERAND, walk]
        if width == 1:
            margins[row, first] += leaves[leaf, 0]
        elif len(filled):
            for entry in range(filled[leaf], filled[leaf + 1]):
                margins[row, first + filled[entry]] += leaves[leaf, filled[entry]]
        else:
            for column in range(width):
                margins[row, first + column] += leaves[leaf, column]


def filled_columns(leaves: Floats) -> Integers:
    """Where each leaf's list starts in this array, and the last ends; then the lists of non-zero columns."""
    owners, columns = leaves.nonzero()
    starts = np.searchsorted(owners, np.arange(len(leaves) + 1))
    return np.concatenate([starts + len(starts), columns])
