"""One statistic, checked against its table: its calls of aggregates, and the rows that it can use."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass

import numpy as np

from ...arrays import Booleans, Floats
from ...errors import Invalid, listed
from ...stats.bootstrap.aggregated import Aggregate
from ...stats.bootstrap.formulas import OPERATIONS, Applied, Formula, aggregates_in, evaluate
from .aggregates import AGGREGATES, Signature, function_of
from .row_values import RowValues
from .syntax import Node, fault, parse


@dataclass(frozen=True)
class Call:
    node: Node
    signature: Signature
    columns: tuple[Node, ...]
    setting: float

    @classmethod
    def of(cls, node: Node) -> Call:
        name, columns = str(node.value), list(node.operands)
        signature = AGGREGATES[name]
        if name == "count" and [column.kind for column in columns] == ["column"]:
            # Whatever its type, a column equals itself wherever it has a value.
            return cls(node, signature, (Node("operator", "==", node.place, 2 * node.operands),), 0)
        if len(columns) not in (counts := signature.counts):
            wanted = f"{counts[0]} to {counts[-1]}" if len(counts) > 1 else counts[0]
            rule = f"{name} takes {wanted} argument{'s' * (wanted != 1)}, not {len(columns)}"
            raise fault(node.place, f"{rule}, as in {name}({signature.arguments})")
        if signature.setting is None:
            return cls(node, signature, tuple(columns), signature.level or 0)
        given = columns.pop(signature.setting)
        setting, highest = _constant(given), signature.highest or len(columns) - 1
        if not (0 <= setting <= highest and (signature.highest or setting.is_integer())):
            rule = f"{name} needs a fixed {'' if signature.highest else 'whole '}number from 0 to {highest}"
            value = "" if np.isnan(setting) else f", not {setting:g}"
            raise fault(given.place, f"{rule}{value}, as in {name}({signature.arguments})")
        return cls(node, signature, tuple(columns), setting)

    @property
    def terms(self) -> int:
        """About how many numbers it keeps for each row."""
        width = len(self.columns)
        return 1 + width + (width * (width + 1) // 2 if self.signature.fewest_rows > 1 else 0)

    def read(self, table: RowValues) -> tuple[Floats, Booleans, Booleans]:
        """[columns, rows] values; which rows pass the filter; and which lack a value that is needed."""
        height, where = table.table.height, self.node.where
        passes = table.truths(where) if where else np.ones(height)
        values = np.array([table.numbers(column) for column in self.columns]).reshape(-1, height)
        unknown = [np.isnan(passes), *(np.isnan(values) & (passes == 1))]
        for node, rows in zip((where, *self.columns), unknown, strict=True):
            if node and rows.any() and (faulty := np.flatnonzero(rows & ~table.gaps(node))).size:
                name = next(node.columns(), None)
                cell = f", where {listed([name])} is {table.table[name][int(faulty[0])]}" if name else ""
                detail = f"the value is not finite in row {faulty[0]}{cell}; leave such rows out with `where`"
                raise fault(node.place, detail, "not_finite")
        return values, passes == 1, np.logical_or.reduce(unknown)

    def aggregate(self, table: RowValues, rows: Booleans) -> Aggregate:
        values, kept, _ = self.read(table)
        return self.signature.make(values.compress(rows, axis=1), kept[rows], self.setting)


@dataclass(frozen=True)
class Statistic:
    tree: Node
    calls: tuple[Call, ...]

    @classmethod
    def of(cls, text: str, table: RowValues) -> Statistic:
        tree = parse(text, table.table.columns)
        if calls := tuple(dict.fromkeys(aggregates_in(_formula(tree, Call.of)))):
            return cls(tree, calls)
        raise Invalid("invalid_statistic", "it needs an aggregate of the rows, such as mean(x)")

    def usable_rows(self, table: RowValues, drawable: Booleans) -> Booleans:
        """Those of the `drawable` that lack nothing that any of its aggregates needs."""
        kept, lacking = zip(*(call.read(table)[1:] for call in self.calls), strict=True)
        rows: Booleans = drawable & ~np.logical_or.reduce(lacking)
        if (count := rows.sum()) < 2:
            names = listed(dict.fromkeys(self.tree.columns())) or "it"
            raise Invalid(
                "too_few_rows", f"there must be 2 rows or more with values for {names}, not {count}"
            )
        for call, own in zip(self.calls, kept, strict=True):
            if (count := (own & rows).sum()) < (needed := call.signature.fewest_rows):
                detail = f"{call.node.value} needs {needed} or more rows, and its filter leaves {count}"
                raise fault(call.node.place, detail, "too_few_rows")
        return rows

    def formula(self, aggregate: Callable[[Call], Aggregate]) -> Formula:
        return _formula(self.tree, lambda node: aggregate(Call.of(node)))


def _formula(node: Node, aggregate: Callable[[Node], Hashable]) -> Formula:
    if node.kind == "call" and node.value in AGGREGATES:
        return aggregate(node)
    if isinstance(node.value, float):
        return node.value
    if node.kind in ("call", "operator") and function_of(node) in OPERATIONS:
        return Applied(str(node.value), tuple(_formula(operand, aggregate) for operand in node.operands))
    raise fault(node.place, f"{listed([node.value])} can stand only inside an aggregate, such as mean(…)")


@np.errstate(all="ignore")
def _constant(node: Node) -> float:
    """NaN if it depends on the rows."""
    return np.nan if list(node.columns()) else float(evaluate(_formula(node, lambda _: np.nan), {})[0])
