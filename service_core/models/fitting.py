"""From a recipe and training rows to a model that can be stored and served."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import ThreadpoolController

from ..arrays import Floats
from ..errors import Invalid, quoted
from ..tables.schema import Feature, Rows
from .catalog import CATALOG, check_recipe
from .compiling import COMPARED_ROWS, model_of
from .encoding import Design, Targets
from .families import PROCEDURES, Training
from .linear import Linear
from .model import CompiledModel, FittedModel
from .moments import counts_and_means
from .path_fits import PenaltyPath
from .paths import path_key
from .recipes import Recipe, Task
from .saved_estimator import Estimator, answers_of, answers_or_gaps, spaced_rows
from .steps import Rescale, Step, encoded

# Finding the libraries' thread pools takes milliseconds, which leave-one-out would pay for every row.
_THREAD_POOLS = ThreadpoolController()
# A step of the exact solver costs the cube of the weights that are not 0.
_MOST_EXACT_WEIGHTS = 500


class _Fit(NamedTuple):
    estimator: Estimator
    steps: tuple[Step, ...]
    encoded: Floats
    """Some training rows, as the estimator takes them."""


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
        if (fit := _encode_and_fit(recipe, features, rows, targets, class_count, seed)) is None:
            return constant_model(len(features), targets, class_count)
        return model_of(fit.estimator, fit.steps, fit.encoded, class_count=class_count)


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
        fit = _encode_and_fit(recipe, features, rows, targets, class_count, seed)
    if fit is None:
        return constant_model(len(features), targets, class_count).predict, None
    return asking(fit.estimator, partial(encoded, fit.steps), class_count), fit.estimator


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
) -> _Fit | None:
    """None, if the rows have nothing to teach."""
    task: Task = "regression" if class_count is None else "classification"
    check_recipe(recipe, task)
    if not len(rows):
        raise Invalid("too_few_rows", "there are no rows to fit the model to; send more, or hold fewer out")
    training = Training(recipe, features, targets, task, seed)
    varies = targets.min() < targets.max()
    if varies and (solved := _solved(training, rows)):
        return solved
    design = PROCEDURES[CATALOG[recipe.estimator].family].encode(Design.of(features, rows), training)
    if not (varies and design.values.any()):
        return None
    return _Fit(_fit(design, training), design.steps, design.values)


def _solved(training: Training, rows: Rows) -> _Fit | None:
    """Least squares or an elastic net, as cross-validation solves them, unless the recipe asks otherwise.

    scikit-learn's descent stops short where columns are alike, and its least squares copies the table twice.
    """
    recipe = training.recipe
    if recipe.estimator == "ridge" or path_key(recipe) is None:
        return None
    path = PenaltyPath.of([recipe], training.features, rows, np.asarray(training.targets, np.float64))
    if path.l1_ratio:
        # Stronger penalties lead the way, which is quicker than starting from none.
        path = replace(path, alphas=path.alphas * np.geomspace(1_000, 1, 10))
    try:
        design = path.design
        if path.l1_ratio and min(design.values.shape) > _MOST_EXACT_WEIGHTS:
            return None
        fit = path.fit_all()
    except Invalid:  # scikit-learn takes a target that is too large to have a variance.
        return None
    estimator = training.estimator()
    estimator.coef_, estimator.intercept_ = fit.weights[:, -1].copy(), fit.means[-1]
    # Complete rows have had no step that fills a gap.
    _, fill = counts_and_means(design.values)
    columns = np.arange(design.width)
    scaling = Rescale.of(design.width, columns, fill=fill, shift=fit.means[:-1], scale=fit.scales)
    some = encoded([scaling], spaced_rows(design.values, COMPARED_ROWS))
    return _Fit(estimator, (*design.steps, scaling), some)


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
