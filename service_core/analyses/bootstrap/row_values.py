"""What the inside of an aggregate comes to in each row. NaN is a value that is missing or not finite."""

from collections.abc import Callable
from functools import reduce

import numpy as np
import polars as pl

from ...arrays import Booleans, Floats
from ...errors import quoted, suggestion
from ...stats.bootstrap.formulas import OPERATIONS
from ...tables.cells import BadCell, Levels, seconds, spelling
from ...tables.frames import column_type, describe_features, frame_rows, nan_as_null
from .aggregates import AGGREGATES, function_of
from .syntax import COMPARISONS, Node, fault

_COMPARE = dict(
    zip(
        COMPARISONS,
        (np.equal, np.not_equal, np.less, np.less_equal, np.greater, np.greater_equal),
        strict=True,
    )
)
# As in SQL, a side that settles the matter does so even when the other is unknown.
_LOGIC: dict[str, Callable[..., Floats]] = {
    "and": lambda a, b: np.where((a == 0) | (b == 0), 0.0, a * b),
    "or": lambda a, b: np.where((a == 1) | (b == 1), 1.0, a + b),
    "not": lambda a: 1 - a,
}


class RowValues:
    def __init__(self, table: pl.DataFrame) -> None:
        self.table = table

    def gaps(self, node: Node) -> Booleans:
        """Whether each row lacks a column that `node` reads."""
        each = (nan_as_null(self.table[name]).is_null().to_numpy() for name in set(node.columns()))
        return reduce(np.logical_or, each, np.zeros(self.table.height, bool))

    @np.errstate(all="ignore")
    def numbers(self, node: Node) -> Floats:
        name = str(node.value)
        if node.kind == "literal":
            if isinstance(node.value, str):
                raise fault(node.place, f"{quoted(name)} is text, not a number; a column goes in `backticks`")
            return np.full(self.table.height, float(node.value))
        if node.kind == "column":
            return self._column(node)
        if node.kind == "call" and name in AGGREGATES:
            raise fault(node.place, f"{name} cannot stand inside another aggregate")
        if name in _LOGIC:
            return _LOGIC[name](*map(self.truths, node.operands))
        if name in _COMPARE:
            left, right = self._sides(node)
            return np.where(np.isnan(left) | np.isnan(right), np.nan, _COMPARE[name](left, right))
        return OPERATIONS[function_of(node)](*map(self.numbers, node.operands))

    def truths(self, node: Node) -> Floats:
        values = self.numbers(node)
        if ((values != 0) & (values != 1) & ~np.isnan(values)).any():
            raise fault(node.place, "expected a condition, such as `x > 0`, not numbers other than 0 and 1")
        return values

    def _column(self, node: Node) -> Floats:
        column, name = self.table[str(node.value)], quoted(node.value)
        if column_type(column) == "datetime":
            raise fault(node.place, f'{name} holds dates, not numbers; compare it, as in >= "2024-01-31"')
        if column_type(column) == "category" and column.dtype != pl.Boolean:
            example = quoted(next(iter(column.drop_nulls()), ""))
            raise fault(node.place, f"{name} holds categories, not numbers; compare it, as in == {example}")
        values = column.cast(pl.Float64).to_numpy()
        return np.where(np.isfinite(values), values, np.nan)

    def _type(self, node: Node) -> str:
        return column_type(self.table[str(node.value)]) if node.kind == "column" else "number"

    def _sides(self, comparison: Node) -> tuple[Floats, Floats]:
        left, right = comparison.operands
        if "datetime" in (types := (self._type(left), self._type(right))):
            return self._moments(left), self._moments(right)
        if "category" in types and comparison.value in ("==", "!="):
            column, other = (left, right) if types[0] == "category" else (right, left)
            if other.kind == "literal" or self._type(other) == "category":
                return self._codes(str(column.value), other)
        return self.numbers(left), self.numbers(right)

    def _moments(self, node: Node) -> Floats:
        if self._type(node) == "datetime":
            return frame_rows(self.table, describe_features(self.table, [str(node.value)])).values[:, 0]
        if node.kind != "literal" or not str(node.value).strip():
            raise fault(node.place, 'a date can be compared only with a date, such as "2024-01-31"')
        try:
            return np.array(seconds(node.value))
        except BadCell as error:
            raise fault(node.place, f"{quoted(node.value)} {error}") from None

    def _codes(self, name: str, other: Node) -> tuple[Floats, Floats]:
        (feature,) = describe_features(self.table, [name])
        codes = frame_rows(self.table, [feature]).values[:, 0]
        if other.kind == "column":
            alike = feature.model_copy(update={"name": other.value})
            return codes, frame_rows(self.table, [alike]).values[:, 0]
        if (code := Levels(feature.levels).code(other.value, {})) < len(feature.levels):
            return codes, np.array(code)
        nearest = suggestion(spelling(other.value), feature.levels)
        raise fault(
            other.place, f"{quoted(name)} is never {quoted(other.value)}; {nearest}", "unknown_category"
        )
