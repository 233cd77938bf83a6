"""What a fitted estimator takes, found by following each of its columns to the parts that read it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.ensemble._stacking import _BaseStacking
from sklearn.ensemble._voting import _BaseVoting
from sklearn.impute import SimpleImputer
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import FeatureUnion
from sklearn.preprocessing._encoders import _BaseEncoder
from sklearn.utils._missing import is_scalar_nan

from ...errors import Invalid
from ...tables.cells import spelling
from ...tables.schema import Feature
from ..feed import FedColumn, Feed, Null
from ..saved_estimator import Estimator
from .pipeline_parts import branches, imputed, stages
from .signature import Input

# These are their own codes, and as a number the column takes both 1 and true.
_FLAGS = (0, 1)


@dataclass
class _Column:
    """What the parts that read one column make of it."""

    is_read: bool = False
    is_quantity: bool = False
    is_encoded: bool = False
    values: list[Any] = field(default_factory=list)
    """Those that mean something to a part, missing ones included."""
    before_imputing: _Column | None = None

    def note(self, values: Iterable[Any] = (), *, as_quantity: bool = False, encoded: bool = False) -> None:
        if self.before_imputing is not None:
            # A NaN that outlasts an imputer was None, until pandas made a frame of the imputer's output.
            values = [None if is_scalar_nan(value) else value for value in values]
            self.before_imputing.note(values, as_quantity=as_quantity, encoded=encoded)
        self.is_read = True
        self.is_quantity |= as_quantity
        self.is_encoded |= encoded
        self.values.extend(values)


def feed_of(estimator: Estimator, features: Sequence[Feature] | None = None) -> Feed:
    """How to give rows to `estimator`. For a refit, `features` may have other levels than it knows."""
    names, columns = _survey(estimator)
    fed = [_fed(position, column) for position, column in enumerate(columns) if _is_input(column, names)]
    if features is not None:
        fed = [_with_levels(column, feature) for column, feature in zip(fed, features, strict=True)]
    return Feed(width=len(columns), names=names, columns=tuple(fed))


def inputs_of(estimator: Estimator) -> tuple[Input, ...]:
    names, columns = _survey(estimator)
    return tuple(
        _input(names[position] if names else None, column, _fed(position, column).categories)
        for position, column in enumerate(columns)
        if _is_input(column, names)
    )


def _survey(estimator: Estimator) -> tuple[tuple[str, ...] | None, list[_Column]]:
    first = stages(estimator)[0]
    columns = [_Column() for _ in range(first.n_features_in_)]
    _follow(estimator, columns)
    return tuple(getattr(first, "feature_names_in_", ())) or None, columns


def _is_input(column: _Column, names: tuple[str, ...] | None) -> bool:
    # With names to go by, nobody has to send the columns that the pipeline drops.
    return column.is_read or names is None


def _input(name: str | None, column: _Column, categories: tuple[Any, ...] | None) -> Input:
    if categories is None or categories == _FLAGS:
        return Input(name=name, type="number" if column.is_read else "any")
    return Input(name=name, type="category", levels=tuple(map(spelling, categories)))


def _fed(position: int, column: _Column) -> FedColumn:
    values = [value.item() if isinstance(value, np.generic) else value for value in column.values]
    present = [value for value in values if value is not None and not is_scalar_nan(value)]
    has_text = any(isinstance(value, str) for value in present)
    if not has_text and (column.is_quantity or not column.is_encoded):
        return FedColumn(position=position)
    # A blank cell is read as missing, so a blank category can only stand for that.
    null: Null = "none" if None in values else "blank" if "" in present else "nan"
    null = "nan" if any(map(is_scalar_nan, values)) else null
    if present and set(present) <= set(_FLAGS):
        return FedColumn(position=position, categories=_FLAGS, null=null)
    # Of values that differ only in padding, the one that has none.
    by_spelling = {spelling(value): value for value in present}
    by_spelling |= {value: value for value in present if value in by_spelling}
    categories = tuple(by_spelling[level] for level in sorted(by_spelling) if level)
    return FedColumn(position=position, categories=categories, null=null)


def _with_levels(column: FedColumn, feature: Feature) -> FedColumn:
    if column.categories is None or column.categories == _FLAGS:
        return column
    known = {spelling(category): category for category in column.categories}
    read = str if any(isinstance(category, str) for category in column.categories) else float
    categories = tuple(known[level] if level in known else read(level) for level in feature.levels)
    return column.model_copy(update={"categories": categories})


def _follow(estimator: Estimator, columns: list[_Column]) -> list[_Column] | None:
    """Note what `estimator` makes of `columns`. Gives its output, or None if all of that is new."""
    for stage in stages(estimator):
        follow = next((each for kind, each in _FOLLOWERS.items() if isinstance(stage, kind)), _into_numbers)
        if (passed := follow(stage, columns)) is None:
            return None
        columns = passed
    return columns


def _into_numbers(estimator: Estimator, columns: list[_Column]) -> list[_Column] | None:
    if encoder := getattr(estimator, "_preprocessor", None):
        _follow(encoder, columns)
        return None
    for column in columns:
        column.note(as_quantity=True)
    return None


def _into_encoder(encoder: Estimator, columns: list[_Column]) -> list[_Column] | None:
    for column, categories in zip(columns, encoder.categories_, strict=True):
        if categories.dtype.kind in "mM":
            raise Invalid(
                "unsupported_model",
                f"the model's {type(encoder).__name__} has times for categories; fit it to them as text",
            )
        column.note(categories, encoded=True)
    return None


def _through_imputer(imputer: Estimator, columns: list[_Column]) -> list[_Column] | None:
    takes_nan = is_scalar_nan(imputer.missing_values)
    for column, fill in zip(columns, imputer.statistics_, strict=True):
        column.note([fill] if isinstance(fill, str) else [])
        column.note([] if takes_nan else [imputer.missing_values])
    flags = imputer.indicator_.features_ if imputer.add_indicator else ()
    kept = [columns[position] for position in imputed(imputer)]
    return [
        *(_Column(before_imputing=each) if takes_nan else each for each in kept),
        *(_Column() for _ in flags),
    ]


def _through_branches(joiner: Estimator, columns: list[_Column]) -> list[_Column] | None:
    passed = []
    for name, part, chosen in branches(joiner, columns):
        place = joiner.output_indices_[name]
        passed += _follow(part, chosen) or [_Column() for _ in range(place.start, place.stop)]
    return passed


def _into_members(members: Callable[[Estimator], list[Estimator]]) -> Any:
    def follow(whole: Estimator, columns: list[_Column]) -> None:
        for member in members(whole):
            _into_numbers(None, _follow(member, columns) or [])

    return follow


_FOLLOWERS: dict[Any, Callable[[Estimator, list[_Column]], list[_Column] | None]] = {
    _BaseEncoder: _into_encoder,
    SimpleImputer: _through_imputer,
    ColumnTransformer: _through_branches,
    FeatureUnion: _into_members(lambda union: [part for _, part, _ in branches(union, [])]),
    _BaseVoting | OneVsRestClassifier: _into_members(lambda whole: whole.estimators_),
    _BaseStacking: _into_members(lambda stack: [*stack.estimators_, *["passthrough"] * stack.passthrough]),
    TransformedTargetRegressor: _into_members(lambda whole: [whole.regressor_]),
    CalibratedClassifierCV: _into_members(
        lambda whole: [fold.estimator for fold in whole.calibrated_classifiers_]
    ),
}
