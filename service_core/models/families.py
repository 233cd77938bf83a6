"""How each family of estimators has its columns encoded, and is fitted."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.neighbors import VALID_METRICS

from ..arrays import Floats
from ..stats.selection.linear_fit import RANK_TOLERANCE, real_directions
from ..stats.selection.summaries import Summary
from ..tables.schema import Feature
from . import encoding
from .catalog import CATALOG, Family
from .encoding import Design, Targets
from .obstacles import obstacle
from .recipes import Polynomial, Recipe, Task
from .saved_estimator import Estimator
from .widths import MOST_ONE_HOT_LEVELS, keeps_codes, most_waves, reads_calendar

_MOST_TREE_LEVELS = 255
# A level's rank would otherwise hand a tree the target of its only rows.
_FEWEST_ROWS_TO_RANK = 3
_MOST_NEWTON_COEFFICIENTS = 1_000
_MOST_HESSIAN_CLASSES = 20
_PENALTY_PARAMETERS = ("alpha", "l1_ratio", "C")


@dataclass(frozen=True)
class Training:
    """What is to be fitted, apart from the rows' features."""

    recipe: Recipe
    features: Sequence[Feature]
    targets: Targets
    task: Task
    seed: int

    def estimator(self, **defaults: object) -> Estimator:
        """Unfitted, with the recipe's parameters over `defaults` over scikit-learn's."""
        if reason := obstacle(self.recipe, self.targets):
            raise ValueError(reason)
        estimator = CATALOG[self.recipe.estimator].load(self.task)(**(defaults | self.recipe.params))
        if hasattr(estimator, "random_state"):
            estimator.random_state = self.seed % 2**32
        return estimator

    def param(self, name: str, default: object = None) -> Any:
        return self.recipe.params.get(name, default)

    @property
    def asks_for_penalty(self) -> bool:
        return any(map(self.param, _PENALTY_PARAMETERS))


def _complete_columns(design: Design, training: Training, *, centre_powers: bool = False) -> Design:
    """Numbers with none missing, through the recipe's steps."""
    design = encoding.recode_levels(design, training.features, most=MOST_ONE_HOT_LEVELS)
    if reads_calendar(training.recipe):
        design = encoding.add_calendar(design, training.features, most_waves(training.recipe))
    design = encoding.one_hot_and_impute(design)
    for position, step in enumerate(training.recipe.steps, 1):
        if isinstance(step, Polynomial):
            if centre_powers and position == len(training.recipe.steps):
                design = encoding.standardize(design)
            design = encoding.add_products(design, step.degree)
        else:
            design = encoding.keep_best(design, step.k, training.targets, training.task)
    return design


def _scaled_as_asked(design: Design, training: Training) -> Design:
    design = _complete_columns(design, training)
    if not training.recipe.standardize:
        return design
    return encoding.standardize(design, centre=training.param("fit_intercept", True))


def _scaled_for_accuracy(design: Design, training: Training) -> Design:
    """Without a penalty, scaling changes nothing but the rounding, so it is always done."""
    if training.asks_for_penalty:
        return _scaled_as_asked(design, training)
    intercept = training.param("fit_intercept", True)
    # Powers of a centred column span the same models as raw ones, which for years or times are all but equal.
    design = _complete_columns(design, training, centre_powers=intercept and not training.param("positive"))
    return encoding.standardize(design, centre=intercept)


def _ranked_levels(design: Design, training: Training) -> Design:
    if not keeps_codes(training.recipe):
        return _complete_columns(design, training)
    rank = encoding.by_target(training.targets, training.task)
    design = encoding.recode_levels(
        design, training.features, most=_MOST_TREE_LEVELS, fewest_rows=_FEWEST_ROWS_TO_RANK, rank=rank
    )
    return encoding.add_calendar(design, training.features, most_waves=0)


def _native_levels(design: Design, training: Training) -> Design:
    if not keeps_codes(training.recipe):
        complete = _complete_columns(design, training)
        return Design(complete.steps, complete.values, is_number=np.ones(complete.width, bool))
    design = encoding.recode_levels(
        design, training.features, most=training.param("max_bins", _MOST_TREE_LEVELS)
    )
    return encoding.add_calendar(design, training.features, most_waves=0)


def _fit_penalised(design: Design, training: Training) -> Estimator:
    # The columns are this fit's own, and any rows serve to check a compiled linear model, even centred ones.
    return training.estimator(copy_X=False).fit(design.values, training.targets)


