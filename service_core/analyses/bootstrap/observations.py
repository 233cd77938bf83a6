"""The rows that a model is fitted to, and those at which it is asked."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from ...arrays import Floats
from ...errors import Invalid, concerning, listed, quoted
from ...shapes import Notice
from ...stats.bootstrap.responses import BINOMIAL, POISSON, Response
from ...tables.frames import describe_features, frame_rows, nan_as_null
from ...tables.rows import RowReader
from ...tables.schema import Feature, Label, Rows, find_column
from ..samples import Sample, choose_features, without_identifiers
from ..targets import class_labels, rows_with_target, settle_task, target_values
from .request import BootstrapRequest
from .schemes import scheme_column

_FEWEST_ROWS = 3


@dataclass(frozen=True)
class Observations:
    features: tuple[Feature, ...]
    sample: Sample
    at: Floats
    """[rows, features]"""
    modelled_class: Label | None
    """The label that `sample.targets` code as 1."""
    warnings: list[Notice]

    @classmethod
    def of(cls, request: BootstrapRequest, table: pl.DataFrame, response: Response) -> Observations:
        with concerning("target"):
            roles = [target := find_column(request.target or "", table.columns)]
        if (column := scheme_column(request.resampling, table)) is not None:
            roles.append(column.name)
        names = choose_features(request.features, table.columns, roles)
        names, ids = (names, []) if request.features is not None else without_identifiers(names, table)
        rows_with_target(table[target], "the dataset")
        complete, warnings = _complete_rows(table, list(dict.fromkeys([*roles, *names])))
        kept = table[[target, *names]] if complete.all() else table[[target, *names]].filter(complete)
        features = describe_features(kept, names)
        targets, modelled_class = _targets(kept[target], response)
        sample = Sample(frame_rows(kept, features), targets, np.flatnonzero(complete.to_numpy()))
        reader = RowReader(features)
        with concerning("at"):
            at = reader.read(request.at)
            _check_known(at, features)
        return cls(features, sample, at.values, modelled_class, [*ids, *warnings, *reader.cautions(at)])


def _complete_rows(table: pl.DataFrame, names: list[str]) -> tuple[pl.Series, list[Notice]]:
    gaps = pl.DataFrame([nan_as_null(table[name]).is_null() for name in names])
    complete = ~gaps.max_horizontal()
    count, lacking = int(complete.sum()), listed(gap.name for gap in gaps if gap.any())
    if count < _FEWEST_ROWS:
        remedy = f"; leave out of `features` what is often missing, among {lacking}" if lacking else ""
        raise Invalid(
            "too_few_rows", f"a model needs {_FEWEST_ROWS} complete rows or more, not {count}{remedy}"
        )
    message = f"{len(table) - count:,} of {len(table):,} rows lack a value of {lacking} and were dropped"
    return complete, [Notice(code="rows_dropped", message=message)] if lacking else []


def _targets(column: pl.Series, response: Response) -> tuple[Floats, Label | None]:
    name = quoted(column.name)
    if response is BINOMIAL:
        settle_task(column, "classification")
        if len(labels := class_labels(column)) > 2:
            raise Invalid(
                "too_many_classes",
                f"logistic coefficients compare two classes, and the target {name} has {len(labels):,}: "
                f"{listed(labels)}; keep the rows of two, or make a column of one against the rest",
            )
        return target_values(column, labels).astype(np.float64), labels[1]
    if not column.dtype.is_numeric():
        raise Invalid(
            "unusable_target",
            f'the target {name} holds {quoted(column[0])}, not a number; for two classes, use "logistic"',
        )
    values = np.asarray(target_values(column, None), np.float64)
    if response is POISSON and (values.min() < 0 or not values.any()):
        raise Invalid(
            "unusable_target",
            f'"poisson" models counts, none negative and not all 0, and the target {name} runs from '
            f'{values.min():g} to {values.max():g}; use "linear"',
        )
    return values, None


def _check_known(rows: Rows, features: tuple[Feature, ...]) -> None:
    for position, (feature, values) in enumerate(zip(features, rows.values.T, strict=True)):
        place = f"column {quoted(feature.name)}"
        if (gaps := np.isnan(values)).any():
            raise Invalid("missing_value", f"row {gaps.argmax()}, {place}: the model needs a value, not null")
        if unseen := rows.unseen.get(position):
            raise Invalid(
                "invalid_value",
                f"row {(values >= len(feature.levels)).argmax()}, {place}: {quoted(unseen[0])} has no "
                f"coefficient; choose from {listed(feature.levels)}",
            )
