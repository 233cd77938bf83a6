"""What a user asks of a scoring."""

from pydantic import ConfigDict, Field

from ...predictors.answers import Question


class ScoringRequest(Question):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [{"predictor": "prices", "dataset": "ds_65a1f0c2b7d3e9f41c08a7b", "keep": ["id"]}]
        }
    )

    predictor: str
    dataset: str
    keep: list[str] = Field(default=[])
    """Columns to copy to the results, such as ids."""
