"""A column of text as its distinct values, so that each is judged once however many rows hold it."""

from functools import cached_property

import numpy as np
import polars as pl

from .cells import MISSING_WORDS, tidy
from .grid import Grid

MISSING_AMONG_VALUES = frozenset(
    {word.lower() for word in MISSING_WORDS}
    | {"", "none", "nil", "+nan", "-nan", "missing", "n.a.", "-", "--", "—", ".", "?"}
)
"""In lower case, what stands for no value among numbers, dates or truths, though it could be a category."""

_NO_VALUE = f"(?i)^({'|'.join(map(pl.escape_regex, sorted(MISSING_AMONG_VALUES)))})$"
_TRIAL_ROWS = 1_000
_MAYBE_UNTIDY = r"^[^!-~]|[^!-~]$|[^ -~]"


class Spellings:
    """Every series here, and every one passed in, has an entry for each distinct value."""

    def __init__(self, column: pl.Series, grid: Grid) -> None:
        self.name = column.name
        self._column, self._grid = column, grid
        self._written = (column if all_differ(column) else column.unique(maintain_order=True)).drop_nulls()
        untidy = self._written.str.contains(_MAYBE_UNTIDY).arg_true()
        tidied = pl.Series(list(map(tidy, self._written.gather(untidy))), dtype=pl.String)
        self.texts = self._written.clone().scatter(untidy, tidied) if len(untidy) else self._written
        self.values = only(self.texts, ~self.texts.str.contains(_NO_VALUE))
        """The texts, but null where one stands for no value."""

    def strays(self, meanings: pl.Series) -> pl.Series:
        """The values that were given no meaning."""
        return self.values.is_not_null() & meanings.is_null()

    def rows(self, chosen: pl.Series) -> int:
        """How many rows hold one of the `chosen` values."""
        return int(self._counts.filter(chosen).sum()) if chosen.any() else 0

    def first_row(self, chosen: pl.Series) -> int:
        return self._column.index_of(self._written.filter(chosen)[0]) or 0

    def first_cell(self, chosen: pl.Series) -> str:
        """The start of a sentence about the first cell that holds one of the `chosen` values."""
        return self._grid.cell(self.first_row(chosen), self.name)

    def spread(self, meanings: pl.Series) -> pl.Series:
        """The whole column, with each value replaced by its meaning."""
        if meanings.equals(self._written, check_dtypes=True):
            return self._column
        if len(self._written) == len(self._column):
            return meanings.alias(self.name)
        return self._column.replace_strict(self._written, meanings, default=None, return_dtype=meanings.dtype)

    @cached_property
    def _counts(self) -> pl.Series:
        return self._column.drop_nulls().unique_counts()


def all_differ(texts: pl.Series) -> bool:
    """True only if no text repeats. Sorted hashes take far less memory than a table of a million ids."""
    if texts.head(_TRIAL_ROWS).is_duplicated().any():
        return False
    hashes = np.sort(texts.hash().to_numpy())
    return bool((hashes[1:] != hashes[:-1]).all())


def only(values: pl.Series, kept: pl.Series) -> pl.Series:
    """`values`, with null wherever `kept` is not true."""
    if kept.all(ignore_nulls=False):
        return values
    return pl.select(pl.when(kept).then(values)).to_series()
