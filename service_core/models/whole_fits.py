"""What a linear model's fit to all the rows says of it, which information criteria are made from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from ..arrays import Floats
from ..stats.selection.freedom import column_rank, multinomial_freedom, weighted_leverages
from ..tables.schema import Feature, Rows
from . import left_out_predictions as left_out
from .path_fits import PenaltyPath, design_of
from .paths import leaves_out_at_once, path_key
from .recipes import Recipe, Task

Likelihood = Literal["normal", "poisson", "categorical"]

_LIKELIHOODS: dict[str, Likelihood] = {"poisson": "poisson", "logistic": "categorical"}
# In rows × columns² × fits: about a second's work, for a figure that was not asked for by name.
_CHEAP = 500_000_000
_MOST_REFITS = 100


@dataclass(frozen=True)
class WholeFit:
    likelihood: Likelihood
    outputs: Floats
    """[rows, outputs], for the rows that it was fitted to."""
    degrees_of_freedom: float
    """Effective, with the intercepts and without an error variance."""
    nonzero: int
    """How many coefficients, apart from intercepts, are not 0."""
    rank_deficient: bool
    """Whether it has no penalty, and columns that are constant, collinear or more than the rows."""
    leverages: Floats | None
    left_out: Floats | None
    """Each row's prediction by the fit without it, where one fit gives that exactly and cheaply."""


def fit_whole(
    recipes: Sequence[Recipe],
    features: Sequence[Feature],
    rows: Rows,
    targets: NDArray[Any],
    class_count: int | None,
) -> Sequence[WholeFit]:
    """`recipes` are linear models or GLMs: one, or several with one `path_key`."""
    if path_key(recipes[0]) is None:
        return [_by_estimator(recipe, features, rows, targets, class_count) for recipe in recipes]
    path = PenaltyPath.of(recipes, features, rows, targets)
    fit, values = path.fit_all(), path.design.values
    outputs = fit.predict(values).T
    leverages = None if path.l1_ratio else fit.leverages(values)
    predictions = None if leverages is None else _left_out(path, outputs, leverages)
    return [
        WholeFit(
            likelihood="normal",
            outputs=outputs[at, :, np.newaxis],
            degrees_of_freedom=freedom,
            nonzero=int(np.count_nonzero(fit.weights[:, at])),
            rank_deficient=bool(fit.rank_deficient),
            leverages=None if leverages is None else leverages[at],
            left_out=None if predictions is None else predictions[at],
        )
        for at, freedom in enumerate(fit.freedom().tolist())
    ]


def _left_out(path: PenaltyPath, outputs: Floats, leverages: Floats) -> Floats | None:
    if not leaves_out_at_once(path.recipe, path.rows):
        return None
    # A narrow table costs what its passes over the rows do.
    one_fit = len(path.rows) * max(path.design.width, 20) ** 2
    if left_out.hat_suffices(path):
        predictions = left_out.by_leverages(path, outputs, leverages)
    elif one_fit * len(path.alphas) <= _CHEAP:
        predictions = left_out.by_correction(path)
    else:
        return None
    refitted = left_out.rows_to_refit(path, predictions)
    if len(refitted) > min(_MOST_REFITS, _CHEAP // one_fit):
        return None
    left_out.refit_rows(path, predictions, refitted)
    return predictions


def _by_estimator(
    recipe: Recipe, features: Sequence[Feature], rows: Rows, targets: NDArray[Any], class_count: int | None
) -> WholeFit:
    from sklearn.utils.class_weight import compute_sample_weight

    from .fitting import fit_briefly

    predict, estimator = fit_briefly(recipe, features, rows, targets, class_count=class_count, seed=0)
    likelihood, outputs = _LIKELIHOODS.get(recipe.estimator, "normal"), predict(rows)
    present = np.unique(targets) if class_count else np.arange(1)
    margins = len(present) - 1 if class_count else 1
    if estimator is None:
        return WholeFit(likelihood, outputs, margins, 0, False, None, None)
    task: Task = "classification" if class_count else "regression"
    values = design_of(recipe, features, rows, targets, task).values
    active, intercept = np.atleast_2d(estimator.coef_) != 0, bool(estimator.fit_intercept)
    sparse, l2 = _penalty(recipe, estimator, len(rows))
    row_weights = compute_sample_weight(getattr(estimator, "class_weight", None), targets)
    leverages, deficient = None, False
    if len(active) == 1:
        means = outputs[:, present[-1]]
        variances = {"normal": 1, "poisson": means, "categorical": means * (1 - means)}[likelihood]
        leverages = weighted_leverages(values[:, active[0]], row_weights * variances, l2, intercept=intercept)
    if not (sparse or l2):
        rank = column_rank(values, intercept=intercept)
        freedom, deficient = float((rank + intercept) * margins), rank < values.shape[1]
    elif leverages is None:
        freedom = multinomial_freedom(
            values, outputs[:, present], row_weights, active, l2, intercept=intercept
        )
    else:
        freedom = round(float(leverages.sum()), 10)
    return WholeFit(
        likelihood, outputs, freedom, int(active.sum()), deficient, None if sparse else leverages, None
    )


def _penalty(recipe: Recipe, estimator: Any, count: int) -> tuple[bool, float]:
    """Whether weights may be held at 0, and what half their squares weigh against the summed loss."""
    if recipe.estimator == "logistic":
        named = getattr(estimator, "penalty", "")
        ratio = {"l1": 1, "l2": 0}.get(named, estimator.l1_ratio or 0)
        strength = 0 if named is None else 1 / estimator.C
    else:
        ratio = getattr(estimator, "l1_ratio", 0)
        strength = getattr(estimator, "alpha", 0) * (1 if recipe.estimator == "ridge" else count)
    return bool(strength * ratio or recipe.params.get("positive")), strength * (1 - ratio)
