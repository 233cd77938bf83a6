"""Linear models that differ only in their penalty, cross-validated together."""

import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Floats, Integers
from ..stats.selection.folds import Folds
from ..stats.selection.linear_fit import real_directions
from ..stats.selection.summaries import of_training_rows
from ..tables.schema import Feature, Rows
from . import left_out_predictions as left_out
from .cycles import dates_read, same_cycles
from .leave_one_out import EXACT_WITH, check_refits, has_products, has_shortcut
from .path_fits import PathFit, PenaltyPath, simplified
from .recipes import Polynomial, Recipe
from .steps import Lookup

_LASSO: dict[str, Callable[[Any], bool]] = EXACT_WITH["linear"] | {"alpha": EXACT_WITH["ridge"]["alpha"]}
# Any other parameter, such as `max_iter`, asks for what scikit-learn's own solver gives.
_SOLVED_WITH = EXACT_WITH | {
    "lasso": _LASSO,
    "elastic_net": _LASSO | {"l1_ratio": lambda value: isinstance(value, int | float) and 0 <= value <= 1},
}


def path_key(recipe: Recipe) -> Hashable | None:
    """The same for recipes that `cross_predict` takes together; None for one that it does not take."""
    recipe = simplified(recipe)
    rules = _SOLVED_WITH.get(recipe.estimator)
    if rules is None or not all(name in rules and rules[name](each) for name, each in recipe.params.items()):
        return None
    others = frozenset(param for param in recipe.params.items() if param[0] != "alpha")
    return recipe.estimator, others, repr(recipe.steps), recipe.standardize


def leaves_out_at_once(recipe: Recipe, rows: Rows) -> bool:
    """Whether `cross_predict` needs no fit for each row under leave-one-out."""
    return has_shortcut(simplified(recipe), rows)


def cross_predict(
    recipes: Sequence[Recipe], features: Sequence[Feature], rows: Rows, targets: Floats, folds: Folds
) -> Iterator[tuple[int | Integers, Integers, Floats]]:
    """For each fold: its number, its test rows, and [rows, recipes] predictions as `fit_model` gives.

    Under leave-one-out many folds may come at once, and the number is then each row's.
    """
    path = PenaltyPath.of(recipes, features, rows, targets)
    if not folds.leaves_one_out:
        yield from ((fold.number, fold.test, fold.predict()) for fold in _fold_by_fold(path, folds))
        return
    if leaves_out_at_once(path.recipe, rows):
        predictions = _without_each_row(path).T
    else:
        predictions = np.empty((len(rows), len(recipes)))
        for fold in _fold_by_fold(path, folds):
            predictions[fold.test] = fold.predict()
    yield folds.tested_in[0], np.arange(len(rows)), predictions


def cross_squared_errors(
    recipes: Sequence[Recipe], features: Sequence[Feature], rows: Rows, targets: Floats, folds: Folds
) -> Floats:
    """[folds, recipes]: the mean squared errors of `cross_predict`, mostly without predicting any row."""
    every = _fold_by_fold(PenaltyPath.of(recipes, features, rows, targets), folds)
    return np.array(
        [
            fold.errors() if fold.errors else np.mean((fold.predict().T - targets[fold.test]) ** 2, axis=1)
            for fold in every
        ]
    )


def penalty_path(
    recipe: Recipe, features: Sequence[Feature], rows: Rows, targets: Floats, count: int
) -> list[float]:
    """`count` values of `alpha`, from one that leaves almost only the intercept down to almost none."""
    path = PenaltyPath(recipe, np.ones(1), features, rows, targets)
    fit = path.fit_all()
    if path.l1_ratio:
        # As in glmnet: from the least that keeps every weight at 0, and less far if a fit could be exact.
        most = np.abs(fit.targets @ fit.root).max(initial=0) / path.l1_ratio
        least = most * path.l1_ratio * (1e-4 if len(rows) > fit.root.shape[1] else 1e-2)
    else:
        # A direction is halved by a penalty equal to its squared singular value.
        squares = real_directions(fit.root)[1] ** 2
        most, least = 1e2 * squares.max(initial=0), 1e-4 * squares.min(initial=np.inf)
    if not 0 < least < most < math.inf:
        most, least = 1, 1e-4
    return [float(alpha) for alpha in np.geomspace(most, least, count) / path.strength(len(rows))]


def _without_each_row(path: PenaltyPath) -> Floats:
    predictions = left_out.by_shortcut(path.fit_all())
    refitted = np.flatnonzero(np.isnan(predictions).any(axis=0) | left_out.changes_encoding(path))
    check_refits(len(refitted), 'the scheme "k_fold"')
    for row in refitted.tolist():
        predictions[:, row] = left_out.by_refit(path, row)
    return predictions


class _Fold(NamedTuple):
    number: int
    test: Integers
    predict: Callable[[], Floats]
    errors: Callable[[], Floats] | None = None
    """A shortcut to the mean squared errors."""


def _fold_by_fold(path: PenaltyPath, folds: Folds) -> Iterator[_Fold]:
    if not _shares_columns(path):
        for fold in range(folds.count):
            training, test = folds.split(fold)
            yield _Fold(fold, test, partial(path.refit, training, test))
        return
    values, per_repeat = path.design.values, folds.per_repeat
    # Which of several equally good polynomials is taken depends on where each fit centres its numbers.
    centring_matters = has_products(path.recipe)
    dated = dates_read(path.design.steps)
    for repeat, places in enumerate(folds.tested_in):
        order = np.argsort(places.astype(np.min_scalar_type(-per_repeat)), kind="stable")
        untested, *tests = np.split(order, np.bincount(places + 1).cumsum()[:-1])
        summaries = of_training_rows(values, path.targets, tests, untested, forward=folds.forward)
        lacking = _folds_lacking_a_level(path, places, forward=folds.forward)
        for own, (test, (summary, products)) in enumerate(zip(tests, summaries, strict=True)):
            fold, fit = repeat * per_repeat + own, PathFit.of(path, summary)
            same = not dated or same_cycles(path.design.steps, path.rows.values, folds.split(fold)[0])
            if own in lacking or not same or (centring_matters and fit.rank_deficient):
                yield _Fold(fold, test, partial(path.refit, *folds.split(fold)))
            else:
                errors = (
                    None if products is None else partial(fit.mean_squared_errors, products, summary.origin)
                )
                yield _Fold(fold, test, partial(fit.predict, values, test), errors)


def _shares_columns(path: PenaltyPath) -> bool:
    """Whether a fold that sees every level encodes the rows as any other does, but for scaling them."""
    numbers = np.array([feature.type != "category" for feature in path.features])
    if not all(isinstance(step, Polynomial) for step in path.recipe.steps):
        return False
    if (path.has_gaps & numbers).any():
        return False
    if not (steps := path.design.steps):
        return True
    pools = isinstance(steps[0], Lookup) and not np.isnan(steps[0].otherwise).all()
    return path.intercept and not pools


def _folds_lacking_a_level(path: PenaltyPath, places: Integers, *, forward: bool) -> set[int]:
    """Those whose training rows have none of some level. Being missing counts as a level."""
    lacking: set[int] = set()
    for codes, feature in zip(path.rows.values.T, path.features, strict=True):
        if feature.type == "category":
            levels, own = np.unique(codes, return_inverse=True)
            first, last = np.full(len(levels), len(places)), np.full(len(levels), -1)
            np.minimum.at(first, own, places)
            np.maximum.at(last, own, places)
            lacking.update(range(first.max() + 1) if forward else first[first == last].tolist())
    return lacking
