"""Rows with their targets, as models and statistics take them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ..arrays import Integers
from ..errors import Invalid, listed, quoted
from ..shapes import Notice
from ..stats.conformal.set_scores import uniform_draws
from ..tables.identifiers import is_identifier
from ..tables.schema import Rows, find_column, matching_name


@dataclass(frozen=True)
class Sample:
    rows: Rows
    targets: NDArray[Any]
    """Numbers, or for classes each label's position."""
    positions: Integers
    """Where each row stands in its dataset."""

    def __len__(self) -> int:
        return len(self.targets)

    def take(self, chosen: Integers) -> Sample:
        if len(chosen) == len(self) and (chosen == np.arange(len(self))).all():
            return self
        return Sample(self.rows.take(chosen), self.targets[chosen], self.positions[chosen])

    def first(self, count: int) -> Sample:
        """With only the first `count` features."""
        return Sample(self.rows.first(count), self.targets, self.positions)

    def fingerprints(self) -> pl.Series:
        """A number for each row, the same for rows with the same features and target."""
        return pl.Series(
            uniform_draws(np.column_stack([uniform_draws(self.rows.values, 0), self.targets]), 0)
        )


def any_repeat(values: NDArray[Any]) -> bool:
    """Asked of targets, it is the quick way to rule out twin rows."""
    ordered = np.sort(values)
    return bool((ordered[1:] == ordered[:-1]).any())


def choose_features(asked: Sequence[str] | None, columns: Sequence[str], roles: Sequence[str]) -> list[str]:
    """The features that were asked for, as the dataset spells them; by default, the columns with no role."""
    if asked is None:
        if features := [column for column in columns if column not in roles]:
            return features
        raise Invalid("no_features", "the dataset has no column left to predict from")
    features = [find_column(name, columns) for name in asked]
    taken = {roles[0]}
    for name in features:
        if name in taken:
            fault = "is the target, so it cannot be a feature" if name == roles[0] else "is listed twice"
            raise Invalid("invalid_features", f"features: {quoted(name)} {fault}")
        taken.add(name)
    return features


def without_identifiers(
    names: Sequence[str], table: pl.DataFrame, named: Iterable[str] = ()
) -> tuple[list[str], list[Notice]]:
    """Default features, less the ids that the request has not `named`, unless nothing else would be left."""
    wanted = {matching_name(name, table.columns) for name in named}
    ids = [name for name in names if name not in wanted and is_identifier(table[name])]
    if len(ids) in (0, len(names)):
        return list(names), []
    message = (
        f"left out of the features for only telling rows apart, as an id does: {listed(ids)}; "
        "to keep such a column, list it in `features` with the others"
    )
    return [name for name in names if name not in ids], [Notice(code="id_column", message=message)]
