"""What stands beside a model's bootstrap intervals: the formulas' own, and one for a new target."""

from collections.abc import Sequence

import numpy as np
from scipy.special import stdtrit

from ...arrays import Floats
from ...stats.bootstrap.intervals import quantiles
from ...stats.bootstrap.refits import Refits, model_variances
from ...stats.bootstrap.responses import GAUSSIAN
from .result import AtRow, BootstrapEstimate, Ends, FormulaInterval


def with_formulas(
    estimates: Sequence[BootstrapEstimate], refits: Refits, confidence: float
) -> list[BootstrapEstimate]:
    model, resampler, rows = refits.regression, refits.resampler, len(refits.regression.targets)
    freedom = rows - model.basis.rank if model.response is GAUSSIAN else np.inf
    # A sandwich rests on as many squares as there are clusters or blocks, however many rows those hold.
    units = resampler.unit_count // resampler.block
    wald = _intervals(refits, model_variances(model, model.whole, model.targets)[0], freedom, confidence)
    robust = refits.sandwich.variances(model.whole, np.ones((1, rows)))[0]
    sandwich = _intervals(refits, robust, min(freedom, units - 1) if units < rows else freedom, confidence)
    return [
        estimate.model_copy(update={"wald": own, "sandwich": other})
        for estimate, own, other in zip(estimates, wald, sandwich, strict=True)
    ]


def at_rows(means: Sequence[BootstrapEstimate], new_targets: Floats, confidence: float) -> list[AtRow]:
    """`new_targets` are [replicates, rows], with no columns unless the model is linear."""
    tails = np.array([1 - confidence, 1 + confidence]) / 2
    ends = quantiles(np.sort(new_targets.T), tails) if new_targets.size else np.full((len(means), 2), np.nan)
    return [
        AtRow(fitted_mean=mean, new_target=Ends(lower=lower, upper=upper) if np.isfinite(lower) else None)
        for mean, (lower, upper) in zip(means, ends, strict=True)
    ]


def _intervals(
    refits: Refits, variances: Floats, freedom: float, confidence: float
) -> list[FormulaInterval | None]:
    """Symmetric about the linear predictor, so that a mean's interval stays within the means there can be."""
    model, means = refits.regression, slice(refits.coefficients, None)
    centres, errors = model.predictors(model.whole)[0], np.sqrt(variances)
    ends = centres + np.outer([-1, 1], stdtrit(freedom, (1 + confidence) / 2) * errors)
    ends[:, means] = model.response.mean(ends[:, means])
    errors[means] *= model.response.variance(model.response.mean(centres[means]))
    return [
        FormulaInterval(standard_error=error, lower=lower, upper=upper) if np.isfinite(lower) else None
        for error, lower, upper in zip(errors, *ends, strict=True)
    ]
