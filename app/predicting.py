"""The one path from a request's rows to its answer. Small work stays on the event loop; large leaves it."""

from collections.abc import Callable
from typing import TypeVar

from anyio import CapacityLimiter, to_thread
from fastapi.concurrency import run_in_threadpool

from service_core.predictors.answers import Answer, Question
from service_core.predictors.predictor import Served
from service_core.storage.shelf import Shelf
from service_core.tables.schema import Rows

from .metrics import Metrics

Result = TypeVar("Result")

_INLINE_MICROSECONDS = 1000
# More threads would only queue for the GIL, ahead of the event loop.
_THREADS = 2


class Predicting:
    def __init__(self, shelf: Shelf, metrics: Metrics) -> None:
        self._shelf = shelf
        self._metrics = metrics
        self._threads = CapacityLimiter(_THREADS)

    async def answer(
        self,
        name: str,
        question: Question,
        count: int,
        read: Callable[[Served], Rows],
        write: Callable[[Served, Answer], Result],
    ) -> Result:
        """`read` gives the request's `count` rows, and `write` puts the answer in the request's format."""
        served = self._shelf.peek(name, question.version) or await run_in_threadpool(
            self._shelf.fetch, name, question.version
        )

        def work() -> Result:
            answer = served.predictor.answer(read(served), question)
            self._metrics.rows.labels(name).inc(count)
            for warning in answer.warnings:
                self._metrics.warnings.labels(name, warning.code).inc()
            return write(served, answer)

        return await self.run(work, max(count, 1) * served.predictor.row_cost)

    async def run(self, work: Callable[[], Result], microseconds: float) -> Result:
        if microseconds < _INLINE_MICROSECONDS:
            return work()
        return await to_thread.run_sync(work, limiter=self._threads)
