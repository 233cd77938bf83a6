"""The target column: which task it sets, which rows have it, and its values as models take them."""

import numpy as np
import polars as pl

from ..arrays import Floats, Integers
from ..errors import Invalid, quoted
from ..models.recipes import Task
from ..shapes import Notice
from ..tables.schema import Label

MAX_CLASSES = 2_000
_MOST_AMBIGUOUS_VALUES = 20
_FIRST_ROWS = 1_000


def rows_with_target(column: pl.Series, source: str) -> tuple[Integers, list[Notice]]:
    """The positions that have a target, and a warning that counts the others. NaN is not an absence."""
    target = column.name
    if column.dtype.is_float() and (rows := (~column.is_finite()).arg_true()).len():
        raise Invalid(
            "non_finite_target",
            f"the target {quoted(target)} is {column[rows[0]]} in row {rows[0]} of {source}; "
            "a target must be a finite number, or be left empty so that its row is dropped",
        )
    dropped = column.null_count()
    if dropped == len(column):
        raise Invalid("no_target", f"the target {quoted(target)} is missing in every row of {source}")
    message = f"{dropped:,} of {len(column):,} rows of {source} have no {quoted(target)} and were dropped"
    warnings = [Notice(code="rows_dropped", message=message)] if dropped else []
    return np.flatnonzero(column.is_not_null().to_numpy()), warnings


def settle_task(target: pl.Series, asked: Task | None) -> Task:
    name = quoted(target.name)
    if target.dtype.is_temporal():
        raise Invalid("unusable_target", f"the target {name} holds dates; it must hold numbers or classes")
    if asked == "regression" and not target.dtype.is_numeric():
        raise Invalid(
            "unusable_target", f"regression needs numbers, and the target {name} holds {quoted(target[0])}"
        )
    if asked:
        return asked
    if not target.dtype.is_numeric():
        return "classification"
    # The first rows nearly always settle it, and counting the values of them all is slow.
    if target.head(_FIRST_ROWS).n_unique() > _MOST_AMBIGUOUS_VALUES:
        return "regression"
    if (count := target.n_unique()) <= _MOST_AMBIGUOUS_VALUES and (target == target.round()).all():
        raise Invalid(
            "ambiguous_task",
            f"the target {name} holds whole numbers with {count} different values, which could be amounts or "
            'classes; set "task" to "regression" or "classification"',
        )
    return "regression"


def class_labels(target: pl.Series) -> tuple[Label, ...]:
    """The classes of a model that is fitted here."""
    labels = distinct_labels(target)
    if len(labels) == 1:
        raise Invalid(
            "one_class",
            f"the target {quoted(target.name)} has one class only, {quoted(labels[0])}; "
            "classification needs two or more",
        )
    return labels


def distinct_labels(target: pl.Series) -> tuple[Label, ...]:
    """Sorted, as the user's own values."""
    labels = target.unique().sort()
    if len(labels) > MAX_CLASSES:
        raise Invalid(
            "too_many_classes",
            f"the target {quoted(target.name)} has {len(labels):,} classes; the limit is {MAX_CLASSES:,}",
        )
    return tuple(labels)


def target_values(target: pl.Series, labels: tuple[Label, ...] | None) -> Floats | Integers:
    """Numbers for regression; for classes, each label's position in `labels`, and -1 where there is none."""
    if labels is None:
        if not target.dtype.is_numeric():
            example = quoted(target.drop_nulls()[0])
            raise Invalid(
                "unusable_target", f"the target {quoted(target.name)} holds {example}, not a number"
            )
        return target.cast(pl.Float64).to_numpy(writable=True)
    own, position = target.drop_nulls().unique(), {label: code for code, label in enumerate(labels)}
    codes = pl.Series([position.get(label, -1) for label in own], dtype=pl.Int64)
    return np.asarray(target.replace_strict(own, codes, default=-1), dtype=np.int64)
