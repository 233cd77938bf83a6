"""How a version has done on its feedback, as the API shows it."""

import math
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, Literal, Self

from ..arrays import Floats
from ..errors import Invalid, listed
from ..shapes import Notice, Told
from ..stats.coverage import exact_interval
from ..stats.drift.martingale import ALARM
from ..tables.schema import Label
from .report import Span

if TYPE_CHECKING:
    from .served import Served
    from .watch import Watch


Status = Literal["ok", "drifted"]


class Observation(Told):
    rows: int
    observed: float | None = None
    """The share of rows whose interval or set held the true value. Null with no rows."""
    interval: Span | None = None
    """A 95% interval for it (Clopper and Pearson), which takes the rows to be independent."""
    mean_width: float | None = None
    """Null for sets, and where an interval was unbounded."""
    mean_set_size: float | None = None


class OfGroup(Observation):
    group: str | None
    """Null for a missing value."""
    seen: bool
    """False for the one entry that holds every value which no calibration row had."""


class OfClass(Observation):
    label: Label


class Period(Observation):
    until: datetime
    """When its last row arrived."""


class AlarmReading(Told):
    log10_evidence: float
    """The test martingale now. The alarm fires once this has reached 2."""
    fired_by_row: int | None
    false_alarm_rate: float | None
    """The proved chance that it ever fires on exchangeable rows. Null for a method with many models."""


class LiveCoverage(Observation):
    predictor: str
    version: int
    confidence: float
    status: Status
    recent: Observation
    """The last 1,000 rows."""
    groups: list[OfGroup]
    classes: list[OfClass]
    history: list[Period]
    """At most 100 periods of equal numbers of rows, oldest first; the last is still filling."""
    alarm: AlarmReading | None
    """Null for an adaptive predictor, whose status follows its recent coverage."""
    warnings: list[Notice]

    @classmethod
    def of(cls, served: Served, watch: Watch, confidence: float | None) -> Self:
        calibration, ledger, confidence = (
            served.predictor.calibration,
            watch.ledger,
            confidence or watch.confidence,
        )
        if confidence not in ledger.confidences:
            raise Invalid(
                "untracked_confidence",
                f"confidence: coverage is counted at {listed(ledger.confidences)}, and not at {confidence}",
            )
        level, rule, groups = ledger.confidences.index(confidence), calibration.rule, calibration.groups
        feature, labels = calibration.grouped(served.predictor.features), getattr(rule, "labels", ())

        def figures(totals: Floats) -> dict[str, Any]:
            return _figures(totals[level], "mean_set_size" if rule.task == "classification" else "mean_width")

        return cls(
            **figures(ledger.overall),
            predictor=served.name,
            version=served.version,
            confidence=confidence,
            status="drifted" if (drift := watch.drift) else "ok",
            recent=Observation(**figures(ledger.recent)),
            groups=[
                OfGroup(
                    **figures(totals),
                    seen=(seen := groups.kind == "bins" or stratum < len(groups.keys)),
                    group=groups.name(stratum, feature) if seen else None,
                )
                for stratum, totals in enumerate(ledger.by_stratum)
                if groups and totals.any()
            ],
            classes=[
                OfClass(**figures(totals), label=label)
                for label, totals in zip(labels, ledger.by_class, strict=False)
                if totals.any()
            ],
            history=[
                Period(**figures(totals), until=datetime.fromtimestamp(end, UTC))
                for totals, end in zip(ledger.by_period, ledger.period_ends, strict=True)
            ],
            alarm=watch.alarm
            and AlarmReading(
                log10_evidence=watch.alarm.log_wealth / math.log(10),
                fired_by_row=watch.alarm.fired and watch.alarm.fired[1],
                false_alarm_rate=1 / ALARM if calibration.method == "split" else None,
            ),
            warnings=[Notice(code="drifted", message=drift)] if drift else [],
        )


def _figures(totals: Floats, size_name: str) -> dict[str, Any]:
    rows, covered, size = totals.tolist()
    if not rows:
        return {"rows": 0}
    lower, upper = exact_interval(int(covered), int(rows))
    return {
        "rows": int(rows),
        "observed": covered / rows,
        "interval": Span(lower=lower, upper=upper),
        size_name: size / rows if size < math.inf else None,
    }
