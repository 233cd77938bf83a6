"""What a predictor is asked, and what it answers, in no particular format."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from numpy.typing import NDArray
from pydantic import AfterValidator, Field

from ..shapes import Asked, Notice, Told

VersionNumber = Annotated[int, Field(ge=1, lt=2**31)]


def _between_0_and_1(share: float) -> float:
    if not 0 < share < 1:
        remedy = f"; for {share:g}% send {share / 100:g}" if 1 < share < 100 else ""
        raise ValueError(f"must lie strictly between 0 and 1, not {share:g}{remedy}")
    return share


Share = Annotated[
    float,
    Field(json_schema_extra={"exclusiveMinimum": 0, "exclusiveMaximum": 1}),
    AfterValidator(_between_0_and_1),
]


Side = Literal["both", "lower", "upper"]
USUAL_CONFIDENCES = (0.8, 0.9, 0.95, 0.99)
_MOST_POINTS = 200


class Question(Asked):
    confidence: Share = 0.9
    """How often the interval or set should hold the true value."""
    version: VersionNumber | None = None
    """Pins a version; by default the current one answers."""
    side: Side = "both"
    """For numbers: `lower` or `upper` gives that bound alone, with all of the confidence."""
    quantiles: Annotated[tuple[Share, ...], Field(max_length=_MOST_POINTS)] = ()
    """For numbers: adds these quantiles of each row's predictive distribution."""
    exceeds: Annotated[tuple[float, ...], Field(max_length=_MOST_POINTS)] = ()
    """For numbers: adds the probability that the target is above each of these values."""
    allow_empty: bool = False
    """For classes: whether a set may be empty. Otherwise it holds at least the likeliest label."""
    p_values: bool = False
    """For classes: adds each label's conformal p-value."""


Scope = Literal["marginal", "per_group", "per_class", "long_run", "none"]


class Guarantee(Told):
    coverage: float | None
    """The probability, as proved, that a result holds the true value. Null where nothing is proved."""
    scope: Scope
    """Over which rows that is an average: all, each group's, each class's, or all that come in time. It never
    holds for each row."""
    assumes: str


class AssuredGuarantee(Guarantee):
    assurance: float
    """The chance, over the draw of the calibration rows, that the true coverage is at least `coverage`."""


State = Annotated[str | None, Field(exclude_if=lambda state: state is None)]

# One entry for each row: an array of numbers, or a list of any JSON values.
Results = dict[str, NDArray[Any] | list[Any]]


@dataclass(frozen=True)
class Answer:
    guarantee: Guarantee
    results: Results
    """By column, such as `prediction`, `lower` and `upper`. An unbounded end is infinite."""
    warnings: list[Notice]
    state: str | None = None
    """Names an adaptive predictor's thresholds, for the feedback on these rows."""


Method = Literal["split", "cv_plus", "jackknife_plus", "jackknife_after_bootstrap", "cross_conformal"]


class Summary(Told):
    """All of an answer but its results."""

    predictor: str
    version: int
    confidence: float
    guarantee: AssuredGuarantee | Guarantee
    rows: int
    warnings: list[Notice]
    state: State = None
