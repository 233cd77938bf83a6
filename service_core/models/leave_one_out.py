"""Every leave-one-out fit of a linear model, from one summary of the rows."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..arrays import Booleans, Floats, Integers
from ..errors import Invalid
from ..stats.selection.leaving_out import without_each_row
from ..stats.selection.linear_fit import LinearFit
from ..tables.schema import Feature, Rows
from .committees import LeftOut, Models
from .cycles import changes_cycles, dates_read
from .path_fits import design_of
from .recipes import Polynomial, Recipe
from .steps import Lookup, Rescale, Step

MAX_FITS = 2_000
# With more columns than this, and than rows, one factorisation takes longer than all the refits.
_WIDE = 1_000

_EITHER: dict[str, Callable[[Any], bool]] = {
    "fit_intercept": lambda value: isinstance(value, bool),
    "positive": lambda value: value is False,
}
EXACT_WITH: dict[str, dict[str, Callable[[Any], bool]]] = {
    "linear": _EITHER,
    "ridge": _EITHER
    | {
        "alpha": lambda value: isinstance(value, int | float) and 0 < value < math.inf,
        "solver": lambda value: value in ("auto", "cholesky", "svd"),
    },
}


def has_shortcut(recipe: Recipe, rows: Rows) -> bool:
    """Whether `leave_each_out` can stand for a refit without each row. Quick, and imports no scikit-learn."""
    rules = EXACT_WITH.get(recipe.estimator)
    return (
        rules is not None
        and all(name in rules and rules[name](value) for name, value in recipe.params.items())
        and all(isinstance(step, Polynomial) for step in recipe.steps)
        # A new mean in a gap, times another column, is outside the shared columns' span.
        and not (has_products(recipe) and np.isnan(rows.values).any())
    )


def leave_each_out(
    recipe: Recipe, features: Sequence[Feature], rows: Rows, targets: Floats
) -> LeftOut | Models:
    """Member i answers as `fit_model` does when it is given every row but i.

    A row that alone decides something, such as the only one of its level, gets a real refit.
    """
    design = design_of(recipe, features, rows, targets)
    weights = _weights(recipe, design.values, targets, gap_columns(design.steps, features, rows.values))
    refitted = np.flatnonzero(np.isnan(weights[0]) | changes_levels(design.steps, rows.values))
    refits = _refits(recipe, features, rows, targets, refitted)
    if refits and refits.size == len(rows):
        return refits
    weights[:, refitted] = 0
    complete = np.flatnonzero(_is_number(features) & ~np.isnan(rows.values).any(axis=0))
    # A member's own mean date would come with an hour and a weekday, so all share the mean of every row.
    complete = complete[~np.isin(complete, list(dates_read(design.steps)))]
    numbers = rows.values[:, complete]
    return LeftOut(
        inputs=len(features),
        steps=design.steps,
        weights=weights,
        complete=complete,
        means=(numbers.sum(axis=0) - numbers) / (len(rows) - 1),
        refitted=refitted,
        refits=refits,
    )


def has_products(recipe: Recipe) -> bool:
    return any(isinstance(step, Polynomial) and step.degree > 1 for step in recipe.steps)


def too_wide(values: Floats) -> bool:
    return bool(values.shape[1] > max(len(values), _WIDE))


def _is_number(features: Sequence[Feature]) -> Booleans:
    return np.array([feature.type != "category" for feature in features], bool)


def _weights(recipe: Recipe, values: Floats, targets: Floats, gaps: list[int]) -> Floats:
    """[1 + columns, rows], with NaN for a row that needs a real refit."""
    weights = np.full((1 + values.shape[1], len(values)), np.nan)
    if too_wide(values):
        return weights
    params: dict[str, Any] = recipe.params
    penalty = params.get("alpha", 1) if recipe.estimator == "ridge" else 0
    # With nothing to learn, `fit_model` answers the mean, whatever it was asked for.
    intercept = params.get("fit_intercept", True) or not (np.ptp(targets) and values.any())
    fit = LinearFit.of(values, targets, penalty=penalty, intercept=bool(intercept))
    # Which of several equally good polynomials is taken depends on where each fit centres its numbers.
    if intercept and has_products(recipe) and fit.rank < np.count_nonzero(values.any(axis=0)):
        return weights
    for block in without_each_row(fit, values, standardized=recipe.standardize or not penalty, gaps=gaps):
        weights[0, block.rows], weights[1:, block.rows] = block.intercepts, block.weights.T
    return weights


def gap_columns(steps: Sequence[Step], features: Sequence[Feature], values: Floats) -> list[int]:
    """Where the numbers that some rows lack are, among the encoded columns."""
    missing = np.isnan(values)
    partial = np.flatnonzero(_is_number(features) & missing.any(axis=0) & ~missing.all(axis=0))
    filling = next(step for step in steps if isinstance(step, Rescale))
    return np.flatnonzero(np.isin(filling.columns, partial)).tolist()


def changes_levels(steps: Sequence[Step], values: Floats) -> Booleans:
    """The rows without which a category may have other levels kept or pooled; or a date other waves."""
    changes = changes_cycles(steps, values)
    if steps and isinstance(lookup := steps[0], Lookup):
        for column, kept in zip(lookup.columns, np.split(lookup.keys, lookup.bounds[1:-1]), strict=True):
            levels, own, counts = np.unique(values[:, column], return_inverse=True, return_counts=True)
            pooled = ~np.isin(levels, kept) & ~np.isnan(levels)
            # A pool of two levels is dissolved when one of them goes.
            fewest = np.where(pooled, pooled.sum() == 2, counts[pooled].max(initial=0) + 1)
            changes |= (counts <= fewest)[own]
    return changes


def check_refits(count: int, remedy: str) -> None:
    if count > MAX_FITS:
        raise Invalid(
            "too_many_fits",
            f"leaving each row out needs {count:,} refits, and the limit is {MAX_FITS:,}: the table "
            "has too many columns or levels, or its polynomial's terms repeat one another, as the powers of "
            f"a number with two values do; use {remedy}",
        )


def _refits(
    recipe: Recipe, features: Sequence[Feature], rows: Rows, targets: Floats, left_out: Integers
) -> Models | None:
    from .fitting import fit_model

    check_refits(len(left_out), '"cv_plus"')
    others = (np.delete(np.arange(len(rows)), row) for row in left_out)
    models = [
        fit_model(recipe, features, rows.take(own), targets[own], class_count=None, seed=0) for own in others
    ]
    return Models(models=models) if models else None
