"""How scikit-learn's composite estimators hold their parts."""

import copy
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.ensemble._hist_gradient_boosting.gradient_boosting import BaseHistGradientBoosting
from sklearn.impute import SimpleImputer
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, OrdinalEncoder
from sklearn.utils._missing import is_scalar_nan

from ..saved_estimator import Estimator
from ..vetting import objects_in


def stages(estimator: Estimator) -> list[Estimator]:
    """What a row goes through, in order, with no pipeline among them and nothing that changes nothing."""
    if estimator is None or isinstance(estimator, str):
        return []
    if isinstance(estimator, FunctionTransformer) and estimator.func is None:
        return []
    if isinstance(estimator, Pipeline):
        return [stage for _, step in estimator.steps for stage in stages(step)]
    if isinstance(estimator, BaseHistGradientBoosting) and getattr(estimator, "_preprocessor", None):
        bare = copy.copy(estimator)
        bare._preprocessor = None
        vars(bare).pop("feature_names_in_", None)
        return [estimator._preprocessor, bare]
    return [estimator]


def branches(joiner: ColumnTransformer | FeatureUnion, columns: list[Any]) -> Iterator[Any]:
    """The name and transformer of each branch that gives any output, and those of `columns` that it reads."""
    if isinstance(joiner, FeatureUnion):
        yield from ((name, part, columns) for name, part in joiner.transformer_list if part != "drop")
        return
    for name, part, _ in joiner.transformers_:
        positions = joiner._transformer_to_input_indices[name]
        if part != "drop" and len(positions):
            yield name, part, [columns[position] for position in positions]


def imputed(imputer: Estimator) -> list[int]:
    """The columns that come out of an imputer: it drops any that held no value."""
    return [
        position
        for position, fill in enumerate(imputer.statistics_)
        if imputer.keep_empty_features or not is_scalar_nan(fill)
    ]


def adapt(estimator: Estimator) -> None:
    """Make a fitted estimator take our rows, now or after a refit. No answer that it gave changes."""
    for held in objects_in(estimator):
        for kind, change in _ADAPTATIONS.items():
            if isinstance(held, kind):
                change(held)


def _ignore_unseen(encoder: OneHotEncoder) -> None:
    if encoder.handle_unknown == "error":
        encoder.handle_unknown = "ignore"


def _lose_unseen(encoder: OrdinalEncoder) -> None:
    if encoder.handle_unknown == "error":
        encoder.set_params(handle_unknown="use_encoded_value", unknown_value=np.nan)
        encoder.dtype = encoder.dtype if np.dtype(encoder.dtype).kind == "f" else np.float64


def _type_fills(imputer: SimpleImputer) -> None:
    """Before 1.8, an imputer did not record the type that it fills with."""
    if hasattr(imputer, "_fit_dtype") and not hasattr(imputer, "_fill_dtype"):
        imputer._fill_dtype = imputer._fit_dtype


def _pin_columns(joiner: ColumnTransformer) -> None:
    """Our tables do not carry the pandas types that a selector goes by."""
    for number, chosen in enumerate(getattr(joiner, "_columns", ())):
        name, part, selector = joiner.transformers[number]
        if isinstance(selector, make_column_selector) and (selector.dtype_include or selector.dtype_exclude):
            joiner.transformers[number] = (name, part, chosen)


def _pin_categories(estimator: Estimator) -> None:
    if getattr(estimator, "is_categorical_", None) is not None:
        estimator.categorical_features = estimator.is_categorical_


def _keep_names(pipeline: Pipeline) -> None:
    """Frames may have passed between the steps by a global setting, which no file records."""
    for before, after in pairwise(stages(pipeline)):
        if hasattr(after, "feature_names_in_"):
            before.set_output(transform="pandas")


_ADAPTATIONS: dict[type, Any] = {
    OneHotEncoder: _ignore_unseen,
    OrdinalEncoder: _lose_unseen,
    SimpleImputer: _type_fills,
    ColumnTransformer: _pin_columns,
    BaseEstimator: _pin_categories,
    Pipeline: _keep_names,
}
