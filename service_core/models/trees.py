"""The head of a tree ensemble, stored in a layout in which a step down a tree needs no branch.

- Siblings are adjacent: a split's next node is its `left`, plus one to go right.
- A split asks one thing, whether a reading is above its threshold. A reading is an input column with its
  missing values put at one end, so a column is read twice if its splits disagree on which.
- A split on a category has a threshold that nothing is above, and a table of `sides` by code instead.
"""

import math
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from ..arrays import Floats, Integers
from ..kernels import kernel
from ..parts import Indices, Matrix, Part, Stored, Vector
from .leaf_masks import may_pay, sums_by_masks
from .soundness import Width, require, require_below, require_same_length
from .walks import Nodes, Sides, Unsigned, filled_columns, walked_margins

NODE = np.dtype([("threshold", np.float64), ("operand", np.uint32), ("left", np.uint32)])
"""A split's `operand` is its reading. A leaf has a `left` of 0, and its `operand` is its row of `leaves`."""

LARGEST = float(np.finfo(np.float64).max)
"""Where a reading is capped, so that only a missing value is ever above this threshold."""

NEAR_ZERO = float(np.float32(1e-35))
"""LightGBM takes a value of at most this size for zero."""

_MICROSECONDS_PER_STEP = 0.004
# With fewer zeros than this to each other value in the leaves, adding them is quicker than skipping them.
_ZEROS_WORTH_SKIPPING = 15
_EVERY_COLUMN = np.empty(0, np.int64)


class Trees(Part):
    """The margins are (`baseline` + the leaf that a row reaches in each tree, in order) / `divisor`."""

    kind: Literal["trees"] = "trees"
    inputs: Width
    columns: Indices
    """For each reading, its input column."""
    fills: Vector
    """For each reading, what a missing value counts as: -inf to go left, inf to go right."""
    level_counts: Indices
    """For each reading, how many codes its splits tell apart; 0 for a number."""
    nodes: Annotated[Nodes, Stored(NODE)]
    """Tree after tree, each node before its children."""
    roots: Indices
    tables: Annotated[Unsigned, Stored(np.uint32)]
    """For each node, where its table starts in `sides`. Empty if no split is on a category."""
    sides: Annotated[Sides, Stored(np.uint8)]
    """1 to go right. A table has an entry for each code, one for any other value, and one for none."""
    leaves: Matrix
    """A leaf's row is added to as many margins as it has columns."""
    first_margins: Indices
    """For each tree, the first margin that its leaves are added to."""
    baseline: Vector
    divisor: float
    zero_is_missing: Indices = Field(default_factory=lambda: np.empty(0, np.int64))
    """The input columns in which zero means no value."""

    # A forest's leaf holds few of many classes.
    _filled: Integers = _EVERY_COLUMN

    @model_validator(mode="after")
    def _check(self) -> Self:
        require_same_length(self.columns, self.fills, self.level_counts)
        require_same_length(self.roots, self.first_margins)
        require(len(self.columns) <= 3 * self.inputs, "a column is read in more than three ways")
        require(len(self.tables) in (0, len(self.nodes)), "each node needs one table")
        require_below(self.columns, self.inputs, "a column")
        require_below(self.zero_is_missing, self.inputs, "a column")
        require_below(self.level_counts, max(len(self.sides), 1), "a count of levels")
        require_below(self.sides, 2, "a side")
        require_below(self.roots, len(self.nodes), "a root")
        require_below(self.first_margins, self.outputs - self.leaves.shape[1] + 1, "a tree's margin")
        require(len(self.roots) and (np.diff(self.roots) > 0).all(), "the roots are not in order")
        require(
            _are_sound(
                self.nodes, self.roots, self.tables, self.level_counts, len(self.sides), len(self.leaves)
            ),
            "a node's index is out of range",
        )
        zeros = self.leaves.shape[1] > _ZEROS_WORTH_SKIPPING and np.count_nonzero(self.leaves == 0)
        if zeros > _ZEROS_WORTH_SKIPPING * (self.leaves.size - zeros):
            self._filled = filled_columns(self.leaves)
        return self

    @property
    def outputs(self) -> int:
        return len(self.baseline)

    @property
    def row_cost(self) -> float:
        depth = math.log2(len(self.nodes) / len(self.roots))
        # Deeper trees fall out of the processor's caches, so each of their steps costs more too.
        steps = depth * max(1, depth / 4) + int(self.leaves.shape[1]) / 4
        return len(self.roots) * steps * _MICROSECONDS_PER_STEP

    def apply(self, values: Floats) -> Floats:
        if len(self.zero_is_missing):
            values = _blank_zeros(values, self.zero_is_missing)
        readings, codes = _read(values, self.columns, self.fills, self.level_counts)
        if may_pay(self, len(values)) and (sums := sums_by_masks(self, readings, codes)) is not None:
            return sums / self.divisor
        return walked_margins(
            readings,
            codes,
            self.nodes,
            self.roots,
            self.tables,
            self.sides,
            self.leaves,
            self._filled if self.leaves.shape[1] > _ZEROS_WORTH_SKIPPING else _EVERY_COLUMN,
            self.first_margins,
            self.baseline,
            self.divisor,
        )


@kernel
def _are_sound(
    nodes: Nodes, roots: Integers, tables: Unsigned, level_counts: Integers, side_count: int, leaf_count: int
) -> bool:
    """Whether every walk stays inside the arrays, and moves forward in its own tree until it ends."""
    for tree, root in enumerate(roots):
        end = roots[tree + 1] if tree + 1 < len(roots) else len(nodes)
        for at in range(root, end):
            operand, left = nodes[at]["operand"], nodes[at]["left"]
            if left == 0:
                sound = operand < leaf_count
            else:
                sound = at < left < end - 1 and operand < len(level_counts)
                if sound and len(tables):
                    sound = tables[at] + level_counts[operand] + 2 <= side_count
            if not sound:
                return False
    return True


def _blank_zeros(values: Floats, columns: Integers) -> Floats:
    blanked, chosen = values.copy(), values[:, columns]
    blanked[:, columns] = np.where(np.abs(chosen) <= NEAR_ZERO, np.nan, chosen)
    return blanked


@kernel
def _read(
    values: Floats, columns: Integers, fills: Floats, level_counts: Integers
) -> tuple[Floats, Unsigned]:
    """Each row's readings, and its place in a table of sides (0 for a number). Both [rows, readings]."""
    readings = np.empty((len(values), len(columns)))
    codes = np.zeros((len(values), len(columns)), np.uint32)
    for row in range(len(values)):
        for i, count in enumerate(level_counts):
            value = values[row, columns[i]]
            readings[row, i] = fills[i] if np.isnan(value) else min(value, LARGEST)
            if count:
                codes[row, i] = int(value) if 0 <= value < count else count + np.isnan(value)
    return readings, codes
