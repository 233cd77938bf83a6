"""A pipeline's columns as formulas in a row's features, and the few steps that work out all of them.

Terms of one kind and depth share a step, so a row costs the same few calls however many branches made them.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from ...arrays import Floats, Integers
from ..steps import Indicate, Lookup, Multiply, Rescale, Step

Kind = Literal["feature", "rescale", "lookup", "indicate", "multiply"]

_UNCHANGED = (math.nan, 1.0, 0.0, 1.0)
# A lookup passes over NaN, so a missing value comes to it as this, which no cell holds.
_MISSING_KEY = -math.inf


@dataclass(frozen=True, eq=False)
class Term:
    kind: Kind = "feature"
    operands: tuple[Term, ...] = ()
    constants: tuple[Any, ...] = ()
    depth: int = 0

    def filled(self, fill: float) -> Term:
        return self._then("rescale", fill, *_UNCHANGED[1:])

    def scaled(self, *, factor: float = 1.0, shift: float = 0.0, scale: float = 1.0) -> Term:
        if self.kind == "rescale" and self.constants[1:] == _UNCHANGED[1:]:
            return self.operands[0]._then("rescale", self.constants[0], factor, shift, scale)
        return self._then("rescale", math.nan, factor, shift, scale)

    def recoded(self, keys: Floats, replacements: Floats) -> Term:
        """`replacements` has one for each of the ascending `keys`, one for other values, and one for none."""
        *listed, otherwise, missing = replacements
        # The filled term is this one's alone, so its column can be replaced where it stands.
        return self.filled(_MISSING_KEY)._then("lookup", [_MISSING_KEY, *keys], [missing, *listed], otherwise)

    def equals(self, level: float) -> Term:
        """A level of NaN asks whether the value is missing."""
        return self._then("indicate", level)

    def times(self, other: Term) -> Term:
        return Term("multiply", (self, other), (), max(self.depth, other.depth) + 1)

    def _then(self, kind: Kind, *constants: Any) -> Term:
        return Term(kind, (self,), constants, self.depth + 1)


Columns = list[Term]
"""What each column of the matrix holds, between two steps."""


def steps_between(features: Columns, results: Columns) -> tuple[Step, ...]:
    layers = _layers(results)
    steps, held = [], features
    for number, layer in enumerate(layers):
        needed = {
            *results,
            *(each for later in layers[number + 1 :] for term in later for each in term.operands),
        }
        step, held = _STEPS[layer[0].kind](held, layer, needed)
        steps.append(step)
    if held != results:
        steps.append(Rescale.of(len(held), _positions(held, results)))
    return tuple(steps)


def _layers(results: Columns) -> list[Columns]:
    terms, seen = list(dict.fromkeys(results)), set(results)
    layers = defaultdict(list)
    for term in terms:
        layers[term.depth, term.kind].append(term)
        terms.extend(operand for operand in dict.fromkeys(term.operands) if operand not in seen)
        seen.update(term.operands)
    return [layers[depth, kind] for depth, kind in sorted(layers) if depth]


def _positions(held: Columns, terms: Iterable[Term]) -> Integers:
    position_of = {term: position for position, term in enumerate(held)}
    return np.array([position_of[term] for term in terms], np.int64)


def _operands(layer: Columns, which: int = 0) -> Columns:
    return [term.operands[which] for term in layer]


def _rescale(held: Columns, layer: Columns, needed: set[Term]) -> tuple[Step, Columns]:
    kept = [term for term in held if term in needed]
    fill, factor, shift, scale = np.array([*(term.constants for term in layer), *[_UNCHANGED] * len(kept)]).T
    columns = _positions(held, [*_operands(layer), *kept])
    return Rescale.of(len(held), columns, fill=fill, factor=factor, shift=shift, scale=scale), layer + kept


def _look_up(held: Columns, layer: Columns, _: set[Term]) -> tuple[Step, Columns]:
    keys: Sequence[list[float]]
    keys, replacements, otherwise = zip(*(term.constants for term in layer), strict=True)
    step = Lookup(
        inputs=len(held),
        columns=_positions(held, _operands(layer)),
        bounds=np.cumsum([0, *map(len, keys)]),
        keys=np.concatenate(keys),
        replacements=np.concatenate(replacements),
        otherwise=np.array(otherwise),
    )
    replaced = dict(zip(_operands(layer), layer, strict=True))
    return step, [replaced.get(term, term) for term in held]


def _indicate(held: Columns, layer: Columns, _: set[Term]) -> tuple[Step, Columns]:
    levels = np.array([term.constants[0] for term in layer])
    return Indicate(inputs=len(held), columns=_positions(held, _operands(layer)), levels=levels), held + layer


def _multiply(held: Columns, layer: Columns, _: set[Term]) -> tuple[Step, Columns]:
    left, right = (_positions(held, _operands(layer, which)) for which in (0, 1))
    return Multiply(inputs=len(held), left=left, right=right), held + layer


_STEPS: dict[Kind, Callable[[Columns, Columns, set[Term]], tuple[Step, Columns]]] = {
    "rescale": _rescale,
    "lookup": _look_up,
    "indicate": _indicate,
    "multiply": _multiply,
}
