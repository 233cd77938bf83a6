"""The columns of a dataset, and the features that a predictor reads."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import StrictBool, StrictFloat, StrictInt, StrictStr

from ..arrays import Floats, Integers
from ..errors import Invalid, quoted, suggestion
from ..parts import Part
from ..shapes import Told
from .cells import tidy

ColumnType = Literal["number", "category", "datetime"]
Label = StrictBool | StrictInt | StrictFloat | StrictStr
"""A class, as the user's own value."""


class Column(Told):
    """A column of a dataset, as fixed at upload."""

    name: str
    type: ColumnType
    missing: int
    """How many rows have no value."""


class Feature(Part):
    """A column that a predictor reads, and what its training rows held."""

    name: str
    type: ColumnType
    levels: tuple[str, ...] = ()
    """A category's values, sorted. A value's code is its position here."""
    low: float | None = None
    """The least value of a number or a time; null when none was seen."""
    high: float | None = None


@dataclass(frozen=True)
class Rows:
    """Rows as models take them, whatever format they came in."""

    values: Floats
    """[rows, features], C-ordered: a number, a category's code, or seconds since 1970; NaN if missing."""
    unseen: dict[int, list[str]]
    """By feature's position: the values outside its levels, whose codes follow on from the levels'."""

    def __len__(self) -> int:
        return len(self.values)

    def take(self, positions: Integers | slice) -> Rows:
        return Rows(self.values[positions], self.unseen)

    def select(self, columns: Sequence[int]) -> Rows:
        """Only these features, in this order."""
        unseen = {new: self.unseen[old] for new, old in enumerate(columns) if old in self.unseen}
        return Rows(self.values.take(columns, axis=1), unseen)

    def first(self, count: int) -> Rows:
        """Only the first `count` features."""
        return self if self.values.shape[1] == count else self.select(range(count))

    def cells(self, position: int, feature: Feature) -> NDArray[Any]:
        """One feature as the user wrote it: text or None, numbers or NaN, times or NaT."""
        values = self.values[:, position]
        if feature.type == "category":
            texts = np.array([*feature.levels, *self.unseen.get(position, ()), None], dtype=object)
            return texts[np.where(np.isnan(values), -1, values).astype(np.int64)]
        return (values * 1e6).round().astype("datetime64[us]") if feature.type == "datetime" else values


def loose_name(name: str) -> str:
    """What two spellings of one column's name have in common."""
    return tidy(name).casefold()


def matching_name(name: str, names: Iterable[str]) -> str | None:
    """`name` itself, or else the only one of `names` that differs just by case or surrounding spaces."""
    known = list(names)
    if name in known:
        return name
    for spell in (tidy, loose_name):
        wanted = spell(name)
        if len(alike := [other for other in known if spell(other) == wanted]) == 1:
            return alike[0]
    return None


def find_column(name: str, names: Iterable[str]) -> str:
    """The dataset's own spelling of the column that a request calls `name`."""
    known = list(names)
    if (found := matching_name(name, known)) is None:
        raise Invalid(
            "unknown_column", f"column {quoted(name)} is not in this dataset; {suggestion(name, known)}"
        )
    return found
