from typing import Literal

from .given import GivenModel


class PipelineModel(GivenModel):
    kind: Literal["pipeline"] = "pipeline"  # type: ignore[assignment]