def _fit_least_squares(design: Design, training: Training) -> Estimator:
    # scikit-learn's own 1e-6 drops real directions.
    return training.estimator(tol=RANK_TOLERANCE).fit(design.values, training.targets)


def _fit_generalised(design: Design, training: Training) -> Estimator:
    classes = len(np.unique(training.targets)) if training.task == "classification" else 1
    few = design.width * (classes if classes > 2 else 1) <= _MOST_NEWTON_COEFFICIENTS
    # scikit-learn's default solvers and tolerance stop after about three digits.
    if training.param("l1_ratio"):
        exact: dict[str, object] = {"solver": "newton-cd-gram", "tol": 1e-10}
        rough = {"solver": "saga" if training.task == "classification" else "auto"}
        estimator = training.estimator(max_iter=1_000, **(exact if few else rough))
    elif few:
        # The Hessian costs the square of the classes. Under an even penalty, conjugate gradients do without.
        even = training.asks_for_penalty and training.recipe.standardize
        newton = "newton-cg" if even and classes > _MOST_HESSIAN_CLASSES else "newton-cholesky"
        estimator = training.estimator(solver=newton, tol=1e-10)
    else:
        estimator = training.estimator(solver="lbfgs", tol=1e-6, max_iter=1_000)
    if training.asks_for_penalty:
        return estimator.fit(design.values, training.targets)
    return _fit_orthogonalised(estimator.set_params(alpha=0), design.values, training.targets)


def _fit_orthogonalised(estimator: Estimator, values: Floats, targets: Targets) -> Estimator:
    """Newton's method needs columns of full rank: fit to a basis of them, and turn the coefficients back."""
    root = Summary.of(values, np.zeros(len(values))).uncentred_root[:, :-1]
    _, singular, directions = real_directions(root)
    to_basis = directions * np.sqrt(len(values)) / singular
    estimator.fit(values @ to_basis, targets)
    estimator.coef_ = estimator.coef_ @ to_basis.T
    estimator.n_features_in_ = values.shape[1]
    return estimator


def _fit_forest(design: Design, training: Training) -> Estimator:
    estimator, targets = training.estimator(), training.targets
    # A tree finds a variance as a difference of squares, which cancels when targets lie far from zero.
    if estimator.criterion != "squared_error" or abs(targets.mean()) < 1e4 * targets.std():
        return estimator.fit(design.values, targets)
    estimator.fit(design.values, targets - targets.mean())
    for tree in getattr(estimator, "estimators_", [estimator]):
        tree.tree_.value[:] += targets.mean()
    return estimator


def _fit_boosting(design: Design, training: Training) -> Estimator:
    defaults: dict[str, object] = {"categorical_features": ~design.is_number}
    if training.task == "classification":
        # Without it, a leaf of a rare class divides by a Hessian near zero, and the fit diverges.
        defaults["l2_regularization"] = 1.0
    estimator = training.estimator(**defaults)
    if training.task == "classification" and not _can_stratify(
        training.targets, estimator.validation_fraction
    ):
        estimator.validation_fraction = None
    return estimator.fit(design.values, training.targets)


def _can_stratify(classes: Targets, held_out: float | None) -> bool:
    """Whether early stopping can hold out this share, or number, of rows with every class on both sides."""
    counts = np.unique_counts(classes).counts
    rows = len(classes) * held_out if isinstance(held_out, float) else held_out or 0
    return bool(counts.min() > 1 and len(counts) <= rows <= len(classes) - len(counts))


def _fit_neighbours(design: Design, training: Training) -> Estimator:
    # A search tree measures each row's distances alone, so it can take a batch without changing an answer.
    searchable = training.param("metric", "minkowski") in VALID_METRICS["kd_tree"]
    algorithm = "kd_tree" if searchable and (training.param("p") or 2) >= 1 else "brute"
    return training.estimator(algorithm=algorithm).fit(design.values, training.targets)


@dataclass(frozen=True)
class Procedure:
    encode: Callable[[Design, Training], Design]
    fit: Callable[[Design, Training], Estimator]


PROCEDURES: dict[Family, Procedure] = {
    "least_squares": Procedure(_scaled_for_accuracy, _fit_least_squares),
    "generalised": Procedure(_scaled_for_accuracy, _fit_generalised),
    "penalised": Procedure(_scaled_as_asked, _fit_penalised),
    "forest": Procedure(_ranked_levels, _fit_forest),
    "boosting": Procedure(_native_levels, _fit_boosting),
    "neighbours": Procedure(_scaled_as_asked, _fit_neighbours),
}
