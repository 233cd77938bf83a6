"""A calibration: held-out scores, and the scheme by which they answer for new rows."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from ..arrays import Booleans, Floats, Integers
from ..errors import listed
from ..models.soundness import require
from ..parts import Part, Vector
from ..shapes import Notice
from ..stats.conformal.rank import Demand, cross_coverage, scores_needed
from ..stats.conformal.runs import Runs, in_runs
from ..tables.cautions import Caution
from ..tables.schema import Feature, Rows
from .answers import USUAL_CONFIDENCES, AssuredGuarantee, Guarantee, Method, Scope, Share, Side
from .groups import PREDICTION, Groups
from .intervals import Intervals, Limits
from .observed import Observed
from .sets import Sets

Draw = Literal["rows", "groups", "in_time"]

_ASSUMPTIONS: dict[Draw, str] = {
    "rows": "exchangeability",
    "groups": "exchangeability of groups",
    "in_time": "that the future is like the calibration period",
}


class Scheme(Part):
    """Everything about a calibration that is settled before it sees a calibration row's target."""

    rule: Annotated[Intervals | Sets, Field(discriminator="task")]
    method: Method = "split"
    groups: Groups | None = None
    assurance: Share | None = None
    drawn: Draw = "rows"
    """The calibration rows: a sample of rows, one row each from a sample of groups, or the latest."""
    confidence: Share = 0.9
    """The one at which feedback is summed up."""
    tracked: tuple[Share, ...] = ()
    """The confidences whose thresholds follow the feedback, ascending. None do unless it is adaptive."""

    @property
    def watched(self) -> tuple[float, ...]:
        """The confidences at which feedback is judged."""
        return self.tracked or tuple(sorted({*USUAL_CONFIDENCES, self.confidence}))

    @property
    def alarm_column(self) -> int:
        """The scores that the drift alarm ranks: those that set the upper end, or the set."""
        return self.rule.columns("both")[1] or 0

    @property
    def per_class(self) -> bool:
        return isinstance(self.rule, Sets) and self.rule.per_class

    @property
    def stratum_count(self) -> int:
        if isinstance(self.rule, Sets) and self.rule.per_class:
            return len(self.rule.labels)
        return self.groups.count if self.groups else 1

    def observe(self, rows: Rows, outputs: Floats) -> Observed:
        """`outputs` are [rows, members, outputs]."""
        if not (groups := self.groups):
            return Observed(outputs, 0, self.rule.draws(rows))
        values = self.rule.summary(outputs) if groups.column is None else rows.values[:, groups.column]
        return Observed(outputs, groups.of(values), self.rule.draws(rows))

    def calibrate(
        self, observed: Observed, targets: NDArray[Any], members: Integers | int = 0
    ) -> Calibration:
        """`observed` has one member's outputs for each row: that of `members`, which did not see it."""
        strata, members = np.broadcast_arrays(
            targets if self.per_class else observed.strata, members, targets
        )[:2]
        return self.with_scores(self.rule.scores(observed, targets), strata, members)

    def with_scores(self, columns: Sequence[Floats], strata: Integers, members: Integers) -> Calibration:
        return Calibration(
            **{name: getattr(self, name) for name in Scheme.model_fields},
            runs=Runs.of(strata, members, self.stratum_count),
            scores=tuple(in_runs(scores, strata, members) for scores in columns),
        )


@dataclass(frozen=True)
class Cut:
    """A calibration at one confidence."""

    demand: Demand
    """What each limit meets."""
    limits: Limits
    guarantee: Guarantee
    unbounded: Booleans | None
    """The strata that have too few scores; None if there are none."""
    warnings: tuple[Notice, ...] = ()
    state: str | None = None


