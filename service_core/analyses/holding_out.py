"""Which rows of one dataset are held out to calibrate: at random, by whole groups, or the latest."""

import numpy as np
import polars as pl

from ..arrays import Booleans, Integers
from ..errors import Invalid, quoted
from ..tables.frames import nan_as_null


def ranks_of(column: pl.Series, positions: Integers, field: str) -> Integers:
    """For those rows, each value's place among the distinct ones, from 0. No value may be missing."""
    values = nan_as_null(column).gather(positions)
    if values.has_nulls():
        row = positions[values.is_null().arg_true()[0]]
        raise Invalid(
            "missing_value",
            f"{field}: row {row} has no {quoted(column.name)}; fill it in, or leave the row out",
        )
    return values.rank("dense").to_numpy().astype(np.int64) - 1


def at_random(units: Integers, fraction: float, generator: np.random.Generator) -> Booleans:
    """Whether each row is held out, with all of its unit. Stratifying would make those unlike new rows."""
    count = units.max() + 1
    held = np.zeros(count, bool)
    held[generator.permutation(count)[: max(round(count * fraction), 1)]] = True
    return held[units]


def latest(times: Integers, fraction: float) -> Booleans:
    """Whether each row is among the last. Rows of one moment stay together."""
    first_held = np.sort(times)[-max(round(len(times) * fraction), 1)]
    held: Booleans = times >= first_held
    return held


def one_of_each(units: Integers, generator: np.random.Generator) -> Integers:
    """A random row of each unit, in the rows' order. Rows of one unit are not independent evidence."""
    shuffled = generator.permutation(len(units))
    return np.sort(shuffled[np.unique(units[shuffled], return_index=True)[1]])
