"""From a pipeline's fitted transformers to steps that give the same numbers."""

import copy
import math
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import preprocessing
from sklearn.compose import ColumnTransformer
from sklearn.feature_selection import SelectorMixin
from sklearn.impute import SimpleImputer
from sklearn.pipeline import FeatureUnion
from sklearn.utils import check_array
from sklearn.utils._missing import is_scalar_nan

from ...arrays import Floats
from ..feed import Feed, choices_among
from ..saved_estimator import Estimator
from ..steps import Step
from ..tree_reading import NotCompilable
from .pipeline_parts import branches, imputed, stages
from .terms import Columns, Term, steps_between


@dataclass(frozen=True)
class _Choice:
    """A column that holds one of a few values, which may be text."""

    term: Term
    keys: Floats
    values: NDArray[Any]
    """What it holds where `term` is each key, where it is anything else, and where it is missing."""

    def recoded(self, numbers: Any) -> Term:
        return self.term.recoded(self.keys, np.asarray(numbers, np.float64))


Column = Term | _Choice


def steps_of(transformers: Sequence[Estimator], feed: Feed) -> tuple[Step, ...]:
    """Steps from the features of `feed` to what the last transformer gives, or `NotCompilable`."""
    return steps_between(*terms_of(transformers, feed))


def terms_of(transformers: Sequence[Estimator], feed: Feed) -> tuple[Columns, Columns]:
    """The features, and what the last transformer makes of them."""
    features = [Term() for _ in feed.columns]
    columns: list[Column] = [Term()] * feed.width
    for term, fed in zip(features, feed.columns, strict=True):
        codes = np.arange(len(fed.categories or ()), dtype=np.float64)
        columns[fed.position] = term if fed.categories is None else _Choice(term, codes, fed.choices())
    with warnings.catch_warnings(action="ignore"):
        return features, _numbers(_through(transformers, columns))


def _through(transformers: Sequence[Estimator], columns: list[Column]) -> list[Column]:
    for transformer in transformers:
        trace = next((each for kind, each in _TRACERS.items() if isinstance(transformer, kind)), None)
        if trace is None:
            raise NotCompilable(f"{type(transformer).__name__} is not among the transformers that compile")
        columns = list(trace(transformer, columns))
    return columns


def _numbers(columns: Sequence[Column]) -> list[Term]:
    terms = [column for column in columns if isinstance(column, Term)]
    if len(terms) < len(columns):
        raise NotCompilable("a category reaches the estimator, or a scaler, without being encoded")
    return terms


def _join(joiner: Estimator, columns: list[Column]) -> Sequence[Column]:
    joined: list[Column] = []
    for name, part, chosen in branches(joiner, columns):
        outputs = _through(stages(part), chosen)
        weight = (joiner.transformer_weights or {}).get(name)
        joined += outputs if weight is None else [term.scaled(factor=weight) for term in _numbers(outputs)]
    return joined


def _call(transformer: Estimator, columns: list[Column]) -> Sequence[Column]:
    function = transformer.func.func if isinstance(transformer.func, partial) else transformer.func
    if function is not check_array:
        raise NotCompilable(f"FunctionTransformer calls {function.__name__}, which does not compile")
    return columns


def _select(selector: Estimator, columns: list[Column]) -> Sequence[Column]:
    return [columns[position] for position in selector.get_support(indices=True)]


def _impute(imputer: Estimator, columns: list[Column]) -> Sequence[Column]:
    marker = imputer.missing_values
    if not (marker is None or is_scalar_nan(marker)) and any(isinstance(column, Term) for column in columns):
        raise NotCompilable(f"SimpleImputer takes {marker!r} for a missing number, and only NaN compiles")

    def gaps(column: _Choice) -> Any:
        return column.values != column.values if is_scalar_nan(marker) else np.equal(column.values, marker)

    def filled(column: Column, fill: Any) -> Column:
        if isinstance(column, Term):
            return column.filled(float(fill))
        return replace(column, values=np.where(gaps(column), np.array(fill, object), column.values))

    def flag(column: Column) -> Column:
        return column.equals(math.nan) if isinstance(column, Term) else column.recoded(gaps(column))

    kept = imputed(imputer)
    fills = imputer.statistics_[kept].astype(imputer._fill_dtype).tolist()
    flagged = imputer.indicator_.features_ if imputer.add_indicator else ()
    return [
        *map(filled, (columns[each] for each in kept), fills, strict=True),
        *(flag(columns[each]) for each in flagged),
    ]


