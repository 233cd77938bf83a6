"""A predictor as the API shows it."""

from typing import Self

from pydantic import JsonValue

from ..shapes import Told
from ..tables.schema import Feature, Label
from .answers import AssuredGuarantee, Guarantee
from .calibration import Calibration
from .predictor import Served
from .report import Report
from .sets import Sets

USUAL_CONFIDENCES = (0.8, 0.9, 0.95, 0.99)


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
    compiled: bool
    why_not_compiled: str | None
    request: dict[str, JsonValue]
    """The calibration request that repeats this version."""
    data_hashes: dict[str, str]
    report: Report | None
    versions: list[int]
    """Every version under this name."""

    @classmethod
    def of(cls, served: Served, versions: list[int]) -> Self:
        predictor, calibration = served.predictor, served.predictor.calibration
        rule = calibration.rule
        return cls(
            name=served.name,
            version=served.version,
            task=rule.task,
            target=predictor.target,
            labels=rule.labels if isinstance(rule, Sets) else None,
            features=predictor.features,
            method=calibration.method,
            score=rule.score,
            guarantee=predictor.cut(0.9, "both").guarantee,
            calibration_rows=calibration.count,
            quantiles={str(level): _threshold(calibration, level) for level in USUAL_CONFIDENCES},
            compiled=predictor.compiled,
            why_not_compiled=predictor.committee.why_not_compiled,
            request=predictor.origin.request,
            data_hashes=predictor.origin.data_hashes,
            report=predictor.report,
            versions=versions,
        )


def _threshold(calibration: Calibration, confidence: float) -> float | None:
    if calibration.method != "split" or calibration.stratum_count > 1 or calibration.rule.tails("both") > 1:
        return None
    _, limit = calibration.cut(confidence).limits
    return float(limit.thresholds[0]) if limit else None
