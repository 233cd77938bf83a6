"""A model that runs on a server, and the check rows that show whether it is still the calibrated one."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, PrivateAttr, model_validator

from ...arrays import Floats
from ...errors import Conflict, Invalid, Unavailable, quoted
from ...parts import Matrix, Part
from ...tables.schema import Label, Rows
from ..given import check_outputs
from ..soundness import require
from .forms import Cells, Form
from .replies import ask, side_by_side
from .servers import ServerProtocol, Upstream, Upstreams

RIDERS = 2
"""How many check rows go along with every call."""
_BATCH_CELLS = 100_000


@dataclass
class _Watch:
    """What this process knows of the server."""

    upstream: Upstream | None = None
    proven: bool = False
    """Whether all check rows have had their answers."""
    change: str | None = None
    turns: Iterator[int] = field(default_factory=count)


class UpstreamModel(Part):
    kind: Literal["upstream"] = "upstream"
    name: str
    """The operator's name for the server. Its address and its key are never stored."""
    protocol: ServerProtocol
    form: Form
    reads: Annotated[tuple[str, ...], Field(min_length=1)]
    """The server's outputs that, side by side, are the prediction or the probabilities."""
    complement: bool = False
    """Whether they are just the probability of the second of two classes."""
    check_rows: Annotated[tuple[tuple[Label | None, ...], ...], Field(min_length=1)]
    check_answers: Matrix
    tolerance: Annotated[float, Field(ge=0, allow_inf_nan=False)]
    """How far rounding may move an answer."""

    compiled: ClassVar[bool] = False
    why_not_compiled: ClassVar[str] = "the model runs on an upstream server"
    row_cost: ClassVar[float] = math.inf
    _watch: _Watch = PrivateAttr(default_factory=_Watch)

    @model_validator(mode="after")
    def _check(self) -> Self:
        require({*map(len, self.check_rows)} == {self.inputs} != {0}, "the check rows do not fit the inputs")
        require(len(self.check_answers) == len(self.check_rows), "each check row needs an answer")
        require(np.isfinite(self.check_answers).all(), "the check answers must be finite")
        return self

    @property
    def inputs(self) -> int:
        return len(self.form.inputs)

    @property
    def outputs(self) -> int:
        return int(self.check_answers.shape[1]) + self.complement

    def connect(self, upstreams: Upstreams) -> None:
        """Nothing is sent until the first prediction."""
        self._watch.upstream = upstreams.get(self.name)

    def server(self) -> Upstream:
        """Raises if no call to it could give a calibrated answer."""
        watch = self._watch
        if watch.upstream is None or watch.upstream.protocol != self.protocol:
            raise Unavailable(
                "unknown_upstream",
                "this predictor calls a server that the operator has not named; "
                f"start the service with --upstream {self.name}={self.protocol}:URL",
            )
        if watch.change:
            raise self._changed(watch.change)
        return watch.upstream

    def predict(self, rows: Rows) -> Floats:
        """Each batch is answered in the same call as some check rows, and so by the same model."""
        upstream, watch, checks = self.server(), self._watch, len(self.check_rows)
        size = batch_size(upstream, self.inputs) - RIDERS
        answers = np.empty((len(rows), self.check_answers.shape[1]))
        if len(rows) and not watch.proven:
            self.prove()
        for start in range(0, len(rows), size):
            first = next(watch.turns) * RIDERS
            riders = [(first + step) % checks for step in range(RIDERS)]
            batch = self.form.cells(rows.take(slice(start, start + size)))
            answers[start : start + size] = self._answers(upstream, batch, riders)
        outputs = np.hstack([1 - answers, answers]) if self.complement else answers
        require_usable(upstream, outputs)
        return outputs

    def prove(self) -> None:
        """Raise unless every check row has the answer that it had at calibration."""
        upstream, every = self.server(), list(range(len(self.check_rows)))
        size = batch_size(upstream, self.inputs)
        for start in range(0, len(every), size):
            self._answers(upstream, [], every[start : start + size])
        self._watch.proven = True

    def _answers(self, upstream: Upstream, batch: Cells, riders: list[int]) -> Floats:
        cells = [*batch, *(self.check_rows[rider] for rider in riders)]
        outputs = ask(upstream, self.form.body(cells), len(cells))
        answers, expected = (
            side_by_side(upstream, outputs, self.reads, len(cells)),
            self.check_answers[riders],
        )
        if answers.shape[1] != expected.shape[1]:
            fault = f"gave {answers.shape[1]:,} values for each row, and {expected.shape[1]:,} at calibration"
            raise upstream.failure("upstream_malformed", fault)
        moved = float(np.abs(answers[len(batch) :] - expected).max())
        if not math.isfinite(moved):
            raise upstream.failure(
                "non_finite_prediction", "gave NaN or null for a row that it once answered"
            )
        if moved > self.tolerance:
            change = (
                f"its answer to a check row moved by {moved:.3g}, and rounding explains {self.tolerance:.3g}"
            )
            self._watch.change = change
            raise self._changed(change)
        return answers[: len(batch)]

    def _changed(self, change: str) -> Conflict:
        return Conflict(
            "model_changed",
            f"the model behind the upstream {quoted(self.name)} is not the one that was calibrated: "
            f"{change}. The guarantee is void, so calibrate again",
        )


def batch_size(upstream: Upstream, features: int) -> int:
    """The most rows in one call."""
    return min(upstream.batch_rows, max(_BATCH_CELLS // features, 4 * RIDERS))


def require_usable(upstream: Upstream, outputs: Floats) -> None:
    """An answer that is no prediction is the server's fault, and not the caller's."""
    try:
        check_outputs(outputs, range(len(outputs)))
    except Invalid as problem:
        raise upstream.failure(problem.code, f"cannot be used: {problem.detail}") from None
