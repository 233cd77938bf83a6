"""A predictor version: the immutable bundle of features, models and calibration."""

from collections.abc import Callable, Iterator
from functools import cached_property, lru_cache
from itertools import chain
from typing import Literal, Self

import numpy as np
from pydantic import model_validator

from ..models.committees import Committee
from ..models.soundness import require
from ..models.upstream.model import UpstreamModel
from ..models.upstream.servers import Upstream, Upstreams
from ..parts import Part, unpack
from ..shapes import Notice
from ..stats.conformal.runs import Strata
from ..stats.drift.ranking import Ladder
from ..tables.rows import RowReader
from ..tables.schema import Feature, Rows
from .adapting import Adapting
from .answers import Answer, Question, Results, Side
from .calibration import Calibration, Cut
from .intervals import quantile_demand
from .observed import Observed
from .origin import Origin
from .report import Report
from .sets import Sets

# Rows are answered in blocks of about this many numbers, so that many classes or members need no huge matrix.
_BLOCK_CELLS = 2**17
_MICROSECONDS_PER_CELL = 0.02
_PIECE_MICROSECONDS = 100_000
_FEWEST_PIECE_ROWS = 1024


class Predictor(Part):
    format: Literal[1] = 1
    target: str
    features: tuple[Feature, ...]
    """What a row holds: the models' inputs, then any column that only names the row's group."""
    committee: Committee
    calibration: Calibration
    origin: Origin
    report: Report | None = None

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        committee, calibration, width = self.committee, self.calibration, len(self.features)
        rule, groups = calibration.rule, calibration.groups
        require(committee.inputs <= width, "the model does not fit the features")
        require(rule.takes(committee.outputs), "the model does not fit the score")
        require(not groups or (groups.column or 0) < width, "the group's column is out of range")
        require(
            not isinstance(rule, Sets) or len(rule.last_codes) == width, "the draws do not fit the features"
        )
        require(not calibration.tracked or committee.size == 1, "only one model can adapt")
        for scores in calibration.scores:
            calibration.runs.check(scores, committee.size)
        return self

    @classmethod
    def load(cls, bundle: bytes, upstreams: Upstreams | None = None) -> Self:
        """Check a bundle and load its kernels, so that the first request is as quick as the rest."""
        predictor = unpack(cls, bundle)
        if isinstance(model := predictor.committee.lone, UpstreamModel):
            model.connect(upstreams or {})
        if predictor.compiled:
            predictor.committee.predict(Rows(np.zeros((1, predictor.committee.inputs)), {}))
        predictor.example()
        return predictor

    @cached_property
    def reader(self) -> RowReader:
        return RowReader(self.features)

    @cached_property
    def only_numbers(self) -> bool:
        return all(feature.type == "number" for feature in self.features)

    @cached_property
    def compiled(self) -> bool:
        return self.committee.why_not_compiled is None

    @cached_property
    def row_cost(self) -> float:
        """About how many microseconds a row takes."""
        return self.committee.row_cost + 0.1 * len(self.features) + _MICROSECONDS_PER_CELL * self._cells + 1

    @property
    def piece_rows(self) -> int:
        """How many rows of a long table to take at once, so that even a slow model is soon done."""
        return max(int(_PIECE_MICROSECONDS / self.row_cost), _FEWEST_PIECE_ROWS)

    @cached_property
    def cut(self) -> Callable[[float, Side], Cut]:
        return lru_cache(maxsize=64)(self.calibration.cut)

    @cached_property
    def adapting(self) -> Adapting:
        return Adapting(self.calibration)

    @cached_property
    def ladder(self) -> Ladder:
        calibration = self.calibration
        generator = np.random.default_rng(calibration.seed)
        return Ladder.of(calibration.scores[calibration.alarm_column], calibration.runs.counts, generator)

    @cached_property
    def _cells(self) -> int:
        """How many numbers are worked through for a row."""
        rule = self.calibration.rule
        width = len(rule.labels) if isinstance(rule, Sets) else self.committee.outputs
        return self.committee.size * width

    @cached_property
    def _upstream_model(self) -> UpstreamModel | None:
        return model if isinstance(model := self.committee.lone, UpstreamModel) else None

    def upstream(self) -> Upstream | None:
        """The server that `answer` waits on, if any. Raises if it is not named, or its model has changed."""
        return self._upstream_model.server() if self._upstream_model else None

    def example(self, question: Question | None = None) -> Results:
        """A result that shows the columns and their types, without asking the models."""
        outputs = np.full((1, self.committee.size, width := self.committee.outputs), 1 / width)
        observed = self.calibration.observe(Rows(np.zeros((1, len(self.features))), {}), outputs)
        question = question or Question()
        return self._results(observed, question, self.cut(question.confidence, question.side))

    def observe(self, rows: Rows, cells: int = 1) -> Iterator[Observed]:
        """Ask the models, a block of rows at a time. `cells` is how many numbers each output will become."""
        committee, calibration, count = self.committee, self.calibration, len(rows)
        size = max(_BLOCK_CELLS // (self._cells * cells), 1)
        for start in range(0, max(count, 1), size):
            block = rows if count <= size else rows.take(slice(start, start + size))
            outputs = committee.predict(block.first(committee.inputs))
            calibration.rule.check(outputs, range(start, count), compiled=self.compiled)
            yield calibration.observe(block, outputs)

    def answer(self, rows: Rows, question: Question, cut: Cut | None = None) -> Answer:
        """The one way from rows to results. A row's result does not depend on the rows beside it.

        `cut` is what feedback has made of the calibration's own.
        """
        cut = cut or self.cut(question.confidence, question.side)
        blocks, strata = [], []
        for observed in self.observe(rows, len(question.exceeds) or 1):
            blocks.append(self._results(observed, question, cut))
            strata.append(observed.strata)
        warnings = [*cut.warnings, *self._unbounded(strata, question, cut), *self.reader.cautions(rows)]
        return Answer(cut.guarantee, _joined(blocks), warnings, cut.state)

    def shortfalls(self) -> list[Notice]:
        """The warning about strata that have too few scores for the calibration's own confidence."""
        calibration = self.calibration
        if calibration.tracked or (cut := calibration.cut(calibration.confidence)).unbounded is None:
            return []
        exists = (calibration.runs.counts > 0) | calibration.per_class
        return calibration.shortfalls(
            cut.demand, np.flatnonzero(cut.unbounded & exists).tolist(), self.features
        )

    def _results(self, observed: Observed, question: Question, cut: Cut) -> Results:
        calibration = self.calibration
        results = calibration.rule.results(observed, cut.limits, question)
        if question.quantiles or question.exceeds or question.p_values:
            results |= calibration.rule.extras(observed, calibration.runs, calibration.scores, question)
        return results

    def _unbounded(self, blocks: list[Strata], question: Question, cut: Cut) -> list[Notice]:
        """The warnings for the interval or set; or else for the most extreme quantile."""
        needs = [(cut.demand, cut.unbounded)]
        if question.quantiles:
            extreme = max(map(quantile_demand, question.quantiles), key=lambda demand: demand.confidence)
            needs.append((extreme, self.calibration.too_small(extreme)))
        for demand, unbounded in needs:
            if unbounded is not None:
                strata = blocks[0] if len(blocks) == 1 or isinstance(blocks[0], int) else np.hstack(blocks)
                if warnings := self.calibration.cautions(demand, unbounded, strata, self.features):
                    return warnings
        return []


def _joined(blocks: list[Results]) -> Results:
    if len(blocks) == 1:
        return blocks[0]
    return {
        name: list(chain.from_iterable(block[name] for block in blocks))
        if isinstance(column, list)
        else np.concatenate([block[name] for block in blocks])
        for name, column in blocks[0].items()
    }
