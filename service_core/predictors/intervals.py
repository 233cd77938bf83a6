"""How numbers are scored, and how limits on those scores become intervals and distributions."""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import ClassVar, Literal

import numpy as np

from ..arrays import Floats, Integers
from ..errors import Invalid
from ..models.given import check_outputs
from ..parts import Part
from ..stats.conformal.interval_scores import INTERVAL_SCORES, Band, missed_by
from ..stats.conformal.rank import Demand
from ..stats.conformal.runs import Limit, Runs, Strata
from ..stats.conformal.score_names import IntervalScoreName
from ..stats.transforms import TRANSFORMS, TransformName
from ..stats.warp import Warp
from ..tables.cells import spelling
from ..tables.schema import Rows
from .answers import Question, Results, Side
from .observed import Observed, Verdicts, over_members

# A calibration keeps three scores for each row: how far the target was outside the band, below and above.
_OUTSIDE, _BELOW, _ABOVE = range(3)
_MOST_NUDGES = 52

Limits = tuple[Limit | None, Limit | None]
"""For the lower end and the upper."""


class Intervals(Part):
    when_unbounded: ClassVar[str] = "the interval is unbounded"
    score_columns: ClassVar[int] = 3
    task: Literal["regression"] = "regression"
    score: IntervalScoreName
    transform: TransformName | None = None
    """The models' outputs and the scores are on this scale."""
    warp: Warp | None = None
    """In place of that, a scale that was learned."""
    least: float | None = None
    """What the target is known never to be under."""
    most: float | None = None
    ends_apart: bool = False
    """Whether each end has a threshold of its own, even if the score's would share one."""

    def takes(self, outputs: int) -> bool:
        return outputs == INTERVAL_SCORES[self.score].outputs

    def check(self, outputs: Floats, row_numbers: Integers | range, *, compiled: bool) -> None:
        check_outputs(
            outputs.reshape(len(outputs), math.prod(outputs.shape[1:])), row_numbers, probabilities=False
        )
        if self.score == "normalized" and not (positive := (outputs[..., 1] > 0).all(axis=1)).all():
            at = int(positive.argmin())
            raise Invalid(
                "invalid_scale",
                f"the scale of row {row_numbers[at]} is {outputs[at, 0, 1]:g}; it must be above 0",
            )

    def draws(self, rows: Rows) -> None:
        return None

    def summary(self, outputs: Floats) -> Floats:
        """Each row's prediction."""
        return self.restored(over_members(outputs[..., 0]))

    def scores(self, observed: Observed, targets: Floats) -> tuple[Floats, ...]:
        band = self._band(observed.outputs[:, 0])
        below, above = self._reach(band, -1, targets), self._reach(band, 1, targets)
        return np.maximum(below, above), below, above

    def tails(self, side: Side) -> int:
        return 1 if side != "both" else 2 if self.ends_apart else INTERVAL_SCORES[self.score].tails

    def columns(self, side: Side) -> tuple[int | None, int | None]:
        """Which scores limit the lower end, and which the upper."""
        if side == "both" and self.tails(side) == 1:
            return _OUTSIDE, _OUTSIDE
        return None if side == "upper" else _BELOW, None if side == "lower" else _ABOVE

    def limits(self, runs: Runs, scores: Sequence[Floats], demand: Demand, side: Side) -> Limits:
        """`demand` is for each tail that has a limit of its own."""
        lower, upper = self.columns(side)
        limits = {each: runs.limit(scores[each], demand) for each in {lower, upper} if each is not None}
        return None if lower is None else limits[lower], None if upper is None else limits[upper]

    def results(self, observed: Observed, limits: Limits, question: Question) -> Results:
        prediction, lower, upper = self._ends(observed, limits)
        return {"prediction": prediction, "lower": lower, "upper": upper}

    def judge(self, observed: Observed, limits: Limits, targets: Floats) -> Verdicts:
        _, lower, upper = self._ends(observed, limits)
        return interval_verdicts(lower, upper, targets)

    def extras(self, observed: Observed, runs: Runs, scores: Sequence[Floats], question: Question) -> Results:
        """Conformal predictive distributions (Vovk, Shen, Manokhin and Xie, 2019)."""
        if question.p_values:
            raise Invalid("invalid_combination", "p_values are for classes; for numbers, ask for `exceeds`")
        if self.score == "quantile":
            raise Invalid(
                "invalid_combination",
                'a predictor with the score "quantile" has no one distribution to give quantiles or '
                'exceedances of; ask for one `side` at a confidence, or calibrate with "normalized"',
            )
        band, extras = self._band(observed.outputs), Results()
        if question.quantiles:
            values = [
                self._quantile(band, observed.strata, runs, scores, each) for each in question.quantiles
            ]
            extras["quantiles"] = _by_point(question.quantiles, np.column_stack(values))
        if question.exceeds:
            band = self._band(observed.outputs[:, :, np.newaxis])
            chances = self._exceedance(band, observed.strata, runs, scores, np.array(question.exceeds))
            extras["exceeds"] = _by_point(question.exceeds, chances)
        return extras

    def _ends(self, observed: Observed, limits: Limits) -> tuple[Floats, Floats, Floats]:
        band, point = self._band(observed.outputs), over_members(observed.outputs[..., 0])
        lower, upper = (_end(band, observed.strata, limit, side) for side, limit in enumerate(limits))
        # A negative correction, members that disagree, or ends that adapt can leave the point out or cross.
        if limits[0] is limits[1] and (self.score == "quantile" or observed.outputs.shape[1] > 1):
            lower, upper = np.minimum(lower, point), np.maximum(upper, point)
        elif limits[0] and limits[1] and limits[0] is not limits[1]:
            lower, upper = np.minimum(lower, upper), np.maximum(lower, upper)
        point, lower, upper = map(self._untransformed, (point, lower, upper))
        if self.warp:
            lower, upper = self.warp.out_to_piles(lower, upper)
        return self._bounded(point), self._bounded(lower), self._bounded(upper)

    def _quantile(
        self, band: Band, strata: Strata, runs: Runs, scores: Sequence[Floats], level: float
    ) -> Floats:
        """Rounded away from the middle, so that each is a valid one-sided bound."""
        side = int(level >= 0.5)
        limit = runs.limit(scores[_BELOW + side], quantile_demand(level))
        return self.restored(_end(band, strata, limit, side))

    def _exceedance(
        self, band: Band, strata: Strata, runs: Runs, scores: Sequence[Floats], values: Floats
    ) -> Floats:
        reached = self._reach(band, 1, values)
        own = np.reshape(strata, (-1, 1))
        counts = runs.counts[own]
        above = counts - runs.count_below(scores[_ABOVE], np.nextafter(reached, np.inf), own)
        chances = np.where(counts > 0, above / (counts + 1), np.nan)
        least, most = self.bounds
        # What a transform cannot take lies below every target.
        certain = (values < least) | ~np.isfinite(self.transformed(values))
        return np.where(certain, 1, np.where(values >= most, 0, chances))

    def _reach(self, band: Band, sign: int, targets: Floats) -> Floats:
        """Scores of the upper end, or for a `sign` of -1 the lower, rounded up until it gets to `targets`.

        An end of 2.9999999999999996 would miss every target of 3, and counts or ratings tie by the thousand.
        """
        points, edges = self.transformed(targets), band.high if sign > 0 else band.low
        steps = sign * band.unit(points >= edges if sign > 0 else points > edges)
        scores: Floats = (points - edges) / steps
        nudges = np.spacing(np.maximum(np.abs(np.nan_to_num(points, neginf=0)), np.abs(edges))) / np.abs(
            steps
        )
        for doubling in range(_MOST_NUDGES):
            short = sign * (targets - self._untransformed(edges + steps * scores)) > 0
            if not short.any():
                break
            scores = scores + short * nudges * 2.0**doubling
        return scores

    def _band(self, outputs: Floats) -> Band:
        return INTERVAL_SCORES[self.score].band(outputs)

    def transformed(self, targets: Floats) -> Floats:
        scale = TRANSFORMS[self.transform] if self.transform else self.warp
        return scale.apply(targets) if scale else targets

    def _untransformed(self, values: Floats) -> Floats:
        scale = TRANSFORMS[self.transform] if self.transform else self.warp
        return scale.inverse(values) if scale else values

    def restored(self, values: Floats) -> Floats:
        return self._bounded(self._untransformed(values))

    def _bounded(self, values: Floats) -> Floats:
        return values if self.least is None and self.most is None else values.clip(*self.bounds)

    @property
    def bounds(self) -> tuple[float, float]:
        return -math.inf if self.least is None else self.least, math.inf if self.most is None else self.most


def quantile_demand(level: float) -> Demand:
    exact = Fraction(str(level))
    return Demand(max(exact, 1 - exact))


def interval_verdicts(lower: Floats, upper: Floats, targets: Floats) -> Verdicts:
    misses = missed_by(lower, upper, targets)
    return Verdicts(misses == 0, upper - lower, misses)


def _end(band: Band, strata: Strata, limit: Limit | None, side: int) -> Floats:
    """The lower end for a `side` of 0, and the upper for 1."""
    if limit is None:
        return np.full(len(band.low), np.inf if side else -np.inf)
    scale = band.scale
    if band.scale_below is not None:
        # A negative threshold puts an end on the other side of the band.
        scale = band.unit((limit.thresholds[strata, np.newaxis] >= 0) == bool(side))
    return limit.bound(band.high, scale, strata) if side else 0.0 - limit.bound(-band.low, scale, strata)


def _by_point(points: Sequence[float], values: Floats) -> list[dict[str, float]]:
    names = list(map(spelling, points))
    return [dict(zip(names, row, strict=True)) for row in values.tolist()]
