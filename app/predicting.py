"""The one path from a request's rows to its answer. Small work stays on the event loop; large leaves it."""

import math
from collections import defaultdict
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Annotated, Protocol

from anyio import CapacityLimiter, move_on_after, to_thread
from fastapi import Depends, Request
from fastapi.concurrency import run_in_threadpool

from service_core.models.upstream.servers import CONNECTIONS
from service_core.predictors.answers import Answer, Question
from service_core.predictors.served import Served
from service_core.tables.schema import Rows

from .metrics import Metrics
from .settings import Settings

_INLINE_MICROSECONDS = 1000
# More threads would only queue for the GIL, ahead of the event loop.
_THREADS = 2
_MICROSECONDS_PER_CELL = 0.5


class Predictors(Protocol):
    """The service's `Shelf`, or a sidecar's `LoneBundle`. Only `peek` is sure never to wait."""

    def peek(self, name: str, number: int | None) -> Served | None: ...

    def fetch(self, name: str, number: int | None) -> Served: ...

    def numbers(self, name: str) -> list[int]: ...

    def ping(self) -> None: ...


class Predicting:
    """All that a sidecar has. Routes that need no more work in one."""

    def __init__(self, settings: Settings, shelf: Predictors, metrics: Metrics, scratch: Path | None) -> None:
        """`scratch` is the folder for files in transit; by default, the system's."""
        self.settings = settings
        self.shelf = shelf
        self.metrics = metrics
        self.scratch = scratch
        self._rows_counter = cache(metrics.rows.labels)
        self._threads = CapacityLimiter(_THREADS)
        self._upstream_threads = defaultdict[str, CapacityLimiter](lambda: CapacityLimiter(CONNECTIONS))

    async def find(self, name: str, version: int | None) -> Served:
        return self.shelf.peek(name, version) or await run_in_threadpool(self.shelf.fetch, name, version)

    async def answer[Result](
        self,
        name: str,
        question: Question,
        count: int,
        read: Callable[[Served], Rows],
        write: Callable[[Served, Answer], Result],
    ) -> Result:
        """`read` gives the request's `count` rows, and `write` puts the answer in the request's format."""
        served = await self.find(name, question.version)
        if served.predictor.upstream():
            # Only the waiting goes to the upstream's many threads.
            cost = count * len(served.predictor.features) * _MICROSECONDS_PER_CELL
            rows = await self.run(lambda: read(served), cost)
            answer = await self.run_model(served, lambda: self.answer_now(served, rows, question))
            return await self.run(lambda: write(served, answer), cost)

        def work() -> Result:
            return write(served, self.answer_now(served, read(served), question))

        return await self.run(work, max(count, 1) * served.predictor.row_cost)

    def answer_now(self, served: Served, rows: Rows, question: Question) -> Answer:
        answer = served.answer(rows, question)
        self._rows_counter(served.name).inc(len(rows))
        for warning in answer.warnings:
            self.metrics.warnings.labels(served.name, warning.code).inc()
        return answer

    async def run[Result](self, work: Callable[[], Result], microseconds: float) -> Result:
        if microseconds < _INLINE_MICROSECONDS:
            return work()
        return await to_thread.run_sync(work, limiter=self._threads)

    async def run_model[Result](self, served: Served, work: Callable[[], Result]) -> Result:
        """Long work that calls the model. Each upstream has its own threads, so it starves no other."""
        if not (upstream := served.predictor.upstream()):
            return await self.run(work, math.inf)
        # This bounds the wait for a thread. Work that has one is not interrupted, and has its own time-outs.
        with move_on_after(upstream.seconds):
            return await to_thread.run_sync(work, limiter=self._upstream_threads[upstream.name])
        raise upstream.too_slow()


async def predicting_of(request: Request) -> Predicting:
    predicting: Predicting = request.scope["state"]["predicting"]
    return predicting


ThePredicting = Annotated[Predicting, Depends(predicting_of)]
