"""A file that is read a piece at a time, so that memory does not grow with it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from ..shapes import Notice
from .grid import Grid, by_index
from .options import DecimalMark

_MOST_ROWS = 2**16
_MOST_CELLS = 2**22


@dataclass(frozen=True)
class Pieces:
    names: list[str]
    """Of every column, as the file has them."""
    read: Callable[[Sequence[int]], Iterator[Grid]]
    """Every row of the columns at these positions, in one or more grids. No other column is judged."""
    warnings: tuple[Notice, ...] = ()
    sample: Sequence[Sequence[str]] = ()
    """The first rows of a delimited file, in which any column may show the decimal mark."""
    decimal: DecimalMark | None = None
    """The mark, where the whole file has been seen."""


def piece_rows(columns: int) -> int:
    return min(_MOST_ROWS, max(_MOST_CELLS // max(columns, 1), 1))


def as_grids(frames: Iterable[pl.DataFrame]) -> Iterator[Grid]:
    """Consecutive `frames`, cut to size, with their rows counted from the first one's."""
    start = 0
    for frame in frames:
        for piece in frame.iter_slices(piece_rows(frame.width)) if frame.height else [frame]:
            yield Grid(piece, _counted_from(start))
            start += piece.height


def _counted_from(start: int) -> Callable[[int], str]:
    return lambda row: by_index(start + row)
