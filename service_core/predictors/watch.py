"""All that a version keeps of its feedback between batches."""

from typing import Self

from ..parts import Part
from ..stats.drift.tracking import Tracker
from .alarms import Alarm
from .evidence import Evidence
from .ledger import RECENT_ROWS, Ledger
from .predictor import Predictor
from .served import Standing

_TOLERATED_SHORTFALL = 0.1


class Watch(Part):
    confidence: float
    """The one that the calibration named."""
    ledger: Ledger
    alarm: Alarm | None
    """A series trips this even when it is stable, so an adaptive predictor has a tracker in its place."""
    tracker: Tracker | None

    @classmethod
    def start(cls, predictor: Predictor) -> Self:
        calibration = predictor.calibration
        return cls(
            confidence=calibration.confidence,
            ledger=Ledger.empty(calibration),
            alarm=None if calibration.tracked else Alarm.start(predictor),
            tracker=predictor.adapting.start if calibration.tracked else None,
        )

    def after(self, predictor: Predictor, evidence: Evidence, moment: float) -> Self:
        tracker, adapting = self.tracker, predictor.adapting
        return type(self)(
            confidence=self.confidence,
            ledger=self.ledger.after(evidence, moment),
            alarm=self.alarm and self.alarm.after(predictor, evidence, self.ledger.rows),
            tracker=tracker
            and tracker.after(
                evidence.gaps, evidence.strata, evidence.since, adapting.rates, adapting.floors
            ),
        )

    @property
    def level(self) -> int:
        """The place of `confidence` in the ledger."""
        return self.ledger.confidences.index(self.confidence)

    @property
    def drift(self) -> str | None:
        """What is wrong, if the guarantee can no longer be claimed."""
        if self.alarm:
            return self.alarm.fired and (
                f"by row {self.alarm.fired[1]:,} of its feedback, this version's errors were beyond chance "
                "for rows like those that it was calibrated on, so the guarantee no longer holds; see "
                "/coverage, then /recalibrate or calibrate again"
            )
        rows, covered, _ = self.ledger.recent[self.level]
        tolerated = 1 - self.confidence + min(_TOLERATED_SHORTFALL, self.confidence / 2)
        if rows - covered <= round(tolerated * RECENT_ROWS):
            return None
        return (
            f"at a confidence of {self.confidence}, only {covered / rows:.0%} of the last {rows:,.0f} rows "
            "of feedback were covered, so the thresholds are not keeping up; send feedback sooner, or "
            "/recalibrate"
        )

    def standing(self, bundle: str, revision: int) -> Standing:
        position = self.tracker and self.tracker.position
        return Standing(bundle=bundle, revision=revision, alarm=self.drift, position=position)
