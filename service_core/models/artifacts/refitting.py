"""Fitting a user's scikit-learn estimator afresh, with its own settings."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from sklearn.base import clone

from ...arrays import Floats
from ...tables.schema import Feature, Label, Rows
from ..encoding import Targets
from ..fitting import asking, constant_model
from ..kinds import Model
from ..saved_estimator import Estimator
from .failures import failing_as
from .pipeline_inputs import feed_of
from .pipeline_parts import stages
from .pipelines import model_of_pipeline


def refit(
    original: Estimator,
    labels: Sequence[Label],
    features: Sequence[Feature],
    rows: Rows,
    targets: Targets,
    class_count: int | None,
    seed: int,
) -> Model:
    """As `fit_model`. The codes in `targets` begin with those of the original's `labels`."""
    if targets.min() == targets.max():
        return constant_model(len(features), targets, class_count)
    feed = feed_of(original, features)
    with _refitting():
        estimator = _fresh(original, {}, labels, seed).fit(feed.table(rows.values), targets)
        return model_of_pipeline(estimator, feed, rows, range(class_count) if class_count else None)


def refit_briefly(
    original: Estimator,
    params: dict[str, Any],
    labels: Sequence[Label] | None,
    features: Sequence[Feature],
    rows: Rows,
    targets: Targets,
    seed: int,
) -> tuple[Callable[[Rows], Floats], Estimator | None]:
    """As `fit_briefly`, with `params` changed. Gives the last stage of a pipeline as its estimator."""
    class_count = len(labels) if labels else None
    if targets.min() == targets.max():
        return constant_model(len(features), targets, class_count).predict, None
    feed = feed_of(original, features)
    with _refitting():
        estimator = _fresh(original, params, labels or (), seed).fit(feed.table(rows.values), targets)
    return asking(estimator, feed.table, class_count), stages(estimator)[-1]


@contextmanager
def _refitting() -> Iterator[None]:
    with (
        failing_as("cannot_fit", "the stored model cannot be fitted again"),
        warnings.catch_warnings(action="ignore"),
    ):
        yield


def _fresh(original: Estimator, params: dict[str, Any], labels: Sequence[Label], seed: int) -> Estimator:
    estimator = clone(original).set_params(**params)
    return estimator.set_params(**_repeatable(estimator.get_params(), labels, seed))


def _repeatable(params: dict[str, Any], labels: Sequence[Label], seed: int) -> dict[str, Any]:
    """The changes that give one answer, on one thread, with classes by their codes."""
    changes: dict[str, Any] = {}
    for path, value in params.items():
        match path.rpartition("__")[2], value:
            case "random_state", None:
                changes[path] = seed % 2**32
            case "n_jobs" | "memory", _:
                changes[path] = None
            case "class_weight", dict():
                changes[path] = {labels.index(label): weight for label, weight in value.items()}
    return changes
