"""From a recipe and training rows to a model that can be stored and served."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from ..arrays import Floats
from ..errors import Invalid, quoted
from ..tables.schema import Feature, Rows
from .catalog import CATALOG, check_recipe
from .compiling import model_of
from .encoding import Design, Targets
from .families import PROCEDURES, Training
from .linear import Linear
from .model import CompiledModel, FittedModel
from .recipes import Recipe, Task
from .saved_estimator import Estimator, answers_of, answers_or_gaps
from .steps import Rescale, encoded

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
    with quietly():
        design, estimator = _encode_and_fit(recipe, features, rows, targets, class_count, seed)
        if estimator is None:
            return constant_model(len(features), targets, class_count)
        return model_of(estimator, design.steps, design.values, class_count=class_count)


def fit_briefly(
    recipe: Recipe,
    features: Sequence[Feature],
    rows: Rows,
    targets: Targets,
    *,
    class_count: int | None,
    seed: int,
) -> tuple[Callable[[Rows], Floats], Estimator | None]:
    """`fit_model(...).predict` for a model too briefly used to be worth compiling; and its estimator."""
    with quietly():
        design, estimator = _encode_and_fit(recipe, features, rows, targets, class_count, seed)
    if estimator is None:
        return constant_model(len(features), targets, class_count).predict, None
    return asking(estimator, partial(encoded, design.steps), class_count), estimator


def asking(
    estimator: Estimator, table: Callable[[Floats], Any], class_count: int | None
) -> Callable[[Rows], Floats]:
    """From rows, by way of the `table` that the estimator takes, to a model's outputs. NaN if it refuses."""

    def predict(rows: Rows) -> Floats:
        answers = np.zeros((len(rows), class_count or 1))
        with quietly():
            found = answers_or_gaps(lambda values: answers_of(estimator, table(values)), rows.values)
        answers[:, estimator.classes_ if class_count else [0]] = found
        return answers

    return predict


@contextmanager
def quietly() -> Iterator[None]:
    with _THREAD_POOLS.limit(limits=1), warnings.catch_warnings(action="ignore"):
        yield


def _encode_and_fit(
    recipe: Recipe,
    features: Sequence[Feature],
    rows: Rows,
    targets: Targets,
    class_count: int | None,
    seed: int,
) -> tuple[Design, Estimator | None]:
    """No estimator, if the rows have nothing to teach."""
    task: Task = "regression" if class_count is None else "classification"
    check_recipe(recipe, task)
    if not len(rows):
        raise Invalid("too_few_rows", "there are no rows to fit the model to; send more, or hold fewer out")
    training = Training(recipe, features, targets, task, seed)
    design = PROCEDURES[CATALOG[recipe.estimator].family].encode(Design.of(features, rows), training)
    return design, None if targets.min() == targets.max() or not design.values.any() else _fit(
        design, training
    )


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
