"""From any library's trees, in the arrays that Treelite gives them, to the layout that `Trees` walks."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import treelite
from numpy.lib.stride_tricks import sliding_window_view

from ..arrays import Floats, Integers
from .links import Link
from .trees import LARGEST, NODE, Trees
from .walks import Nodes, Unsigned

Precision = type[np.float32] | type[np.float64]
Fields = Callable[[str], Any]
"""One tree's arrays, by their names in Treelite's format."""

_LINKS: dict[str, Link] = {
    "identity": "identity",
    "identity_multiclass": "identity",
    "exponential": "exponential",
    "sigmoid": "sigmoid",
    "softmax": "softmax",
}
# Treelite's `TreeNodeType` and `Operator`.
_LEAF, _NUMBER_SPLIT, _CATEGORY_SPLIT = 0, 1, 2
_LESS, _LESS_OR_EQUAL = 2, 3
_MOST_LEVELS = 100_000


class NotCompilable(Exception):
    """The message says why, in words for the model's owner."""


def read_trees(model: treelite.Model, *, precision: Precision) -> tuple[Trees, Link]:
    """`precision` is what the model's own library rounds a value to before comparing it."""
    header: Fields = model.get_header_accessor().get_field
    if header("postprocessor") not in _LINKS or header("sigmoid_alpha")[0] != 1:
        raise NotCompilable(f"this form of the link {header('postprocessor')} is not supported")
    if header("num_target")[0] != 1:
        raise NotCompilable("the model has more than one target")
    # A forest grows a tree for all margins at once, or as many trees for each.
    trees_per_margin = np.count_nonzero(header("class_id") <= 0)
    divisor = trees_per_margin if header("average_tree_output")[0] else 1
    head = Trees(
        **laid_out(trees_of(model), model.num_feature, precision),
        first_margins=np.maximum(header("class_id"), 0),
        baseline=header("base_scores") * divisor,
        divisor=divisor,
    )
    return head, _LINKS[header("postprocessor")]


def read_forest(trees: Sequence[Any], inputs: int) -> Trees:
    """The mean of scikit-learn's `Tree`s. Treelite would copy each node's share of every class, twice."""
    if any(tree.n_outputs != 1 for tree in trees):
        raise NotCompilable("the model has more than one target")
    layout = laid_out([_fields_of(tree) for tree in trees], inputs, np.float32)
    margins = layout["leaves"].shape[1]
    return Trees(
        **layout, first_margins=np.zeros(len(trees), np.int64), baseline=np.zeros(margins), divisor=len(trees)
    )


def _fields_of(tree: Any) -> Fields:
    count, width = tree.node_count, tree.value.shape[2]
    fields: dict[str, Callable[[], Any]] = {
        "cleft": lambda: tree.children_left,
        "cright": lambda: tree.children_right,
        "node_type": lambda: np.where(tree.children_left < 0, _LEAF, _NUMBER_SPLIT),
        "split_index": lambda: tree.feature,
        "cmp": lambda: np.full(count, _LESS_OR_EQUAL),
        "threshold": lambda: tree.threshold,
        "default_left": lambda: tree.missing_go_to_left,
        "leaf_value": tree.value.ravel,
        "leaf_vector": tree.value.ravel,
        "leaf_vector_begin": lambda: np.arange(count) * width,
        "leaf_vector_end": lambda: (np.arange(count) + (width > 1)) * width,
    }
    return lambda name: fields[name]()


def trees_of(model: treelite.Model) -> list[Fields]:
    return [model.get_tree_accessor(number).get_field for number in range(model.num_tree)]


def laid_out(trees: list[Fields], inputs: int, precision: Precision) -> dict[str, Any]:
    """The fields of `Trees` that take a row to its leaves."""
    layout = _Layout(_level_counts(trees, inputs), precision)
    for fields in trees:
        layout.add(fields)
    keys = np.array(list(layout.readings), np.int64)
    columns, missing_goes_right, by_category = keys // 4, keys // 2 % 2, keys % 2
    return {
        "inputs": inputs,
        "columns": columns,
        "fills": np.where(missing_goes_right, np.inf, -np.inf),
        "level_counts": layout.level_counts[columns] * by_category,
        "nodes": np.concatenate(layout.nodes),
        "roots": np.cumsum([0, *map(len, layout.nodes[:-1])]),
        "tables": np.concatenate(layout.tables) if by_category.any() else np.empty(0, np.uint32),
        "sides": np.frombuffer(b"".join(layout.table_starts), np.uint8),
        "leaves": np.concatenate(layout.leaves),
    }


def reachable_leaves(fields: Fields) -> Integers:
    """A tree's leaves, without those that pruning cut off."""
    order = _breadth_first(fields("cleft"), fields("cright"))
    leaves: Integers = order[fields("node_type")[order] == _LEAF]
    return leaves


