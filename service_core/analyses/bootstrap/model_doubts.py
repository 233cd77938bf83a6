"""When a model's coefficients, or their intervals, do not mean what they seem to."""

from collections.abc import Iterator, Sequence

import numpy as np

from ...arrays import Integers
from ...errors import listed, quoted
from ...shapes import Notice
from ...stats.bootstrap.misfit import disagreements, overdispersion
from ...stats.bootstrap.regressions import Regression
from ...stats.bootstrap.responses import BINOMIAL, GAUSSIAN, POISSON
from .result import BootstrapEstimate

_ROWS_PER_SLOPE = 10
_PENALISED = (
    "the penalty pulls the coefficients toward 0. The intervals are for the penalised coefficients, and "
    "may seldom hold the true ones; for those, fit without a penalty"
)


def about_model(
    model: Regression, estimates: Sequence[BootstrapEstimate], units: Integers
) -> Iterator[Notice]:
    """`estimates` are the coefficients alone."""
    yield from _about_size(model)
    if model.penalty:
        yield Notice(code="penalised_coefficients", message=_PENALISED)
        return
    yield from _about_undetermined(model, [each.name for each in estimates])
    if model.response is POISSON and (dispersion := overdispersion(model)):
        message = (
            f"the counts vary {dispersion:,.1f} times as much as a Poisson model allows, so the Wald "
            "intervals are too short; go by the bootstrap's"
        )
        yield Notice(code="overdispersion", message=message)
    if not _interpolates(model):
        yield from _about_errors(model, estimates, units)


def _interpolates(model: Regression) -> bool:
    if model.response is not GAUSSIAN:
        return not model.penalty and model.basis.rank >= len(model.targets)
    rounding = 1e-9 * np.ptp(model.targets) + 1e-14 * np.abs(model.targets).max()
    return bool(np.abs(model.residuals).max() <= rounding)


def _about_size(model: Regression) -> Iterator[Notice]:
    rank, rows = model.basis.rank, len(model.targets)
    rarer = int(min(model.targets.sum(), rows - model.targets.sum())) if model.response is BINOMIAL else rows
    if _interpolates(model):
        message = (
            f"the model fits all {rows:,} rows exactly, so they show no noise and the intervals mean "
            "nothing; use fewer terms, and see that no feature gives the target away"
        )
        yield Notice(code="interpolating_model", message=message)
    elif (rank - 1) * _ROWS_PER_SLOPE > rarer:
        counted = f"{rarer:,} rows{' of the rarer class' * (model.response is BINOMIAL)}"
        message = (
            f"there are {rank:,} coefficients for {counted}. A resample holds about 63% of the rows, so its "
            "fit strays more than a new sample's would; use fewer terms"
        )
        yield Notice(code="many_parameters", message=message)


def _about_undetermined(model: Regression, names: Sequence[str]) -> Iterator[Notice]:
    aliased = np.isnan(model.basis.contrasts[: len(names), 0])
    endless = ~aliased & ~model.whole.determined[0, : len(names)]
    if aliased.any():
        message = (
            f"these terms are constant or follow from earlier ones, so the model is fitted without them: "
            f"{listed(name for name, own in zip(names, aliased, strict=True) if own)}"
        )
        yield Notice(code="rank_deficient", message=message)
    if endless.any():
        message = (
            "the features predict some rows perfectly, so no finite value fits best for "
            f"{listed(name for name, own in zip(names, endless, strict=True) if own)}; merge rare levels, "
            "drop the feature, or add a penalty"
        )
        yield Notice(code="separation", message=message)


def _about_errors(
    model: Regression, estimates: Sequence[BootstrapEstimate], units: Integers
) -> Iterator[Notice]:
    errors = [
        (each.standard_error, each.sandwich.standard_error, each.wald.standard_error)
        if each.wald and each.sandwich
        else (None,) * 3
        for each in estimates
    ]
    bootstrap, sandwich, wald = np.array(errors, float).T
    with np.errstate(all="ignore"):
        apart = disagreements(model, units, (bootstrap / wald) ** 2, (sandwich / wald) ** 2)
        worst = int(np.where(apart, np.abs(np.log(bootstrap / wald)), 0).argmax())
    if apart.any():
        message = (
            f"the Wald and bootstrap errors disagree beyond chance for "
            f"{listed(each.name for each, own in zip(estimates, apart, strict=True) if own)}: for "
            f"{quoted(estimates[worst].name)} they are {wald[worst]:.3g} and {bootstrap[worst]:.3g}. The "
            "model's mean, its variance or its independent rows are wrong; go by the bootstrap's"
        )
        yield Notice(code="wald_disagrees", message=message)
