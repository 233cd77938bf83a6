"""The columns of a dataset, and the features that a predictor reads."""

from dataclasses import dataclass
from typing import Literal

from ..arrays import Floats, Integers
from ..parts import Part
from ..shapes import Told

ColumnType = Literal["number", "category", "datetime"]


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

    def take(self, positions: Integers | slice) -> "Rows":
        return Rows(self.values[positions], self.unseen)