def _scale(constants: Callable[[Estimator], dict[str, Any]]) -> Any:
    def trace(scaler: Estimator, columns: list[Column]) -> Sequence[Column]:
        if getattr(scaler, "clip", False):
            raise NotCompilable(f"{type(scaler).__name__} does not compile with `clip`")
        given = {name: each for name, each in constants(scaler).items() if each is not None}
        return [
            term.scaled(**{name: float(each[position]) for name, each in given.items()})
            for position, term in enumerate(_numbers(columns))
        ]

    return trace


def _expand(expander: Estimator, columns: list[Column]) -> Sequence[Column]:
    terms = _numbers(columns)
    products: dict[tuple[int, ...], Term] = {(position,): term for position, term in enumerate(terms)}
    products[()] = terms[0].recoded(np.empty(0), np.ones(2))

    def product(factors: tuple[int, ...]) -> Term:
        if factors not in products:
            products[factors] = product(factors[1:]).times(terms[factors[0]])
        return products[factors]

    return [product(tuple(np.repeat(np.arange(len(terms)), powers))) for powers in expander.powers_]


def _ask(encoder: Estimator, columns: list[Column], **settings: Any) -> tuple[list[_Choice], Any]:
    """Each column as a choice, and what the encoder itself gives: row i is for each one's i-th value."""
    choices = list(map(_as_choice, columns, encoder.categories_, strict=True))
    count = max(len(choice.values) for choice in choices)
    encoder = copy.copy(encoder)
    encoder.__dict__.update(settings, _sklearn_output_config={"transform": "default"})
    return choices, encoder.transform(np.column_stack([np.resize(each.values, count) for each in choices]))


def _as_choice(column: Column, categories: NDArray[Any]) -> _Choice:
    if isinstance(column, _Choice):
        # Between two steps that pass frames, pandas turns None into NaN.
        became_nan = column.values[-1] is None and None not in categories.tolist()
        return replace(column, values=np.append(column.values[:-1], np.nan)) if became_nan else column
    keys = np.unique(categories.astype(np.float64))
    keys = keys[~np.isnan(keys)]
    return _Choice(column, keys, choices_among(keys.tolist(), math.nan))


def _recode(encoder: Estimator, columns: list[Column]) -> Sequence[Column]:
    choices, numbers = _ask(encoder, columns)
    return [
        choice.recoded(replacements[: len(choice.values)])
        for choice, block in zip(choices, np.split(numbers.T, len(choices)), strict=True)
        for replacements in block
    ]


def _one_hot(encoder: Estimator, columns: list[Column]) -> Sequence[Column]:
    choices, ones = _ask(encoder, columns, sparse_output=True)
    indicators, start = [], 0
    for choice, width in zip(choices, encoder._n_features_outs, strict=True):
        # Which of the column's indicators is set, counting from 1.
        which = choice.recoded(ones[: len(choice.values), start : start + width] @ np.arange(1, width + 1))
        indicators += [which.equals(number) for number in range(1, width + 1)]
        start += width
    return indicators


_TRACERS: dict[Any, Callable[[Estimator, list[Column]], Sequence[Column]]] = {
    ColumnTransformer | FeatureUnion: _join,
    preprocessing.FunctionTransformer: _call,
    SelectorMixin: _select,
    SimpleImputer: _impute,
    preprocessing.StandardScaler: _scale(
        lambda scaler: {"shift": scaler.mean_ if scaler.with_mean else None, "scale": scaler.scale_}
    ),
    preprocessing.RobustScaler: _scale(lambda scaler: {"shift": scaler.center_, "scale": scaler.scale_}),
    preprocessing.MinMaxScaler: _scale(lambda scaler: {"factor": scaler.scale_, "shift": -scaler.min_}),
    preprocessing.MaxAbsScaler: _scale(lambda scaler: {"scale": scaler.scale_}),
    preprocessing.PolynomialFeatures: _expand,
    preprocessing.OneHotEncoder: _one_hot,
    preprocessing.OrdinalEncoder | preprocessing.TargetEncoder: _recode,
}
