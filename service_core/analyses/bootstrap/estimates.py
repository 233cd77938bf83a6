"""From replicates to each estimate's errors and intervals, and the cautions that they call for."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from ...arrays import Floats
from ...errors import listed
from ...histograms import Histogram
from ...shapes import Notice
from ...stats.bootstrap.estimands import Estimand, Replicates
from ...stats.bootstrap.intervals import Intervals
from .request import replicates_needed
from .result import BootstrapEstimate, BootstrapIntervals, Ends, Interval, JackknifeEstimate

_CAUTIONS = {
    "degenerate_bca": (
        "there is no BCa interval for {}: the jackknife's values are all equal or undefined, there are "
        "thousands of strata, or the replicates lie too far to one side. The other intervals stand"
    ),
    "too_few_replicates": "an end of the interval for {} lies beyond the replicates; ask for more",
    "no_studentized": (
        "there is no studentized interval for {}: it needs each resample's standard error, which here has no "
        "formula or is 0. The other intervals stand"
    ),
}


def summarise(
    names: Sequence[str], estimand: Estimand, replicates: Replicates, confidence: float, levels: Floats
) -> tuple[list[BootstrapEstimate], list[Notice]]:
    """Each estimate's intervals are taken at its own of `levels`, which are no lower than `confidence`."""
    whole, jackknife = estimand.whole(), estimand.jackknife()
    estimates, cautions = [], defaultdict[str, list[str]](list)
    for at, name in enumerate(names):
        estimate, variance = float(whole.values[0, at]), float(whole.variances[0, at])
        if not np.isfinite(estimate):
            estimates.append(BootstrapEstimate(name=name, estimate=None))
            continue
        sound = np.isfinite(replicates.values[:, at])
        values, variances = replicates.values[sound, at], replicates.variances[sound, at]
        told = BootstrapEstimate(
            name=name,
            estimate=estimate,
            jackknife=JackknifeEstimate(standard_error=jackknife.standard_error[at], bias=jackknife.bias[at]),
            failed_replicates=len(sound) - len(values),
        )
        if len(values) < replicates_needed(confidence):
            cautions["too_few_replicates"].append(name)
            estimates.append(told)
            continue
        found = Intervals.of(estimate, variance, jackknife.acceleration[at], values, variances, levels[at])
        intervals, gaps = _intervals(found), values - estimate
        for code, applies in (
            ("degenerate_bca", not intervals.bca),
            ("too_few_replicates", intervals.bca and found.bca_is_cut),
            ("no_studentized", not intervals.studentized),
        ):
            cautions[code] += [name] if applies else []
        figures = {"standard_error": float(gaps.std(ddof=1)), "bias": float(gaps.mean())}
        estimates.append(
            told.model_copy(update=figures | {"intervals": intervals, "histogram": Histogram.of(values)})
        )
    warnings = [
        Notice(code=code, message=_CAUTIONS[code].format(listed(own)))
        for code, own in cautions.items()
        if own
    ]
    return estimates, warnings + _about_failures(estimates, len(replicates.values))


def _intervals(found: Intervals) -> BootstrapIntervals:
    told = {}
    for kind, ends in found.ends.items():
        if np.isfinite(ends).all():
            lower, upper = found.monte_carlo_errors[kind]
            told[kind] = Interval(
                lower=ends[0], upper=ends[1], monte_carlo_error=Ends(lower=lower, upper=upper)
            )
    return BootstrapIntervals.model_validate(told)


def _about_failures(estimates: Sequence[BootstrapEstimate], replicates: int) -> list[Notice]:
    if not (failed := [each for each in estimates if each.failed_replicates]):
        return []
    message = (
        f"up to {max(each.failed_replicates for each in failed):,} of {replicates:,} replicates give no "
        f"value for {listed(each.name for each in failed)}, because a resample divides by zero, lacks a "
        "category or separates the classes. They are left out, so the intervals describe the other resamples "
        "alone"
    )
    return [Notice(code="failed_replicates", message=message)]
