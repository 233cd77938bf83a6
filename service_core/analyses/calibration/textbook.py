"""The classical prediction interval of least squares, for the report to set beside the conformal one."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from ...arrays import Booleans, Floats, Integers
from ...models.path_fits import PathFit, PenaltyPath
from ...models.recipes import Recipe
from ...models.steps import encoded
from ...predictors.intervals import Intervals, interval_verdicts
from ...predictors.observed import Verdicts
from ...stats.selection.summaries import of_training_rows
from ..samples import Sample
from .split import Split


def textbook_verdicts(
    split: Split, rule: Intervals, judged: Sample, parts: list[Integers], confidences: Sequence[float]
) -> dict[float, Verdicts] | None:
    """None for any model but plain least squares. If the `judged` rows trained too, each part is left out."""
    recipe, width = split.request.model, len(split.roles.model)
    if not isinstance(recipe, Recipe) or (recipe.estimator, recipe.params) != ("linear", {}):
        return None
    training = split.training.first(width)
    targets = rule.transformed(training.targets)
    # Squares of the targets themselves might overflow. A power of two costs them no digits.
    unit = math.ldexp(0.5, math.frexp(np.abs(targets).max())[1])
    path = PenaltyPath.of([recipe], split.features[:width], training.rows, targets / unit)
    if split.request.uses_every_row and not split.test:
        units = split.units(training)
        own = [units[training.positions.searchsorted(judged.positions[part])] for part in parts]
        fits = _without_each(path, [np.isin(units, each) for each in own])
    else:
        parts, fits = [np.arange(len(judged))], iter([path.fit_all()])
    verdicts = {each: Verdicts.empty(len(judged)) for each in confidences}
    for part, fit in zip(parts, fits, strict=True):
        for places in map(part.__getitem__, fit.blocks(len(part))):
            new = judged.take(places).first(width)
            ends = prediction_intervals(fit, encoded(path.design.steps, new.rows.values), confidences)
            for whole, (lower, upper) in zip(verdicts.values(), ends, strict=True):
                lower, upper = rule.restored(unit * lower), rule.restored(unit * upper)
                whole.fill(places, interval_verdicts(lower, upper, new.targets))
    return verdicts


def prediction_intervals(
    fit: PathFit, new: Floats, confidences: Sequence[float]
) -> list[tuple[Floats, Floats]]:
    """Exact for normal errors of one variance. Unbounded when no degree of freedom is left."""
    from scipy.special import stdtrit

    centres = fit.predict(new)[:, 0]
    if (freedom := fit.count - round(fit.freedom[0])) == 0:
        return [(centres - np.inf, centres + np.inf)] * len(confidences)
    errors = np.sqrt(fit.squared_errors[0] / freedom * (1 + fit.leverages(new)[0]))
    radii = (stdtrit(freedom, (1 + confidence) / 2) * errors for confidence in confidences)
    return [(centres - radius, centres + radius) for radius in radii]


def _without_each(path: PenaltyPath, parts: list[Booleans]) -> Iterator[PathFit]:
    tests, untested = list(map(np.flatnonzero, parts)), np.flatnonzero(~np.logical_or.reduce(parts))
    summaries = of_training_rows(path.design.values, path.targets, tests, untested, forward=False)
    return (PathFit.of(path, summary) for summary, _ in summaries)