class _Layout:
    """The arrays of `Trees`, as they grow by a tree at a time."""

    def __init__(self, level_counts: Integers, precision: Precision) -> None:
        self.level_counts = level_counts
        self.precision = precision
        self.nodes: list[Nodes] = []
        self.tables: list[Unsigned] = []
        self.leaves: list[Floats] = []
        self.readings: dict[int, int] = {}
        """By 4 × the column, plus 2 if a missing value goes right, plus 1 if it is read as a category."""
        self.shares: dict[bytes, int] = {}
        """For each distinct leaf with a value for every class, its row."""
        # Splits on numbers share the first table, which sends nothing right.
        self.table_starts = {bytes(2): 0}
        self.node_count, self.leaf_count, self.side_count = 0, 0, 2

    def add(self, fields: Fields) -> None:
        order = _breadth_first(fields("cleft"), fields("cright"))
        types = fields("node_type")[order]
        is_split = types != _LEAF
        nodes, tables = np.zeros(len(order), NODE), np.zeros(len(order), np.uint32)
        nodes["left"][is_split] = self.node_count + np.arange(1, len(order), 2)
        nodes["operand"][is_split] = self._readings_of(fields, order[is_split])
        nodes["operand"][~is_split] = self._leaf_rows_of(fields, order[~is_split])
        nodes["threshold"][types == _NUMBER_SPLIT] = self._thresholds_of(
            fields, order[types == _NUMBER_SPLIT]
        )
        nodes["threshold"][types == _CATEGORY_SPLIT] = np.inf
        tables[types == _CATEGORY_SPLIT] = self._tables_of(fields, order[types == _CATEGORY_SPLIT])
        self.nodes.append(nodes)
        self.tables.append(tables)
        self.node_count += len(nodes)

    def _readings_of(self, fields: Fields, splits: Integers) -> Integers:
        by_category = fields("node_type")[splits] == _CATEGORY_SPLIT
        missing_goes_right = (fields("default_left")[splits] == 0) & ~by_category
        keys = 4 * fields("split_index")[splits] + 2 * missing_goes_right + by_category
        distinct = np.flatnonzero(np.bincount(keys)).tolist()
        numbers = np.empty(max(distinct, default=0) + 1, np.int64)
        numbers[distinct] = [self.readings.setdefault(key, len(self.readings)) for key in distinct]
        return np.asarray(numbers[keys])

    def _leaf_rows_of(self, fields: Fields, leaves: Integers) -> Integers:
        starts, ends = (fields(f"leaf_vector_{end}")[leaves].astype(np.int64) for end in ("begin", "end"))
        if width := ends[0] - starts[0]:
            # Most leaves of a forest are pure, so a few rows of class shares serve them all.
            values = sliding_window_view(fields("leaf_vector"), width)[starts]
            keys = values.view(f"V{values.itemsize * width}").ravel().tolist()
            rows = np.array([self.shares.setdefault(key, len(self.shares)) for key in keys])
            distinct, firsts = np.unique(rows, return_index=True)
            values = values[firsts[distinct >= self.leaf_count]]
        else:
            values, rows = fields("leaf_value")[leaves, np.newaxis], self.leaf_count + np.arange(len(leaves))
        self.leaves.append(values)
        self.leaf_count += len(values)
        return rows

    def _thresholds_of(self, fields: Fields, splits: Integers) -> Floats:
        thresholds, operators = fields("threshold")[splits].astype(np.float64), fields("cmp")[splits]
        if ((operators != _LESS) & (operators != _LESS_OR_EQUAL)).any():
            raise NotCompilable("a split compares by neither < nor <=")
        thresholds = np.where(operators == _LESS, np.nextafter(thresholds, -np.inf), thresholds)
        if self.precision is np.float32:
            thresholds = _before_rounding(thresholds)
        capped: Floats = np.minimum(thresholds, LARGEST)
        return capped

    def _tables_of(self, fields: Fields, splits: Integers) -> list[int]:
        starts = []
        for split, column, codes in _category_splits(fields, splits):
            listed_go_right = fields("category_list_right_child")[split]
            sides = np.full(self.level_counts[column] + 2, not listed_go_right, np.uint8)
            sides[codes] = listed_go_right
            sides[-1] = not fields("default_left")[split]
            starts.append(self.table_starts.setdefault(sides.tobytes(), self.side_count))
            if starts[-1] == self.side_count:
                self.side_count += len(sides)
        return starts


def _category_splits(fields: Fields, splits: Integers) -> list[tuple[int, int, Unsigned]]:
    """Each split, with its column and the codes that it lists."""
    if not len(splits):
        return []
    columns, codes = fields("split_index"), fields("category_list")
    starts, ends = fields("category_list_begin"), fields("category_list_end")
    return [(split, columns[split], codes[starts[split] : ends[split]]) for split in splits]


def _level_counts(trees: list[Fields], inputs: int) -> Integers:
    """For each column, one more than the largest code that any split lists."""
    counts = np.ones(inputs, np.int64)
    for fields in trees:
        for _, column, codes in _category_splits(
            fields, np.flatnonzero(fields("node_type") == _CATEGORY_SPLIT)
        ):
            counts[column] = max(counts[column], int(codes.max(initial=0)) + 1)
    if counts.max() > _MOST_LEVELS:
        raise NotCompilable(f"a category has codes past {_MOST_LEVELS:,}")
    return counts


def _breadth_first(left: Integers, right: Integers) -> Integers:
    """A tree's nodes, level by level, so that the children of its i-th split are at 2i + 1 and 2i + 2."""
    children = np.column_stack([left, right])
    levels, count = [np.zeros(1, np.int64)], 0
    while len(levels[-1]):
        count += len(levels[-1])
        if count > len(children):
            raise NotCompilable("a tree has a node with two parents")
        below = children[levels[-1]].ravel()
        levels.append(below[below >= 0])
    return np.concatenate(levels)


def _before_rounding(thresholds: Floats) -> Floats:
    """The largest doubles that, rounded to single precision, are at most `thresholds`."""
    with np.errstate(over="ignore"):
        nearest = thresholds.astype(np.float32)
        below = np.where(nearest > thresholds, np.nextafter(nearest, -np.inf), nearest)
        halfway = (below.astype(np.float64) + np.nextafter(below, np.inf)) / 2
        return np.where(halfway.astype(np.float32) == below, halfway, np.nextafter(halfway, -np.inf))
