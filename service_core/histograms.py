"""Many numbers, told in a few counts."""

from typing import Self

import numpy as np

from .arrays import Floats
from .shapes import Told

_BINS = 40


class Histogram(Told):
    edges: list[float]
    counts: list[int]

    @classmethod
    def of(cls, values: Floats) -> Self:
        """`values` are finite, and there is at least one."""
        # Values that differ only in their last digits have fewer edges between them than there are bins.
        edges = np.unique(np.linspace(values.min(), values.max(), _BINS + 1))
        counts, edges = np.histogram(values, edges if len(edges) > 1 else edges.repeat(2))
        return cls(edges=edges.tolist(), counts=counts.tolist())

    @classmethod
    def of_whole_numbers(cls, values: Floats) -> Self:
        """One bin around each number from the least to the greatest."""
        counts, edges = np.histogram(values, np.arange(values.min() - 0.5, values.max() + 1))
        return cls(edges=edges.tolist(), counts=counts.tolist())
