"""Arithmetic over aggregates: its values, its slopes, and its changes when the aggregates change."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ...arrays import Floats

ROUNDING = 16 * float(np.finfo(np.float64).eps)
"""A sum that is smaller than this share of its parts is taken for zero."""

_SLIGHT = 1e-6


class Operation(NamedTuple):
    apply: Callable[..., Any]
    slopes: Callable[..., tuple[Any, ...]]
    """With respect to each operand."""

    def __call__(self, *operands: Floats) -> Floats:
        """NaN for all that is not finite, so that no later step makes a number of it, as 1 / ∞ would."""
        values = self.apply(*operands)
        return np.where(np.isfinite(values), values, np.nan)


OPERATIONS = {
    "+": Operation(np.add, lambda *_: (1, 1)),
    "-": Operation(np.subtract, lambda *_: (1, -1)),
    "*": Operation(np.multiply, lambda a, b: (b, a)),
    "/": Operation(np.divide, lambda a, b: (1 / b, -a / b / b)),
    # NaN to the power of 0 is 1, as is 1 to the power of NaN.
    "^": Operation(lambda a, b: a**b + 0 * a * b, lambda a, b: (b * a ** (b - 1), a**b * np.log(a))),
    "negative": Operation(np.negative, lambda _: (-1,)),
    "log": Operation(np.log, lambda a: (1 / a,)),
    "exp": Operation(np.exp, lambda a: (np.exp(a),)),
    "sqrt": Operation(np.sqrt, lambda a: (0.5 / np.sqrt(a),)),
    "abs": Operation(np.abs, lambda a: (np.sign(a),)),
}


@dataclass(frozen=True)
class Applied:
    operation: str
    operands: tuple[Formula, ...]

    def of(self, *operands: Floats) -> Floats:
        values = OPERATIONS[self.operation](*operands)
        return without_noise(values, np.abs(operands[0])) if self.operation in ("+", "-") else values


Formula = Applied | float | Hashable
"""Anything but an operation or a number stands for an aggregate."""


def without_noise(values: Floats, scale: Floats | float) -> Floats:
    """Zero where `values` are only the rounding of numbers of this `scale`, so that a division fails."""
    return np.where(np.abs(values) <= ROUNDING * scale, 0, values)


def aggregates_in(formula: Formula) -> Iterator[Any]:
    if isinstance(formula, Applied):
        for operand in formula.operands:
            yield from aggregates_in(operand)
    elif not isinstance(formula, float):
        yield formula


def evaluate(formula: Formula, values: Mapping[Any, Floats]) -> tuple[Floats, dict[Any, Any]]:
    """From each aggregate's values: the formula's, and its slopes with respect to each aggregate."""
    if isinstance(formula, float):
        return np.array(formula), {}
    if not isinstance(formula, Applied):
        return values[formula], {formula: 1.0}
    operands, inner = zip(*[evaluate(operand, values) for operand in formula.operands], strict=True)
    slopes: dict[Any, Any] = {}
    for outer, own in zip(OPERATIONS[formula.operation].slopes(*operands), inner, strict=True):
        for aggregate, slope in own.items():
            slopes[aggregate] = slopes.get(aggregate, 0) + outer * slope
    return formula.of(*operands), slopes


class Change(NamedTuple):
    before: Floats
    after: Floats
    steps: Floats
    """`after` less `before`, with the digits that subtracting them would lose."""


def changed(formula: Formula, change_of: Callable[[Any], Change]) -> Change:
    """From the changes of the aggregates, that of the formula."""
    if isinstance(formula, float):
        return Change(np.array(formula), np.array(formula), np.array(0.0))
    if not isinstance(formula, Applied):
        return change_of(formula)
    before, after, steps = zip(*[changed(operand, change_of) for operand in formula.operands], strict=True)
    old, new, slopes = formula.of(*before), formula.of(*after), OPERATIONS[formula.operation].slopes
    # A slight change keeps its digits by the trapezoid rule.
    trapezoid, slight = np.array(0.0), np.isfinite(new)
    for start, step, first, last in zip(before, steps, slopes(*before), slopes(*after), strict=True):
        trapezoid = trapezoid + np.where(step == 0, 0, step * (first + last) / 2)
        slight = slight & (np.abs(step) <= _SLIGHT * np.abs(start))
    return Change(old, new, np.where(slight, trapezoid, new - old))
