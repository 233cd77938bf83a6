"""One candidate, fitted to some rows and asked about others."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...arrays import Floats, Integers
from ...models.choices import Stored
from ...models.recipes import Recipe
from ...tables.frames import frame_rows
from ..sources.artifact import RefittedArtifact
from .candidates import Candidate
from .request import StoredCandidate
from .study import Study


@dataclass(frozen=True)
class Fitted:
    predict: Callable[[Integers], Floats]
    """From rows, by their places in the study, to [rows, outputs]."""
    complexity: float


Contender = Callable[[Integers], Fitted]
"""Fits to the rows at these places in the study, which may repeat."""


def contender(study: Study, candidate: Candidate) -> Contender:
    model = candidate.model
    return _recipe(study, candidate, model) if isinstance(model, Recipe) else _stored(study, candidate, model)


def _recipe(study: Study, candidate: Candidate, recipe: Recipe) -> Contender:
    from ...models.fitting import fit_briefly

    features, rows = study.inputs(candidate)

    def fit(training: Integers) -> Fitted:
        targets = study.sample.targets[training]
        predict, estimator = fit_briefly(
            recipe, features, rows.take(training), targets, class_count=study.class_count, seed=study.seed
        )
        return Fitted(lambda places: predict(rows.take(places)), _complexity(estimator, len(training)))

    return fit


def _stored(study: Study, candidate: Candidate, asked: StoredCandidate) -> Contender:
    from ...models.artifacts.refitting import refit_briefly

    source = RefittedArtifact(Stored(artifact=asked.artifact), study.stored[asked.artifact])
    features = source.features(study.table, candidate.features)
    rows = frame_rows(study.table, features).take(study.sample.positions)
    original = study.blobs and source.original(study.blobs)

    def fit(training: Integers) -> Fitted:
        targets = study.sample.targets[training]
        predict, estimator = refit_briefly(
            original, asked.params, study.labels, features, rows.take(training), targets, study.seed
        )
        return Fitted(lambda places: predict(rows.take(places)), _complexity(estimator, len(training)))

    return fit


def _complexity(estimator: Any, rows: int) -> float:
    """About how many numbers were fitted: coefficients, leaves, or neighbourhoods. NaN if unknown."""
    if estimator is None:
        return 1
    if hasattr(estimator, "coef_"):
        return int(np.count_nonzero(estimator.coef_) + np.size(estimator.intercept_))
    if hasattr(estimator, "n_neighbors"):
        return float(rows / estimator.n_neighbors)
    if stages := getattr(estimator, "_predictors", None):
        return sum(tree.get_n_leaf_nodes() for stage in stages for tree in stage)
    members = getattr(estimator, "estimators_", [estimator])
    trees = members.flat if isinstance(members, np.ndarray) else members
    return sum(tree.get_n_leaves() if hasattr(tree, "tree_") else math.nan for tree in trees)
