"""What a calibration answers."""

from pydantic import JsonValue

from ...models.tried import Choice
from ...predictors.report import Report
from ...shapes import Notice, Told
from ..cross_validation.result import CandidateResult


class Selection(Told):
    chosen: int
    model: dict[str, JsonValue]
    features: tuple[str, ...]
    loss: str
    candidates: list[CandidateResult]


class Calibrated(Told):
    predictor: str
    version: int
    report: Report | None
    selection: Selection | None = None
    """Only if there were `candidates`."""
    search: tuple[Choice, ...] = ()
    """What `auto` tried."""
    seed: int
    warnings: list[Notice]
