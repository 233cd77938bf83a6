"""A wide category before a linear model: looking up its level's weight, in place of weighing every level."""

import math
from collections import defaultdict

import numpy as np

from ..linear import Linear
from .terms import Columns, Term

# With fewer, weighing them takes less time than the two steps of a lookup.
_FEWEST_INDICATORS = 64


def folded(columns: Columns, head: Linear) -> tuple[Columns, Linear]:
    """The same margins, to rounding. A wide category's indicators give way to its part in each margin."""
    asking: dict[Term, list[int]] = defaultdict(list)
    for position, term in enumerate(columns):
        if term.kind == "indicate" and not math.isnan(term.constants[0]):
            asking[term.operands[0]].append(position)
    wide = {
        term: own for term, own in asking.items() if len(own) >= max(_FEWEST_INDICATORS, 2 * head.outputs)
    }
    kept = np.delete(np.arange(len(columns)), [position for own in wide.values() for position in own])
    terms = [columns[position] for position in kept]
    for category, own in wide.items():
        levels, which = np.unique([columns[position].constants[0] for position in own], return_inverse=True)
        for weights in head.weights[:, own]:
            # The last two are for any other value and a missing one, which set no indicator.
            terms.append(category.recoded(levels, np.bincount(which, weights, len(levels) + 2).astype(float)))
    weights = np.hstack([head.weights[:, kept], *(np.eye(head.outputs) for _ in wide)])
    return terms, Linear(weights=weights, intercepts=head.intercepts)
