"""The functions that a statistic may call, and what each takes."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from ...arrays import Booleans, Floats
from ...errors import quoted, suggestion
from ...stats.bootstrap.aggregated import Aggregate
from ...stats.bootstrap.moments import (
    Mean,
    Moment,
    OfCovariances,
    Spread,
    Sum,
    correlation,
    covariance,
    deviation,
    eigenvalue,
)
from ...stats.bootstrap.orders import Order, quantile, trimmed
from .syntax import Node, fault

MAX_COLUMNS = 20
_FUNCTIONS = ("log", "exp", "sqrt", "abs")

Maker = Callable[[Floats, Booleans, float], Aggregate]
"""From [columns, rows] values, the rows that pass the filter, and the setting."""


@dataclass(frozen=True)
class Signature:
    make: Maker
    arguments: str = "x"
    counts: range = range(1, 2)
    """How many arguments it may have."""
    setting: int | None = None
    """Which of them is a fixed number."""
    highest: float = 0
    """The most that the setting may be."""
    fewest_rows: int = 1
    level: float | None = None
    """Of a quantile whose level is not its setting."""


def _spread(function: OfCovariances, arguments: str = "x", count: int = 1) -> Signature:
    counts = range(count, count + 1)
    return Signature(lambda values, kept, _: Spread(values, kept, function), arguments, counts, fewest_rows=2)


def _quantile(values: Floats, kept: Booleans, level: float) -> Order:
    return Order(values[0], kept, partial(quantile, level))


def _trimmed_mean(values: Floats, kept: Booleans, share: float) -> Order:
    return Order(values[0], kept, partial(trimmed, share))


def _eigenvalue(values: Floats, kept: Booleans, rank: float) -> Spread:
    return Spread(values, kept, partial(eigenvalue, int(rank)))


AGGREGATES = {
    "mean": Signature(lambda values, kept, _: Mean(values, kept)),
    "sum": Signature(lambda values, kept, _: Sum(values, kept), fewest_rows=0),
    "count": Signature(lambda values, kept, _: Moment(values, kept), "where x > 0", range(1), fewest_rows=0),
    "var": _spread(covariance),
    "sd": _spread(deviation),
    "cov": _spread(covariance, "x, y", 2),
    "corr": _spread(correlation, "x, y", 2),
    "median": Signature(_quantile, level=0.5),
    "min": Signature(_quantile, level=0),
    "max": Signature(_quantile, level=1),
    "quantile": Signature(_quantile, "x, 0.9", range(2, 3), setting=1, highest=1),
    "trimmed_mean": Signature(_trimmed_mean, "x, 0.1", range(2, 3), setting=1, highest=0.5),
    "eigenvalue": Signature(_eigenvalue, "0, x, y", range(2, MAX_COLUMNS + 2), 0, fewest_rows=2),
}


def function_of(node: Node) -> str:
    """The name of an operation that is no aggregate, once it is seen to be called rightly."""
    name = str(node.value)
    if node.kind == "call" and name not in _FUNCTIONS:
        nearest = suggestion(name, [*AGGREGATES, *_FUNCTIONS])
        raise fault(node.place, f"{quoted(name)} is not a function; {nearest}", "unknown_function")
    if node.kind == "call" and (len(node.operands) != 1 or node.where):
        raise fault(node.place, f"{name} takes one argument and no filter")
    return name
