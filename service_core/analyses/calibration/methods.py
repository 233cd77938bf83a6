"""Which rows each of a method's models is fitted to, and which model scores each calibration row."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ...arrays import Integers
from ...errors import Invalid, quoted
from ...models.committees import Bagged, Committee, Member, Models
from ...predictors.answers import Method
from ...predictors.calibration import Scheme
from ...stats.conformal.runs import in_strata
from ..holding_out import ranks_of
from ..samples import Sample
from .request import Folds
from .split import Split

_USUAL_REPLICATES = 50
_MOST_SHARES = 50_000_000


@dataclass(frozen=True)
class Rotation:
    fits: int
    training: Callable[[int], Integers]
    """Which training rows a fit gets."""
    calibration: Sample
    members: Integers
    """For each of those rows."""
    committee: Callable[[Sequence[Member]], Committee] = lambda models: Models(models=models)


def _once(split: Split, scheme: Scheme) -> Rotation:
    everything = np.arange(len(split.training))
    return Rotation(1, lambda _: everything, split.calibration, np.zeros(len(split.calibration), np.int64))


def _by_folds(split: Split, scheme: Scheme) -> Rotation:
    folds, units, own = split.request.folds or Folds(), split.units(split.training), _calibration_units(split)
    if split.roles.fold:
        return _leaving_out(split, _given_folds(split, split.roles.fold))
    _require(split, folds.k, f"{folds.k} folds")
    # Dealt within each group, because the proof there needs its folds to be equal.
    rows, targets = split.calibration.rows, split.calibration.targets
    strata = targets if scheme.per_class else scheme.observe(rows, np.empty((len(rows), 0, 0))).strata
    luck = np.random.default_rng([split.request.seed, 1]).random(len(own))
    fold_of = np.empty(len(own), np.int64)
    fold_of[own[in_strata(luck, np.broadcast_to(strata, len(own)))]] = np.arange(len(own)) % folds.k
    return _leaving_out(split, fold_of[units])


def _one_by_one(split: Split, scheme: Scheme) -> Rotation:
    _require(split, 2, "leaving one out")
    return _leaving_out(split, split.units(split.training))


def _resampled(split: Split, scheme: Scheme) -> Rotation:
    _require(split, 2, "resampling")
    request, units, own = split.request, split.units(split.training), _calibration_units(split)
    # The proof needs the number of models to be binomial, with this chance (Kim, Xu and Barber, 2020).
    chance = (1 - 1 / (len(own) + 1)) ** len(own)
    trials = round((request.replicates or _USUAL_REPLICATES) / chance)
    fits = max(int(np.random.default_rng([request.seed, 2]).binomial(trials, chance)), 2)
    if fits * len(own) > _MOST_SHARES:
        raise Invalid(
            "too_many_fits",
            f"{fits:,} resamples of {len(own):,} rows are past the limit of {_MOST_SHARES:,} for their "
            'product; with this many rows, use "cv_plus" or "split"',
        )

    def times_drawn(fit: int) -> Integers:
        drawn = np.random.default_rng([request.seed, 3, fit]).integers(len(own), size=len(own))
        return np.bincount(drawn, minlength=len(own))

    left_out = np.array([times_drawn(fit)[own] == 0 for fit in range(fits)])
    # A row that every resample drew has no model to score it.
    scored = np.flatnonzero(left_out.any(axis=0))
    return Rotation(
        fits,
        lambda fit: np.repeat(np.arange(len(units)), times_drawn(fit)[units]),
        split.calibration.take(scored),
        np.arange(len(scored)),
        lambda models: Bagged(models=models, shares=left_out[:, scored] / left_out[:, scored].sum(axis=0)),
    )


ROTATIONS: dict[Method, Callable[[Split, Scheme], Rotation]] = {
    "split": _once,
    "cv_plus": _by_folds,
    "cross_conformal": _by_folds,
    "jackknife_plus": _one_by_one,
    "jackknife_after_bootstrap": _resampled,
}


def _leaving_out(split: Split, folds: Integers) -> Rotation:
    """`folds` has a number from 0 for each training row."""
    members = folds[_among_training(split)]
    return Rotation(
        int(folds.max()) + 1, lambda fit: np.flatnonzero(folds != fit), split.calibration, members
    )


def _given_folds(split: Split, name: str) -> Integers:
    folds = ranks_of(split.column(name, "dataset"), split.training.positions, "folds.column")
    sizes = np.bincount(folds)
    if len(sizes) < 2 or sizes.max() > 1.25 * sizes.min() + 1:
        raise Invalid(
            "uneven_folds",
            f"folds.column: {quoted(name)} makes {len(sizes):,} folds of {sizes.min():,} to {sizes.max():,} "
            "rows, and the guarantee is for two or more of about one size; to keep groups together, use "
            "split_by",
        )
    return folds


def _among_training(split: Split) -> Integers:
    return np.searchsorted(split.training.positions, split.calibration.positions)


def _calibration_units(split: Split) -> Integers:
    return split.units(split.training)[_among_training(split)]


def _require(split: Split, least: int, purpose: str) -> None:
    if (count := len(split.calibration)) < least:
        kind = "groups" if split.roles.split_by else "rows"
        raise Invalid(
            "too_few_rows", f"for {purpose} there must be {least} {kind} or more, and there are {count}"
        )