class Calibration(Scheme):
    runs: Runs
    scores: tuple[Vector, ...]

    @model_validator(mode="after")
    def _check(self) -> Self:
        require(len(self.scores) == self.rule.score_columns, "the scores do not fit the task")
        require(len(self.runs.counts) == self.stratum_count, "the scores do not fit the groups")
        require(self.count, "there are no scores")
        require(self.watched == tuple(sorted({*self.watched, self.confidence, 0.9})), "a confidence is amiss")
        return self

    @property
    def count(self) -> int:
        return int(self.runs.starts[-1])

    @property
    def seed(self) -> int:
        """For draws that must differ between calibrations, and be the same in every process."""
        return zlib.crc32(self.scores[0][:: max(self.count // 1000, 1)].tobytes(), self.count)

    def cut(self, confidence: float, side: Side = "both") -> Cut:
        whole, tails = Demand.of(confidence, self.assurance), self.rule.tails(side)
        demand = whole.each_tail() if tails == 2 else whole
        limits = self.rule.limits(self.runs, self.scores, demand, side)
        return Cut(demand, limits, self._guarantee(whole, tails), self.too_small(demand))

    def too_small(self, demand: Demand) -> Booleans | None:
        unbounded = np.isinf(self.runs.limit(self.scores[0], demand).thresholds)
        return unbounded if unbounded.any() else None

    def shortfalls(self, demand: Demand, strata: Sequence[int], features: Sequence[Feature]) -> list[Notice]:
        """The warning about `strata`, which have too few scores for `demand`."""
        counts, consequence = self.runs.counts, self.rule.when_unbounded
        if not strata:
            return []
        if isinstance(self.rule, Sets) and self.rule.per_class:
            labels = listed(self.rule.labels[stratum] for stratum in strata)
            fault, consequence = f"in each class, and {labels} have fewer", "every set holds them"
        elif self.groups:
            phrase = self.groups.phrase(strata[0], self.grouped(features))
            others = f", as have {len(strata) - 1:,} more groups" if len(strata) > 1 else ""
            fault = f"in each group, and {phrase} has only {counts[strata[0]]:,}{others}"
        else:
            fault = f"and this predictor has {counts[0]:,}"
        level = f"a confidence of {float(demand.confidence)}"
        if demand.assurance:
            level += f" with an assurance of {float(demand.assurance)}"
        message = (
            f"a bound at {level} needs {scores_needed(demand):,} calibration rows {fault}, so {consequence}; "
            "ask for less confidence, or calibrate on more rows"
        )
        return [Notice(code="too_few_calibration_rows", message=message)]

    def cautions(
        self, demand: Demand, unbounded: Booleans, strata: Integers | int, features: Sequence[Feature]
    ) -> list[Notice]:
        """The warnings for rows of these `strata`, when the `unbounded` ones have too few scores."""
        if isinstance(strata, int):
            return self.shortfalls(demand, np.flatnonzero(unbounded).tolist(), features)
        if not len(rows := np.flatnonzero(unbounded[strata])):
            return []
        unseen = self.runs.counts[strata[rows]] == 0
        warnings = self.shortfalls(demand, np.unique(strata[rows[~unseen]]).tolist(), features)
        if unseen.any():
            fault = f"no calibration row was in this group, so {self.rule.when_unbounded}"
            name = self.grouped(features).name
            warnings.append(
                Caution("unseen_group", name, int(rows[unseen][0]), fault, int(unseen.sum())).notice()
            )
        return warnings

    def grouped(self, features: Sequence[Feature]) -> Feature:
        return PREDICTION if not self.groups or self.groups.column is None else features[self.groups.column]

    def _guarantee(self, demand: Demand, tails: int) -> Guarantee:
        assumes = _ASSUMPTIONS[self.drawn]
        if self.drawn == "in_time":
            return Guarantee(coverage=None, scope="none", assumes=assumes)
        scope: Scope = "per_class" if self.per_class else "per_group" if self.groups else "marginal"
        coverage = float(demand.confidence)
        if self.method != "split":
            # A stratum whose answers are unbounded is always covered.
            counts, least = self.runs.counts, scores_needed(demand)
            sizes = map(self.runs.sizes, np.flatnonzero(counts >= min(least, int(counts.max()))).tolist())
            coverage = min(cross_coverage(demand.confidence, each.tolist(), tails) for each in sizes)
        if self.assurance:
            return AssuredGuarantee(coverage=coverage, scope=scope, assumes=assumes, assurance=self.assurance)
        return Guarantee(coverage=coverage, scope=scope, assumes=assumes)
