"""Which thresholds an adaptive predictor tracks, where they start, and how they answer."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..arrays import Floats
from ..errors import Invalid, listed
from ..stats.conformal.rank import Demand
from ..stats.conformal.runs import Limit
from ..stats.drift.tracking import Position, Tracker
from .answers import Guarantee, Question, Side
from .calibration import Calibration, Cut
from .intervals import Intervals

_ASSUMES = "feedback on every row, and bounded errors and delays"


@dataclass(frozen=True)
class Adapting:
    calibration: Calibration

    @cached_property
    def kinds(self) -> list[tuple[int, int]]:
        """Each threshold that some side needs: its column of scores, and how many tails share the misses."""
        rule = self.calibration.rule
        sides: tuple[Side, ...] = ("both", "lower", "upper") if isinstance(rule, Intervals) else ("both",)
        return [
            (column, rule.tails(side))
            for side in sides
            for column in dict.fromkeys(rule.columns(side))
            if column is not None
        ]

    @cached_property
    def columns(self) -> list[int]:
        return [column for column, _ in self.kinds]

    @cached_property
    def rates(self) -> Floats:
        return np.array([(1 - np.array(self.calibration.tracked)) / tails for _, tails in self.kinds])

    @cached_property
    def floors(self) -> Floats:
        """One end may pass the prediction. A threshold that both ends share must not turn them inside out."""
        least = min(self.calibration.scores[0].min(), 0)
        return np.array([-np.inf if column else least for column in self.columns])

    @cached_property
    def start(self) -> Tracker:
        """The calibration's thresholds; for a stratum with too few scores, the largest score of all."""
        calibration, runs = self.calibration, self.calibration.runs
        thresholds = np.empty((calibration.stratum_count, *self.rates.shape))
        for kind, (column, tails) in enumerate(self.kinds):
            scores = calibration.scores[column]
            for level, whole in enumerate(map(Demand.of, calibration.tracked)):
                limit = runs.limit(scores, whole.each_tail() if tails == 2 else whole)
                thresholds[:, kind, level] = np.minimum(limit.thresholds, scores.max())
        strata = np.arange(len(thresholds)).repeat(runs.counts)
        return Tracker.start(thresholds, np.column_stack(calibration.scores)[:, self.columns], strata)

    def cut(self, position: Position, confidence: float, side: Side = "both") -> Cut:
        tracked, rule = self.calibration.tracked, self.calibration.rule
        if confidence not in tracked:
            raise Invalid(
                "untracked_confidence",
                f"confidence: this adaptive predictor tracks {listed(tracked)}, and not {confidence}; ask "
                f'for one of those, or calibrate again with "adaptive": {{"confidences": [{confidence}]}}',
            )
        tails, level = rule.tails(side), tracked.index(confidence)
        limits: dict[int | None, Limit] = {
            column: replace(self._limit, thresholds=position.thresholds[:, kind, level])
            for kind, (column, own_tails) in enumerate(self.kinds)
            if own_tails == tails
        }
        lower, upper = map(limits.get, rule.columns(side))
        guarantee = Guarantee(coverage=confidence, scope="long_run", assumes=_ASSUMES)
        return Cut(Demand.of(confidence), (lower, upper), guarantee, None)

    @cached_property
    def _limit(self) -> Limit:
        """With one member, a limit reads nothing but its thresholds."""
        return self.calibration.runs.limit(self.calibration.scores[0], Demand.of(0.5))


def refuse_distributions(question: Question) -> None:
    if question.quantiles or question.exceeds or question.p_values:
        raise Invalid(
            "invalid_combination",
            "quantiles, exceeds and p_values need a whole distribution, and an adaptive predictor tracks "
            'only its confidences; ask for one of those, or calibrate with "adaptive": false',
        )
