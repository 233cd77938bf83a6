"""What a user asks of a bootstrap."""

import math
from fractions import Fraction
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, JsonValue, model_validator

from ...errors import quoted
from ...models.recipes import Recipe
from ...predictors.answers import Share
from ...shapes import Asked
from ..cross_validation.request import Names, Seed

MAX_REPLICATES = 1_000_000

SchemeName = Literal["rows", "strata", "clusters", "blocks", "residuals"]


def replicates_needed(confidence: float) -> int:
    """With fewer, an interval's end would lie beyond them all."""
    return max(math.ceil(2 / (1 - Fraction(str(confidence)))) - 1, 3)


class Resampling(Asked):
    """What is drawn with replacement. A bare name will do for `scheme`."""

    scheme: SchemeName = "rows"
    column: str | None = None
    """The strata, the clusters, or the times of a series. Without it, `blocks` takes the rows' order."""
    block_length: Annotated[int, Field(ge=1)] | None = None
    """In moments. By default it is estimated from how long the series remembers."""

    @model_validator(mode="after")
    def _options_fit(self) -> Self:
        scheme = f"the scheme {quoted(self.scheme)}"
        if self.scheme in ("strata", "clusters") and not self.column:
            raise ValueError(f"{scheme} needs a `column`")
        if self.scheme in ("rows", "residuals") and self.column:
            raise ValueError(f'{scheme} takes no `column`; for one, use "strata", "clusters" or "blocks"')
        if self.scheme != "blocks" and self.block_length:
            raise ValueError(f"{scheme} takes no `block_length`")
        return self


def _named_scheme(given: Any) -> Any:
    return {"scheme": given} if isinstance(given, str) else given


class BootstrapRequest(Asked):
    """Either `statistics`, or a `target` whose model's coefficients are wanted."""

    model_config = ConfigDict(
        json_schema_extra={
            "examples": [{"dataset": "ds_65a1f0c2b7d3e9f41c08a7b", "statistics": ["corr(LSAT, GPA)"]}]
        }
    )

    dataset: str
    statistics: Annotated[list[str], Field(min_length=1, max_length=100)] | None = None
    """Arithmetic over aggregates of columns, such as `mean(x) / mean(u)`."""
    target: str | None = None
    features: Names | None = None
    """By default, every column that has no other role."""
    model: Recipe | None = None
    """By default, `linear`."""
    at: Annotated[list[JsonValue], Field(max_length=1_000)] = []  # noqa: RUF012
    """Rows at which the fitted mean, and for linear models a new target, get an interval."""
    resampling: Annotated[Resampling, BeforeValidator(_named_scheme, Resampling | SchemeName)] = Resampling()
    replicates: Annotated[int, Field(ge=1, le=MAX_REPLICATES)] = 2_000
    confidence: Share = 0.95
    keep_replicates: bool = False
    """Store the replicates as a dataset."""
    seed: Seed = 0

    @model_validator(mode="after")
    def _one_subject(self) -> Self:
        for_model = [name for name in ("target", "features", "model", "at") if getattr(self, name)]
        if self.statistics and for_model:
            raise ValueError(f"`{for_model[0]}` is for a model's coefficients; send it or `statistics`")
        if not (self.statistics or self.target):
            raise ValueError("send `statistics`, or a `target` for a model's coefficients")
        if self.statistics and self.resampling.scheme == "residuals":
            raise ValueError('only a model has residuals; for `statistics`, resample "rows"')
        if self.replicates < (needed := replicates_needed(self.confidence)):
            raise ValueError(
                f"an interval at {self.confidence} needs {needed:,} replicates or more, not "
                f"{self.replicates:,}"
            )
        return self
