"""Columns that only tell rows apart."""

import re

import polars as pl

_THINGS = "row|obs|case|record|sample|serial|order|invoice|customer|user|patient|subject|item|product|account"
_ID_NAME = re.compile(
    rf"(.* )?(id|uuid|guid)|id .*|[pus]id|({_THINGS}) ?(id|no|nr|number|key|code)|"
    r"row ?names?|unnamed 0( \d)?|column 0|index level 0"
)
# These may as well name a measurement, so the values have to count the rows too.
_COUNTER_NAME = re.compile(rf"{_THINGS}|observation|index|idx|no|nr|number|key|")
_WORD_GAP = re.compile(r"[\W_]+|(?<=[a-z])(?=[A-Z])")
# A few rows may have been entered twice.
_DISTINCT_SHARE = 0.95
_FEWEST_ROWS = 10


def is_identifier(column: pl.Series) -> bool:
    """Text that hardly repeats, or such whole numbers under an id's name: 1, 2, 3 alone may be days."""
    if column.count() < _FEWEST_ROWS:
        return False
    if column.dtype.is_integer():
        name = _WORD_GAP.sub(" ", column.name).strip().lower()
        if not (_ID_NAME.fullmatch(name) or (_COUNTER_NAME.fullmatch(name) and _counts_rows(column))):
            return False
    elif column.dtype != pl.String:
        return False
    return column.drop_nulls().n_unique() >= _DISTINCT_SHARE * column.count()


def _counts_rows(column: pl.Series) -> bool:
    """Whether the numbers start near 0 and leave few gaps."""
    return column.is_between(0, 2 * len(column)).all()
