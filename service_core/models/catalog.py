"""The estimators that the service fits, and the parameters that a request may give them."""

import pkgutil
import sys
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal

from pydantic import JsonValue

from ..errors import Invalid, listed, quoted, suggestion
from .recipes import EstimatorName, Recipe, Task

Family = Literal["least_squares", "generalised", "penalised", "forest", "boosting", "neighbours"]
"""Estimators of one family have their columns encoded, and are fitted, in the same way."""


@dataclass(frozen=True)
class Entry:
    family: Family
    module: str
    regression: str | None = None
    classification: str | None = None

    def fits(self, task: Task) -> bool:
        return getattr(self, task) is not None

    def load(self, task: Task) -> Any:
        """The scikit-learn class. Asking is what imports scikit-learn."""
        return pkgutil.resolve_name(f"sklearn.{self.module}:{getattr(self, task)}")


CATALOG: dict[EstimatorName, Entry] = {
    "linear": Entry("least_squares", "linear_model", "LinearRegression"),
    "ridge": Entry("penalised", "linear_model", "Ridge"),
    "lasso": Entry("penalised", "linear_model", "Lasso"),
    "elastic_net": Entry("penalised", "linear_model", "ElasticNet"),
    "logistic": Entry("generalised", "linear_model", classification="LogisticRegression"),
    "poisson": Entry("generalised", "linear_model", "PoissonRegressor"),
    "decision_tree": Entry("forest", "tree", "DecisionTreeRegressor", "DecisionTreeClassifier"),
    "random_forest": Entry("forest", "ensemble", "RandomForestRegressor", "RandomForestClassifier"),
    "extra_trees": Entry("forest", "ensemble", "ExtraTreesRegressor", "ExtraTreesClassifier"),
    "gradient_boosting": Entry(
        "boosting", "ensemble", "HistGradientBoostingRegressor", "HistGradientBoostingClassifier"
    ),
    "nearest_neighbors": Entry("neighbours", "neighbors", "KNeighborsRegressor", "KNeighborsClassifier"),
}

_OWNED = {
    "categorical_features": "the dataset's schema says which columns are categories",
    "copy_X": "the service manages a fit's memory",
    "metric_params": "a metric's own parameters are not supported, apart from `p`",
    "n_jobs": "each fit runs on one thread",
    "random_state": "the request's `seed` sets it",
    "verbose": "a fit prints nothing",
    "warm_start": "each fit starts afresh",
}

_LIMITS = {
    "leaf_size": 1_000_000,
    "max_depth": 10_000,
    "max_iter": 100_000,
    "max_leaf_nodes": 1_000_000,
    "n_estimators": 10_000,
    "n_iter_no_change": 1_000_000,
    "n_neighbors": 10_000,
}
_LARGEST_INTEGER = 2**31 - 1
# scikit-learn's other metrics want booleans, coordinates or distances, where a table gives numbers.
_METRICS = ("minkowski", "euclidean", "l2", "manhattan", "l1", "cityblock", "chebyshev", "cosine", "hamming")


def check_recipe(recipe: Recipe, task: Task) -> None:
    """Raise `Invalid` for whatever can be seen to be wrong without the rows."""
    entry = CATALOG[recipe.estimator]
    if not entry.fits(task):
        able = [name for name, other in CATALOG.items() if other.fits(task)]
        raise Invalid(
            "wrong_estimator",
            f"the estimator {quoted(recipe.estimator)} does not do {task}; choose from {listed(able)}",
        )
    for name, value in recipe.params.items():
        if isinstance(value, list | dict):
            _check_where_cheapest(recipe.estimator, task, name, value)
        else:
            _check_once(recipe.estimator, task, name, value)


def _check_where_cheapest(estimator: EstimatorName, task: Task, name: str, value: Any) -> None:
    """The rules are scikit-learn's, and a process that has imported it never gets that memory back."""
    if "sklearn" in sys.modules:
        return _check_parameter(estimator, task, name, value)
    from ..tables.formats.isolation import isolated

    return isolated(_check_parameter, estimator, task, name, value)


_check_once = lru_cache(maxsize=4096, typed=True)(_check_where_cheapest)


def _check_parameter(estimator: EstimatorName, task: Task, name: str, value: JsonValue) -> None:
    estimator_class = CATALOG[estimator].load(task)
    known, where = estimator_class().get_params(), f"parameter {quoted(name)} of {quoted(estimator)}"
    if name not in known:
        settable = [each for each in known if each not in _OWNED]
        raise Invalid("unknown_parameter", f"there is no {where}; {suggestion(name, settable)}")
    if name in _OWNED:
        raise Invalid("reserved_parameter", f"{where} cannot be set, because {_OWNED[name]}; leave it out")
    if rule := _broken_rule(name, value, estimator_class):
        raise Invalid("invalid_parameter", f"{where} must be {rule}, not {quoted(value)}")


def _broken_rule(name: str, value: JsonValue, estimator_class: Any) -> str | None:
    from sklearn.utils._param_validation import make_constraint

    if name == "metric" and value not in _METRICS:
        return f"one of {listed(_METRICS)}"
    # Estimators see columns and classes by number, so an object keyed by the user's names cannot reach them.
    forms = [
        make_constraint(form) for form in estimator_class._parameter_constraints[name] if form is not dict
    ]
    if isinstance(value, dict) or not any(form.is_satisfied_by(value) for form in forms):
        return " or ".join(str(form) for form in forms if not form.hidden)
    limit = _LIMITS.get(name, _LARGEST_INTEGER)
    return f"at most {limit:,}" if isinstance(value, int) and value > limit else None
