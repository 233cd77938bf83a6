"""A user's whole pipeline, served by scikit-learn on the cells that it was fitted to."""

import math
from typing import Literal, Self

from pydantic import model_validator

from ..arrays import Floats
from .feed import Feed, Table
from .model import EncodedModel
from .saved_estimator import SavedEstimator


class SavedPipeline(SavedEstimator):
    feed: Feed

    def _table(self, values: Floats) -> Table:
        return self.feed.table(values)


class PipelineModel(EncodedModel):
    kind: Literal["pipeline"] = "pipeline"
    pipeline: SavedPipeline
    why_not_compiled: str

    @model_validator(mode="after")
    def _check(self) -> Self:
        self._join(len(self.pipeline.feed.columns), self.pipeline.check_answers.shape[1], math.inf)
        return self

    @property
    def compiled(self) -> bool:
        return False

    def _answer(self, encoded: Floats) -> Floats:
        return self.pipeline.answer(encoded)
