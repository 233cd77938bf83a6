"""Confidence intervals from replicates, as R's `boot` defines them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy.special import ndtr, ndtri

from ...arrays import Floats

Kind = Literal["percentile", "basic", "normal", "bca", "studentized"]

_SECTIONS = 16
# As a share of the replicates' spread. Equal sums taken in another order differ by less.
_TIE = 1e-9


@dataclass(frozen=True)
class Evidence:
    """One estimate's replicates. Each row of `values` is a set of them, which gives intervals of its own."""

    estimate: float
    variance: float
    acceleration: float
    values: Floats
    """[sets, replicates], sorted."""
    pivots: Floats
    """The same, less the estimate and over their own standard errors; sorted in their turn."""

    def bca_levels(self, tails: Floats) -> Floats:
        """[sets, 2]. NaN if all replicates lie on one side, or the correction passes its pole."""
        gaps = self.values - self.estimate
        tie = _TIE * (self.values[:, -1:] - self.values[:, :1])
        below = ((gaps < -tie).mean(axis=1, keepdims=True) + (gaps <= tie).mean(axis=1, keepdims=True)) / 2
        shifted = ndtri(below) + ndtri(tails)
        slack = 1 - self.acceleration * shifted
        return np.where(slack > 0, ndtr(ndtri(below) + shifted / slack), np.nan)


def quantiles(ordered: Floats, levels: Floats) -> Floats:
    """Of each sorted row: order statistic (count + 1) × level, interpolated on the normal scale."""
    count = ordered.shape[1]
    levels = np.broadcast_to(levels, (len(ordered), levels.shape[-1]))
    ranks = np.round((count + 1) * levels, 9).clip(1, count)
    below = np.nan_to_num(ranks, nan=1).astype(np.int64)
    low, high = (np.take_along_axis(ordered, at, axis=1) for at in (below - 1, np.minimum(below, count - 1)))
    start, here, end = (ndtri(rank / (count + 1)) for rank in (below, ranks, below + 1))
    return np.where(ranks == below, low, low + (here - start) / (end - start) * (high - low))


def _percentile(evidence: Evidence, tails: Floats) -> Floats:
    return quantiles(evidence.values, tails)


def _basic(evidence: Evidence, tails: Floats) -> Floats:
    return 2 * evidence.estimate - quantiles(evidence.values, tails[::-1])


def _normal(evidence: Evidence, tails: Floats) -> Floats:
    gaps = evidence.values - evidence.estimate
    bias, spread = gaps.mean(axis=1, keepdims=True), gaps.std(axis=1, ddof=1, keepdims=True)
    return np.asarray(evidence.estimate - bias + spread * ndtri(tails))


def _bca(evidence: Evidence, tails: Floats) -> Floats:
    return quantiles(evidence.values, evidence.bca_levels(tails))


def _studentized(evidence: Evidence, tails: Floats) -> Floats:
    return np.asarray(
        evidence.estimate - np.sqrt(evidence.variance) * quantiles(evidence.pivots, tails[::-1])
    )


KINDS: dict[Kind, Callable[[Evidence, Floats], Floats]] = {
    "percentile": _percentile,
    "basic": _basic,
    "normal": _normal,
    "bca": _bca,
    "studentized": _studentized,
}


@dataclass(frozen=True)
class Intervals:
    ends: dict[Kind, Floats]
    """The lower and the upper. Not finite where the interval does not exist."""
    monte_carlo_errors: dict[Kind, Floats]
    """How far each end would stray with another seed, as a standard deviation."""
    bca_is_cut: bool
    """Whether an end of BCa lies beyond all the replicates, and more would reach it: the last is not tied."""

    @classmethod
    def of(
        cls,
        estimate: float,
        variance: float,
        acceleration: float,
        values: Floats,
        variances: Floats,
        confidence: float,
    ) -> Intervals:
        """`values` are finite and in the order drawn, at least `replicates_needed` of them."""
        tails = np.array([1 - confidence, 1 + confidence]) / 2
        with np.errstate(all="ignore"):
            pivots = np.where(values == estimate, 0, (values - estimate) / np.sqrt(variances))
            known = variance if not np.isnan(pivots).any() else np.nan
            whole = Evidence(estimate, known, acceleration, *np.sort([[values], [pivots]]))
            halves = replace(whole, values=_halves(values), pivots=_halves(pivots))
            (ordered,), ((low, high),) = whole.values, whole.bca_levels(tails) * (len(values) + 1)
            found = {kind: ends(whole, tails)[0] for kind, ends in KINDS.items()}
            return cls(
                found,
                {kind: (ends(halves, tails) - found[kind]).std(axis=0) for kind, ends in KINDS.items()},
                bool(
                    (low < 1 and ordered[0] < ordered[1])
                    or (high > len(values) and ordered[-2] < ordered[-1])
                ),
            )


def _halves(values: Floats) -> Floats:
    """[halves, half of them], sorted. A half strays from the whole as far as the whole does from the truth.

    The halves are balanced, by Walsh's signs. Leaving out less moves a quantile by too few ranks to judge by.
    """
    order, sections = values.argsort(), min(_SECTIONS, 1 << len(values).bit_length() - 1)
    order = order[order < len(values) - len(values) % sections]
    signs = np.bitwise_count(np.arange(1, sections)[:, np.newaxis] & np.arange(sections)) % 2 == 0
    kept = np.vstack([signs, ~signs]).take(order % sections, axis=1)
    return np.asarray(np.broadcast_to(values[order], kept.shape)[kept].reshape(len(kept), -1))
