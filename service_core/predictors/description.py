"""A predictor as the API shows it."""

from typing import Self

from pydantic import JsonValue

from ..shapes import Told
from ..stats.conformal.rank import threshold
from ..tables.schema import Feature, Label
from .calibrations import Sets
from .predictor import Served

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
    calibration_rows: int
    quantiles: dict[str, float | None]
    """The threshold on the score at the usual confidences; null where there is none."""
    compiled: bool
    why_not_compiled: str | None
    request: dict[str, JsonValue]
    """The calibration request that repeats this version."""
    data_hashes: dict[str, str]
    versions: list[int]
    """Every version under this name."""

    @classmethod
    def of(cls, served: Served, versions: list[int]) -> Self:
        predictor, calibration = served.predictor, served.predictor.calibration
        return cls(
            name=served.name,
            version=served.version,
            task=calibration.task,
            target=predictor.target,
            labels=calibration.labels if isinstance(calibration, Sets) else None,
            features=predictor.features,
            method="split",
            score=calibration.score,
            calibration_rows=len(calibration.scores),
            quantiles={str(level): threshold(calibration.scores, level) for level in USUAL_CONFIDENCES},
            compiled=predictor.model.compiled,
            why_not_compiled=predictor.model.why_not_compiled,
            request=predictor.origin.request,
            data_hashes=predictor.origin.data_hashes,
            versions=versions,
        )
