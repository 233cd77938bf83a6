"""From rows of numbers and codes back to the table that a user's own pipeline takes."""

import math
from collections.abc import Sequence
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import model_validator

from ..arrays import Floats
from ..parts import Part
from ..tables.schema import Label
from .soundness import Width, require

Table = Any
"""A NumPy array, or a pandas frame."""
Null = Literal["nan", "none", "blank"]

NULLS: dict[Null, object] = {"nan": math.nan, "none": None, "blank": ""}


class FedColumn(Part):
    position: Width
    """Among all the columns that the pipeline was fitted to."""
    categories: tuple[Label, ...] | None = None
    """For each code, the value as the pipeline knows it. Null for a number."""
    null: Null = "nan"
    """How the pipeline's training rows wrote a missing category. To scikit-learn, None is not NaN."""

    def choices(self) -> NDArray[Any]:
        """The categories, then a stand-in for every other value, then a missing one."""
        return choices_among(self.categories or (), NULLS[self.null])

    def cells(self, values: Floats) -> NDArray[Any]:
        if self.categories is None:
            return values
        count = len(self.categories)
        is_code = (values >= 0) & (values < count) & (values == values.round())
        return self.choices()[np.where(is_code, values, count + np.isnan(values)).astype(np.int64)]


class Feed(Part):
    width: Width
    """How many columns the pipeline was fitted to, counting those that it drops."""
    names: tuple[str, ...] | None
    columns: tuple[FedColumn, ...]
    """One for each of a row's features."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        require(self.names is None or len(set(self.names)) == self.width, "each column needs its own name")
        require(all(column.position < self.width for column in self.columns), "a column is out of range")
        return self

    def table(self, values: Floats) -> Table:
        """`values` is what `Rows` holds. The columns that the pipeline drops are left missing."""
        cells = [np.full(len(values), np.nan)] * self.width
        for column, each in zip(self.columns, values.T, strict=True):
            cells[column.position] = column.cells(each)
        return as_table(cells, self.names)


def choices_among(categories: Sequence[Any], null: object) -> NDArray[Any]:
    """`categories`, then a value of their type that is not among them, then `null`."""
    if any(isinstance(category, str) for category in categories):
        return np.array([*categories, "\N{REPLACEMENT CHARACTER}unseen", null], object)
    return np.array([*categories, 2 * max(map(abs, categories), default=0) + 1, null], object)


def as_table(columns: Sequence[NDArray[Any]], names: Sequence[str] | None) -> Table:
    if names is None:
        return np.column_stack(columns)
    import pandas as pd

    # Left to infer a type for text, pandas would turn None into NaN.
    return pd.DataFrame(
        {name: pd.Series(cells, dtype=cells.dtype) for name, cells in zip(names, columns, strict=True)}
    )
