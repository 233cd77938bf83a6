"""The classical prediction interval of least squares, for the report to set beside the conformal one."""

from collections.abc import Sequence

import numpy as np

from ...arrays import Integers
from ...models.committees import design_matrix
from ...models.kinds import Model
from ...models.model import EncodedModel
from ...models.path_fits import design_of
from ...models.recipes import Recipe
from ...predictors.intervals import Intervals, interval_verdicts
from ...predictors.observed import Verdicts
from ...stats.normal_theory import prediction_intervals, triangle_of
from ..samples import Sample
from .split import Split

# Rows are reduced in blocks that stay in the processor's cache.
_BLOCK_ROWS = 4_096


def textbook_verdicts(
    split: Split,
    model: Model | None,
    rule: Intervals,
    judged: Sample,
    parts: list[Integers],
    confidences: Sequence[float],
) -> dict[float, Verdicts] | None:
    """None for any model but plain least squares. If the `judged` rows trained too, each part is left out."""
    recipe, width = split.request.model, len(split.roles.model)
    if not isinstance(recipe, Recipe) or (recipe.estimator, recipe.params) != ("linear", {}):
        return None
    training, targets = split.training.first(width), rule.transformed(split.training.targets)
    # A model for each fold has an encoding for each.
    steps = (
        model
        if isinstance(model, EncodedModel)
        else design_of(recipe, split.features[:width], training.rows, targets)
    ).steps
    units = split.units(training)
    part_of = np.full(len(training), -1)
    if split.request.uses_every_row and not split.test:
        for number, part in enumerate(parts):
            part_of[units[training.positions.searchsorted(judged.positions[part])]] = number
    else:
        parts = [np.arange(len(judged))]
    owners, triangles = part_of[units], {}
    for number in np.unique(owners).tolist():
        own = np.flatnonzero(owners == number)
        blocks = np.array_split(own, 1 + len(own) // max(_BLOCK_ROWS, 16 * steps[-1].outputs))
        triangles[number] = np.vstack(
            [triangle_of(design_matrix(steps, training.rows.take(block)), targets[block]) for block in blocks]
        )
    verdicts = {each: Verdicts.empty(len(judged)) for each in confidences}
    for number, part in enumerate(parts):
        others = np.vstack([triangle for owner, triangle in triangles.items() if owner != number])
        new = judged.take(part).first(width)
        ends = prediction_intervals(
            others, int((owners != number).sum()), design_matrix(steps, new.rows), confidences
        )
        for whole, (lower, upper) in zip(verdicts.values(), ends, strict=True):
            whole.fill(part, interval_verdicts(rule.restored(lower), rule.restored(upper), new.targets))
    return verdicts
