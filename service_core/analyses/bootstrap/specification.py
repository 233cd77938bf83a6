"""What a recipe means for coefficients, read without scikit-learn."""

from dataclasses import dataclass

from pydantic import JsonValue

from ...errors import Invalid, listed, quoted
from ...models.recipes import EstimatorName, Polynomial, Recipe
from ...stats.bootstrap.penalties import Penalty
from ...stats.bootstrap.responses import BINOMIAL, GAUSSIAN, POISSON, Response

_MODELS: dict[EstimatorName, tuple[Response, tuple[str, ...]]] = {
    "linear": (GAUSSIAN, ()),
    "ridge": (GAUSSIAN, ("alpha",)),
    "lasso": (GAUSSIAN, ("alpha",)),
    "elastic_net": (GAUSSIAN, ("alpha", "l1_ratio")),
    "logistic": (BINOMIAL, ("alpha", "l1_ratio", "C")),
    "poisson": (POISSON, ("alpha",)),
}
_RULES = {
    "fit_intercept": "true or false",
    "alpha": "a number from 0 to 1e100",
    "C": "a number from 1e-100 to 1e100",
    "l1_ratio": "a number from 0 to 1",
}
_RANGES = {"alpha": (0, 1e100), "C": (1e-100, 1e100), "l1_ratio": (0, 1)}
_ELSEWHERE = 'for its prediction error, cross-validate with the scheme "bootstrap"'


@dataclass(frozen=True)
class Specification:
    response: Response
    intercept: bool
    degree: int
    penalty: Penalty | None

    @classmethod
    def of(cls, recipe: Recipe) -> Specification:
        if recipe.estimator not in _MODELS:
            raise Invalid(
                "wrong_estimator",
                f"model: {quoted(recipe.estimator)} has no coefficients; choose from {listed(_MODELS)}, or, "
                f"{_ELSEWHERE}",
            )
        for name, value in recipe.params.items():
            _check_parameter(recipe.estimator, name, value)
        if {"alpha", "C"} <= recipe.params.keys():
            raise Invalid("invalid_parameter", 'model: give "alpha" or its inverse, "C", and not both')
        intercept = bool(recipe.params.get("fit_intercept", True))
        return cls(_MODELS[recipe.estimator][0], intercept, _degree(recipe), _penalty(recipe, intercept))


def _check_parameter(estimator: EstimatorName, name: str, value: JsonValue) -> None:
    where = f"model: parameter {quoted(name)} of {quoted(estimator)}"
    if name not in (known := (*_MODELS[estimator][1], "fit_intercept")):
        raise Invalid(
            "unknown_parameter",
            f"{where} cannot be honoured: the bootstrap solves each fit exactly by its own method, which "
            f"takes only {listed(known)}",
        )
    if isinstance(value, bool) or not isinstance(value, int | float):
        sound = isinstance(value, bool) and name not in _RANGES
    else:
        sound = name in _RANGES and _RANGES[name][0] <= value <= _RANGES[name][1]
    if not sound:
        raise Invalid("invalid_parameter", f"{where} must be {_RULES[name]}, not {quoted(value)}")


def _degree(recipe: Recipe) -> int:
    degrees = [step.degree for step in recipe.steps if isinstance(step, Polynomial)]
    if len(degrees) < len(recipe.steps):
        raise Invalid(
            "invalid_combination",
            'model.steps: "select_k_best" would keep other columns in each resample, so a coefficient would '
            f"not mean one thing; list the `features`, use the lasso, or, {_ELSEWHERE}",
        )
    if len(degrees) > 1:
        raise Invalid(
            "invalid_combination",
            'model.steps: a second "polynomial" would repeat terms; give one, of a higher degree',
        )
    return max(degrees, default=1)


def _penalty(recipe: Recipe, intercept: bool) -> Penalty | None:
    """scikit-learn's defaults, but that a logistic or Poisson model has no penalty unless it asks."""
    given = {name: value for name, value in recipe.params.items() if isinstance(value, int | float)}
    name = recipe.estimator
    ratio = given.get("l1_ratio", {"lasso": 1, "elastic_net": 0.5}.get(name, 0))
    unpenalised = name in ("linear", "poisson", "logistic") and not ratio
    strength = 1 / given["C"] if "C" in given else given.get("alpha", 0 if unpenalised else 1)
    if not strength:
        return None
    per_row = name not in ("ridge", "logistic")
    return Penalty(float(strength * ratio), strength * (1.0 - ratio), per_row, recipe.standardize, intercept)
