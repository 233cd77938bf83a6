"""What each column is for: the target, the features, and those that group or order the rows."""

from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from ...errors import Invalid, concerning, quoted
from ...models.choices import Predictions, Stored
from ...shapes import Notice
from ...tables.frames import column_type
from ...tables.schema import find_column, matching_name
from ..samples import choose_features, without_identifiers
from ..sources.source import Source
from .request import Bins, CalibrationRequest


@dataclass(frozen=True)
class Roles:
    """Columns, as the dataset spells them."""

    target: str
    model: list[str]
    spread: list[str]
    """What only a scale or quantile model reads, beside the caller's predictions."""
    group: str | None
    split_by: str | None
    time: str | None
    fold: str | None
    warnings: list[Notice]

    @property
    def features(self) -> list[str]:
        """All that a row must hold, in order."""
        read = [*self.model, *self.spread]
        return read if self.group in (None, self.target, *read) else [*read, self.group or ""]


def assign_roles(request: CalibrationRequest, source: Source, table: pl.DataFrame) -> Roles:
    def column(field: str, name: str | None) -> str | None:
        with concerning(field):
            return None if name is None else find_column(name, table.columns)

    target, by = find_column(request.target, table.columns), request.group_by
    group = column("group_by", by.column if isinstance(by, Bins) else by)
    orders = {
        "split_by": request.split_by,
        "time_column": request.time_column,
        "folds.column": request.folds.column if request.folds else None,
    }
    split_by, time, fold = found = [column(field, name) for field, name in orders.items()]
    for field, name in zip(orders, found, strict=True):
        if name == target:
            raise Invalid(
                "invalid_combination", f"{field}: {quoted(name)} is the target; name another column"
            )
    if group and group == split_by and not isinstance(by, Bins):
        raise Invalid(
            "invalid_combination",
            f"group_by and split_by both name {quoted(group)}: split_by lets one row of each value "
            "calibrate, and a guarantee for each value needs many. For new values use split_by; for known "
            "ones, group_by",
        )
    if time and column_type(table[time]) == "category":
        raise Invalid("invalid_combination", f"time_column: {quoted(time)} holds text, not dates or numbers")
    if group and isinstance(by, Bins) and (group == target or column_type(table[group]) == "category"):
        raise Invalid(
            "invalid_combination", f"group_by: bins need a feature of numbers or dates, not {quoted(group)}"
        )
    taken = [target, *filter(None, found)]
    model = source.columns(request.features, table.columns, taken)
    warnings: list[Notice] = []
    if request.features is None and source.learns and not isinstance(request.model, Stored):
        model, warnings = without_identifiers(model, table, _named_by_candidates(request))
    wanted = request.features if isinstance(request.model, Predictions) and request.learns_spread else None
    spread = (
        [name for name in choose_features(wanted, table.columns, taken) if name not in model]
        if wanted
        else []
    )
    return Roles(target, model, spread, group, split_by, time, fold, warnings)


def _named_by_candidates(request: CalibrationRequest) -> Iterator[str]:
    for candidate in request.candidates or ():
        for names in (candidate.features, *candidate.grid.get("features", ())):
            if isinstance(names, list):
                yield from map(str, names)


def spelled_out(request: CalibrationRequest, table: pl.DataFrame) -> CalibrationRequest:
    """Where no column has the name, `"group_by": "prediction"` asks for its bins."""
    if request.group_by == "prediction" and not matching_name("prediction", table.columns):
        return request.model_copy(update={"group_by": Bins()})
    return request
