"""From a recipe and training rows to a model that can be stored and served."""

import warnings
from collections.abc import Sequence

import numpy as np
from threadpoolctl import ThreadpoolController

from ..errors import Invalid, quoted
from ..tables.schema import Feature, Rows
from .catalog import CATALOG, check_recipe
from .compiling import model_of
from .encoding import Design, Targets
from .families import PROCEDURES, Training
from .linear import Linear
from .model import CompiledModel, FittedModel
from .recipes import Recipe, Task
from .saved_estimator import Estimator, answers_of
from .steps import Rescale

# Finding the libraries' thread pools takes milliseconds, which leave-one-out would pay for every row.
_THREAD_POOLS = ThreadpoolController()


def fit_model(
    recipe: Recipe,
    features: Sequence[Feature],
    rows: Rows,
    targets: Targets,
    *,
    class_count: int | None,
    seed: int,
) -> FittedModel:
    """Fit on one thread, learning everything from `rows` alone. The same seed gives the same answers.

    `targets` are numbers if `class_count` is None, and otherwise codes below it, not all of which need occur.
    """
    task: Task = "regression" if class_count is None else "classification"
    check_recipe(recipe, task)
    if not len(rows):
        raise Invalid("too_few_rows", "there are no rows to fit the model to; send more, or hold fewer out")
    training = Training(recipe, features, targets, task, seed)
    with _THREAD_POOLS.limit(limits=1), warnings.catch_warnings(action="ignore"):
        design = PROCEDURES[CATALOG[recipe.estimator].family].encode(Design.of(features, rows), training)
        if targets.min() == targets.max() or not design.values.any():
            return constant_model(len(features), targets, class_count)
        return model_of(_fit(design, training), design.steps, design.values, class_count=class_count)


def _fit(design: Design, training: Training) -> Estimator:
    name = training.recipe.estimator
    try:
        estimator = PROCEDURES[CATALOG[name].family].fit(design, training)
        # Some parameters are first used, and some fits first seen to have failed, in a prediction.
        if not np.isfinite(answers_of(estimator, design.values[:1])).all():
            raise ValueError("its predictions are not finite")
    except (ValueError, TypeError, OverflowError) as error:
        complaint = " ".join(str(error).split()).rstrip(".")
        raise Invalid(
            "cannot_fit",
            f"{quoted(name)} cannot be fitted to these {len(design.values):,} training rows: {complaint}; "
            "choose another estimator, or other `params`",
        ) from error
    return estimator


def constant_model(inputs: int, targets: Targets, class_count: int | None) -> FittedModel:
    """The mean, or the classes' shares, for rows that have nothing more to teach."""
    if class_count is None:
        answer = np.array([targets[0] + (targets - targets[0]).mean()])
    else:
        answer = np.bincount(targets.astype(np.int64), minlength=class_count) / len(targets)
    return CompiledModel(
        inputs=inputs,
        steps=(Rescale.of(inputs, columns=np.arange(0)),),
        head=Linear(weights=np.empty((len(answer), 0)), intercepts=answer),
        link="identity",
        outputs=len(answer),
        learned=np.arange(len(answer)),
    )
