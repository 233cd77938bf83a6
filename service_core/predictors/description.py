"""A predictor as the API shows it."""

from typing import TYPE_CHECKING, Self

from pydantic import JsonValue

from ..shapes import Told
from ..tables.schema import Feature, Label
from .answers import USUAL_CONFIDENCES, AssuredGuarantee, Guarantee, Question
from .origin import Recalibration
from .report import Report

if TYPE_CHECKING:
    from .served import Served


class Description(Told):
    name: str
    version: int
    task: str
    target: str
    labels: tuple[Label, ...] | None
    features: tuple[Feature, ...]
    """What a row holds, in the order of a row that is sent as an array."""
    method: str
    score: str
    guarantee: AssuredGuarantee | Guarantee
    """At a confidence of 0.9."""
    calibration_rows: int
    quantiles: dict[str, float | None]
    """The threshold on the score at the usual confidences; null where there is none, or more than one."""
    adaptive: bool
    """Whether the thresholds follow feedback. If so, `quantiles` has them now, at the confidences served."""
    compiled: bool
    why_not_compiled: str | None
    request: dict[str, JsonValue]
    """The calibration request that repeats this version."""
    data_hashes: dict[str, str]
    recalibrated_from: Recalibration | None
    """If set, `request` repeats the models alone, and there is no report."""
    report: Report | None
    versions: list[int]
    """Every version under this name."""

    @classmethod
    def of(cls, served: Served, versions: list[int]) -> Self:
        predictor, calibration = served.predictor, served.predictor.calibration
        rule, levels = calibration.rule, calibration.tracked if served.adapts else USUAL_CONFIDENCES
        return cls(
            name=served.name,
            version=served.version,
            task=rule.task,
            target=predictor.target,
            labels=getattr(rule, "labels", None),
            features=predictor.features,
            method=calibration.method,
            score=rule.score,
            guarantee=served.cut_for(Question()).guarantee,
            calibration_rows=calibration.count,
            quantiles={str(level): _threshold(served, level) for level in levels},
            adaptive=served.adapts,
            compiled=predictor.compiled,
            why_not_compiled=predictor.committee.why_not_compiled,
            request=predictor.origin.request,
            data_hashes=predictor.origin.data_hashes,
            recalibrated_from=predictor.origin.recalibrated_from,
            report=predictor.report,
            versions=versions,
        )


def _threshold(served: Served, confidence: float) -> float | None:
    calibration = served.predictor.calibration
    if calibration.method != "split" or calibration.stratum_count > 1 or calibration.rule.tails("both") > 1:
        return None
    _, limit = served.cut_for(Question(confidence=confidence)).limits
    return float(limit.thresholds[0]) if limit else None
