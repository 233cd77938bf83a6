"""What a user asks of a calibration."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, ConfigDict, Field, model_validator

from ...errors import quoted
from ...models.choices import ModelChoice
from ...models.recipes import Recipe, Task
from ...predictors.answers import Share
from ...shapes import Asked

_NAME = "[A-Za-z0-9][A-Za-z0-9_.-]{0,99}"


def _usable_in_a_url(name: str) -> str:
    if not re.fullmatch(_NAME, name):
        raise ValueError(
            f"{quoted(name)} must be 1 to 100 letters, digits, dots, dashes or underscores, "
            "and start with a letter or a digit"
        )
    return name


PredictorName = Annotated[
    str, Field(json_schema_extra={"pattern": f"^{_NAME}$"}), AfterValidator(_usable_in_a_url)
]


class CalibrationRequest(Asked):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [{"name": "prices", "dataset": "ds_65a1f0c2b7d3e9f41c08a7b", "target": "price"}]
        }
    )

    name: PredictorName
    """The predictor's name. Under a name that exists, this adds a version and makes it current."""
    dataset: str
    target: str
    features: Annotated[list[str], Field(min_length=1)] | None = None
    """By default, every column that has no other role."""
    task: Task | None = None
    """Inferred, unless the target is whole numbers with at most 20 values."""
    model: ModelChoice = Recipe(estimator="gradient_boosting")
    method: Literal["split"] = "split"
    score: Literal["absolute", "lac"] | None = None
    """By default `absolute` for regression and `lac` for classification."""
    calibration_fraction: Share | None = None
    """The share of rows that is held out to calibrate; 0.25 by default, or all if nothing is fitted."""
    calibration_dataset: str | None = None
    """Calibrate on this dataset, and train on all of the other."""
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0

    @model_validator(mode="after")
    def _one_source_of_calibration_rows(self) -> Self:
        if self.calibration_fraction and self.calibration_dataset:
            raise ValueError("give calibration_fraction or calibration_dataset, not both")
        return self

    @property
    def datasets(self) -> dict[str, str]:
        """The id of each dataset that the request names, by its field."""
        named = {"dataset": self.dataset, "calibration_dataset": self.calibration_dataset}
        return {field: dataset_id for field, dataset_id in named.items() if dataset_id is not None}
