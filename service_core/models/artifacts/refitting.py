"""Fitting a user's scikit-learn estimator afresh, with its own settings."""

import warnings
from collections.abc import Sequence
from typing import Any

from sklearn.base import clone

from ...tables.schema import Feature, Label, Rows
from ..encoding import Targets
from ..fitting import constant_model
from ..kinds import Model
from ..saved_estimator import Estimator
from .failures import failing_as
from .pipeline_inputs import feed_of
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
    feed, estimator = feed_of(original, features), clone(original)
    estimator.set_params(**_repeatable(estimator.get_params(), labels, seed))
    with (
        failing_as("cannot_fit", "the stored model cannot be fitted again"),
        warnings.catch_warnings(action="ignore"),
    ):
        estimator.fit(feed.table(rows.values), targets)
        return model_of_pipeline(estimator, feed, rows, range(class_count) if class_count else None)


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
