"""What a linear model's fit to all the rows says of it, which information criteria are made from."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..arrays import Floats
from ..stats.selection.freedom import column_rank, multinomial_freedom, weighted_leverages
from ..tables.schema import Feature, Rows
from . import left_out_predictions as left_out
from .path_fits import PathFit, PenaltyPath, design_of
from .paths import leaves_out_at_once, path_key
from .recipes import Recipe, Task

Likelihood = Literal["normal", "poisson", "categorical"]

_LIKELIHOODS: dict[str, Likelihood] = {"poisson": "poisson", "logistic": "categorical"}
# In rows × columns² × fits: about a second's work, for a figure that was not asked for by name.
_CHEAP = 500_000_000
_MOST_REFITS = 100


class Fitted(NamedTuple):
    """What each recipe's fit says of a run of its rows."""

    rows: slice
    outputs: Floats
    """[rows, recipes, outputs]"""
    leverages: Floats | None = None
    """[recipes, rows]"""
    left_out: Floats | None = None
    """[recipes, rows]: each row's prediction by the fit without it, where that is exact and cheap."""


@dataclass(frozen=True)
class WholeFits:
    likelihood: Likelihood
    degrees_of_freedom: Sequence[float]
    """Effective, with the intercepts and without an error variance. NaN if it would take too long."""
    nonzero: Sequence[int]
    """How many coefficients, apart from intercepts, are not 0."""
    rank_deficient: bool
    """Whether there is no penalty, and columns that are constant, collinear or more than the rows."""
    fitted: Iterable[Fitted]
    """To be read once. All the rows at all the penalties may not fit in memory."""


def fit_whole(
    recipes: Sequence[Recipe],
    features: Sequence[Feature],
    rows: Rows,
    targets: NDArray[Any],
    class_count: int | None,
) -> WholeFits:
    """`recipes` are linear models or GLMs: one, or several with one `path_key`."""
    if path_key(recipes[0]) is None:
        return _by_estimator(recipes[0], features, rows, targets, class_count)
    fit = PenaltyPath.of(recipes, features, rows, targets).fit_all()
    nonzero = np.count_nonzero(fit.weights, axis=0).tolist()
    return WholeFits("normal", fit.freedom.tolist(), nonzero, bool(fit.rank_deficient), _along_path(fit))


def _along_path(fit: PathFit) -> Iterator[Fitted]:
    path, values = fit.path, fit.path.design.values
    # A narrow table costs what its passes over the rows do.
    one_fit = len(values) * max(path.design.width, 20) ** 2
    refits_left, by_hat = min(_MOST_REFITS, _CHEAP // one_fit), left_out.hat_suffices(path)
    changes = left_out.changes_encoding(path)
    affordable = changes.sum() <= refits_left and (by_hat or one_fit * len(path.alphas) <= _CHEAP)
    leaving_out = affordable and leaves_out_at_once(path.recipe, path.rows)
    corrected = left_out.by_shortcut(fit) if leaving_out and not by_hat else None
    for rows in fit.blocks(len(values)):
        outputs, predictions = fit.predict(values[rows]), None
        leverages = None if path.l1_ratio else fit.leverages(values[rows])
        if corrected is not None:
            predictions = corrected[:, rows]
        elif leaving_out and leverages is not None:
            predictions = left_out.by_leverages(path.targets[rows], outputs.T, leverages)
        if predictions is not None:
            refitted = np.flatnonzero(np.isnan(predictions.sum(axis=0)) | changes[rows]).tolist()
            if (refits_left := refits_left - len(refitted)) < 0:
                predictions = None
            else:
                for row in refitted:
                    predictions[:, row] = left_out.by_refit(path, rows.start + row)
        yield Fitted(rows, outputs[:, :, np.newaxis], leverages, predictions)


def _by_estimator(
    recipe: Recipe, features: Sequence[Feature], rows: Rows, targets: NDArray[Any], class_count: int | None
) -> WholeFits:
    from sklearn.utils.class_weight import compute_sample_weight

    from .fitting import fit_briefly

    predict, estimator = fit_briefly(recipe, features, rows, targets, class_count=class_count, seed=0)
    likelihood, outputs = _LIKELIHOODS.get(recipe.estimator, "normal"), predict(rows)
    present = np.unique(targets) if class_count else np.arange(1)
    margins = len(present) - 1 if class_count else 1
    if estimator is None:
        return WholeFits(likelihood, [margins], [0], False, [Fitted(slice(0, None), outputs[:, np.newaxis])])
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
    shown = None if sparse or leverages is None else leverages[np.newaxis]
    fitted = Fitted(slice(0, None), outputs[:, np.newaxis], shown)
    return WholeFits(likelihood, [freedom], [int(active.sum())], deficient, [fitted])


def _penalty(recipe: Recipe, estimator: Any, count: int) -> tuple[bool, float]:
    """Whether weights may be held at 0, and what half their squares weigh against the summed loss."""
    ratio = getattr(estimator, "l1_ratio", 0)
    alpha = 1 / estimator.C if "C" in recipe.params else getattr(estimator, "alpha", 0)
    strength = alpha * (1 if recipe.estimator in ("ridge", "logistic") else count)
    return bool(strength * ratio or recipe.params.get("positive")), strength * (1 - ratio)
