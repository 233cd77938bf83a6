"""A file's cells under their names, before any type is decided."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import polars as pl

from ..errors import Invalid, listed, quoted
from ..shapes import Notice
from .cells import tidy

Locate = Callable[[int], str]
"""Says where a row of the frame is, in words that let a person find it in the file."""


def by_index(row: int) -> str:
    return f"row {row} (counting from 0)"


@dataclass(frozen=True)
class Grid:
    frame: pl.DataFrame
    locate: Locate = by_index
    warnings: tuple[Notice, ...] = ()
    suggests_decimal_comma: bool = False
    """Spreadsheets separate cells with semicolons where the comma is taken for decimals."""

    def cell(self, row: int, name: str) -> str:
        """The start of a sentence about one cell."""
        return f"{self.locate(row)}, column {quoted(name)}: {quoted(self.frame[name][row])}"


def tidy_names(written: Sequence[str]) -> list[str]:
    """The names as a header has them, tidied. A column without one is named for its position."""
    return [" ".join(tidy(name).splitlines()) or f"column_{index}" for index, name in enumerate(written)]


def column_names(written: Sequence[str]) -> list[str]:
    """The tidied names, if a frame can have them."""
    names = tidy_names(written)
    if repeated := [name for name, uses in Counter(names).items() if uses > 1]:
        raise Invalid(
            "duplicate_column", f"more than one column is named {listed(repeated)}; give each its own name"
        )
    # Polars takes such a name for a regular expression, even inside the methods of its own column.
    if patterns := [name for name in names if name.startswith("^") and name.endswith("$")]:
        raise Invalid(
            "invalid_column", f"a column's name cannot start with ^ and end with $; rename {listed(patterns)}"
        )
    return names
