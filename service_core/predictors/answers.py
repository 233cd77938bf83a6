"""What a predictor is asked, and what it answers, in no particular format."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from numpy.typing import NDArray
from pydantic import AfterValidator, Field

from ..shapes import Asked, Notice, Told
from ..stats.conformal.rank import scores_needed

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


class Question(Asked):
    confidence: Share = 0.9
    """How often the interval or set should hold the true value."""
    version: VersionNumber | None = None
    """Pins a version; by default the current one answers."""
    allow_empty: bool = False
    """Whether a set may be empty. Otherwise it holds at least the likeliest label."""


class Guarantee(Told):
    coverage: float
    """The probability, as proved, that a result holds the true value."""
    scope: Literal["marginal"]
    """Marginal: on average over rows like the calibration rows, not for each row."""
    assumes: str


# One entry for each row: an array of numbers, or a list of any JSON values.
Results = dict[str, NDArray[Any] | list[Any]]


@dataclass(frozen=True)
class Answer:
    guarantee: Guarantee
    results: Results
    """By column, such as `prediction`, `lower` and `upper`. An unbounded end is infinite."""
    warnings: list[Notice]


def too_few_rows(count: int, confidence: float, consequence: str) -> Notice:
    return Notice(
        code="too_few_calibration_rows",
        message=f"a confidence of {confidence} needs {scores_needed(confidence):,} calibration rows and this "
        f"predictor has {count:,}, so {consequence}; ask for less confidence, or calibrate on more rows",
    )
