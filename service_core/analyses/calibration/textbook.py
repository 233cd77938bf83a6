"""The classical prediction interval of least squares, for the report to set beside the conformal one."""

from collections.abc import Sequence

import numpy as np

from ...arrays import Integers
from ...models.committees import design_matrix
from ...models.recipes import Recipe
from ...predictors.intervals import Intervals, interval_verdicts
from ...predictors.observed import Verdicts
from ...stats.normal_theory import prediction_intervals
from ..samples import Sample
from .split import Split


def textbook_verdicts(
    split: Split, rule: Intervals, judged: Sample, parts: list[Integers], confidences: Sequence[float]
) -> dict[float, Verdicts] | None:
    """None for any model but plain least squares. If the `judged` rows trained too, each part is left out."""
    from ...models.fitting import fit_model

    recipe, width = split.request.model, len(split.roles.model)
    if not isinstance(recipe, Recipe) or (recipe.estimator, recipe.params) != ("linear", {}):
        return None
    training, targets = split.training.first(width), rule.transformed(split.training.targets)
    steps = fit_model(recipe, split.features[:width], training.rows, targets, class_count=None, seed=0).steps
    known, new = design_matrix(steps, training.rows), design_matrix(steps, judged.rows.first(width))
    in_turn = split.request.uses_every_row and not split.test
    units, verdicts = split.units(training), {each: Verdicts.empty(len(judged)) for each in confidences}
    for part in parts if in_turn else [np.arange(len(judged))]:
        left_out = units[np.isin(training.positions, judged.positions[part])] if in_turn else units[:0]
        kept = ~np.isin(units, left_out)
        ends = prediction_intervals(known[kept], targets[kept], new[part], confidences)
        for whole, (lower, upper) in zip(verdicts.values(), ends, strict=True):
            whole.fill(
                part, interval_verdicts(rule.restored(lower), rule.restored(upper), judged.targets[part])
            )
    return verdicts
