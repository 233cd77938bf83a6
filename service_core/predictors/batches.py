"""One question about a table of any length, answered a piece at a time."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ..errors import Invalid, listed
from ..tables.cautions import Tally, counting_from
from ..tables.features import Piece
from ..tables.frames import finite_or_null
from ..tables.schema import Rows
from .answers import Answer, Guarantee, Question, Summary
from .served import Served


class Batch:
    def __init__(self, served: Served, question: Question, answer: Callable[[Rows], Answer]) -> None:
        self._served, self._question, self._answer = served, question, answer
        self._rows = 0
        self._tally = Tally()
        self._guarantees: set[Guarantee] = set()

    def cut(self, pieces: Iterable[Piece]) -> Iterator[Piece]:
        """The same rows, in pieces of the predictor's size."""
        size = self._served.predictor.piece_rows
        for piece in pieces:
            yield Piece(piece.rows.take(slice(size)), piece.kept[:size], piece.warnings)
            for start in range(size, len(piece.rows), size):
                yield Piece(piece.rows.take(part := slice(start, start + size)), piece.kept[part])

    def score(self, piece: Piece) -> pl.DataFrame:
        """The kept columns and the results of the next rows. An unbounded end is null."""
        with counting_from(self._rows):
            answer = self._answer(piece.rows)
        check_kept(piece.kept.columns, answer.results)
        self._tally.add([*piece.warnings, *answer.warnings], self._rows)
        self._rows += len(piece.rows)
        self._guarantees.add(answer.guarantee)
        return pl.DataFrame([*piece.kept, *(_column(*result) for result in answer.results.items())])

    def summary(self) -> Summary:
        """Of the pieces so far, with the weakest guarantee that any of them had."""
        return Summary(
            predictor=self._served.name,
            version=self._served.version,
            confidence=self._question.confidence,
            guarantee=min(self._guarantees, key=lambda guarantee: guarantee.coverage or 0),
            rows=self._rows,
            warnings=self._tally.notices(),
            state=self._served.cut_for(self._question).state,
        )


def check_kept(kept: Iterable[str], results: Iterable[str]) -> None:
    if both := sorted(set(kept) & set(results)):
        raise Invalid(
            "duplicate_column", f"keep: the results have a column {listed(both)} too; rename it in the table"
        )


def _column(name: str, cells: NDArray[Any] | list[Any]) -> pl.Series:
    """Nested cells are flattened first, because Polars would build a Series for each."""
    if isinstance(cells, np.ndarray):
        return finite_or_null(pl.Series(name, cells))
    if cells and isinstance(cells[0], list):
        members = pl.lit(pl.Series(list(chain.from_iterable(cells)), strict=False)).implode()
        sizes = pl.lit(pl.Series(list(map(len, cells))))
        return pl.select(members.list.slice(sizes.cum_sum() - sizes, sizes)).to_series().alias(name)
    if cells and isinstance(cells[0], dict):
        values = np.fromiter(chain.from_iterable(map(dict.values, cells)), float).reshape(len(cells), -1)
        values[np.isinf(values)] = np.nan
        fields = (pl.Series(*field, nan_to_null=True) for field in zip(cells[0], values.T, strict=True))
        return pl.DataFrame(fields).to_struct(name)
    return pl.Series(name, cells, strict=False)
