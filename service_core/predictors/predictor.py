"""A predictor version: the immutable bundle of features, model and calibration."""

from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Literal, Self

import numpy as np
from pydantic import JsonValue, model_validator

from ..models.given import check_outputs
from ..models.kinds import Model
from ..models.upstream.model import UpstreamModel
from ..models.upstream.servers import Upstream, Upstreams
from ..parts import Part, unpack
from ..stats.conformal.rank import conformal_rank
from ..tables.rows import RowReader
from ..tables.schema import Feature, Rows
from .answers import Answer, Guarantee, Question, Results, too_few_rows
from .calibrations import Calibration

# Rows are answered in blocks of about this many model outputs, so that many classes need no huge matrix.
_BLOCK_CELLS = 2**20


class Origin(Part):
    """What repeats this predictor."""

    request: dict[str, JsonValue]
    """The calibration request, with its defaults and its seed filled in."""
    data_hashes: dict[str, str]
    """The SHA-256 of each dataset's stored Parquet file, by its field in the request."""


class Predictor(Part):
    format: Literal[1] = 1
    target: str
    features: tuple[Feature, ...]
    model: Model
    calibration: Calibration
    origin: Origin

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        if self.model.inputs != len(self.features) or not 0 < self.model.outputs <= self.calibration.outputs:
            raise ValueError("the model does not fit the features or the calibration")
        return self

    @classmethod
    def load(cls, bundle: bytes, upstreams: Upstreams | None = None) -> Self:
        """Check a bundle and load its kernels, so that the first request is as quick as the rest."""
        predictor = unpack(cls, bundle)
        if isinstance(predictor.model, UpstreamModel):
            predictor.model.connect(upstreams or {})
        if predictor.model.compiled:
            predictor.model.predict(Rows(np.zeros((1, len(predictor.features))), {}))
        return predictor

    @cached_property
    def reader(self) -> RowReader:
        return RowReader(self.features)

    @cached_property
    def row_cost(self) -> float:
        """About how many microseconds a row takes."""
        return self.model.row_cost + 0.1 * (len(self.features) + self.calibration.outputs) + 1

    def upstream(self) -> Upstream | None:
        """The server that `answer` waits on, if any. Raises if it is not named, or its model has changed."""
        return self.model.server() if self.model.kind == "upstream" else None

    def example(self) -> Results:
        """A result that shows the columns and their types, without asking the model."""
        width = self.model.outputs
        return self.calibration.results(np.full((1, width), 1 / width), Question())

    def answer(self, rows: Rows, question: Question) -> Answer:
        """The one way from rows to results. A row's result does not depend on the rows beside it."""
        size = max(_BLOCK_CELLS // self.model.outputs, 1)
        blocks = []
        for start in range(0, max(len(rows), 1), size):
            outputs = self.model.predict(rows.take(slice(start, start + size)))
            check_outputs(outputs, range(start, len(rows)), compiled=self.model.compiled)
            blocks.append(self.calibration.results(outputs, question))
        warnings = self.reader.cautions(rows)
        count = len(self.calibration.scores)
        if conformal_rank(count, question.confidence) > count:
            warnings.insert(0, too_few_rows(count, question.confidence, self.calibration.when_unbounded))
        guarantee = Guarantee(coverage=question.confidence, scope="marginal", assumes="exchangeability")
        return Answer(guarantee, _joined(blocks), warnings)


@dataclass(frozen=True)
class Served:
    """A predictor under the name and number that it answers to."""

    name: str
    version: int
    predictor: Predictor


def _joined(blocks: list[Results]) -> Results:
    if len(blocks) == 1:
        return blocks[0]
    return {
        name: list(chain.from_iterable(block[name] for block in blocks))
        if isinstance(column, list)
        else np.concatenate([block[name] for block in blocks])
        for name, column in blocks[0].items()
    }
