"""The one place where the whole service is wired together."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, closing, nullcontext
from functools import partial
from typing import Any

from fastapi import FastAPI
from fastapi.concurrency import run_in_threadpool
from sqlalchemy.exc import OperationalError

from service_core.jobs.queue import JobQueue, migrate
from service_core.logs import log_crash
from service_core.storage.feedback import forget
from service_core.storage.shelf import Shelf
from service_core.storage.store import Store

from .feedback_metrics import FeedbackMetrics
from .job_metrics import JobMetrics
from .metrics import Metrics
from .predicting import Predicting
from .problems import storage_failed
from .routes import (
    bootstraps,
    browsing,
    calibrations,
    cross_validations,
    datasets,
    feedback,
    jobs,
    models,
    predictors,
    reports,
    scorings,
)
from .serving import Api
from .settings import Settings
from .state import Service

_REFRESH_SECONDS = 0.5
_FORGETTING_SECONDS = 60


def create_app(settings: Settings, companion: AbstractAsyncContextManager[None] | None = None) -> FastAPI:
    """`companion`, such as a worker, is open for as long as the API is."""
    metrics = Metrics()

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[dict[str, Any]]:
        with closing(Store(settings.data_dir)) as store:
            migrate(store)
            metrics.registry.register(JobMetrics(store))
            metrics.registry.register(FeedbackMetrics(store))
            forgetting = _every(_FORGETTING_SECONDS, partial(forget, store, settings.feedback_days))
            shelf = Shelf(store, settings.cache_mb * 2**20, settings.upstreams())
            predicting = Predicting(settings, shelf, metrics, store.blobs.scratch_folder())
            with closing(JobQueue(store)) as queue:
                async with companion or nullcontext(), _every(_REFRESH_SECONDS, shelf.refresh), forgetting:
                    yield {"service": Service(settings, store, queue, shelf), "predicting": predicting}

    app = Api(settings, metrics, lifespan)
    app.add_exception_handler(OperationalError, storage_failed)
    resources = (datasets, models, calibrations, cross_validations, bootstraps, scorings, jobs, predictors)
    app.include_resources(*(each.router for each in resources), feedback.router, reports.router)
    app.include_router(browsing.console)
    return app


@asynccontextmanager
async def _every(seconds: float, chore: Callable[[], None]) -> AsyncIterator[None]:
    async def repeat() -> None:
        while True:
            try:
                await run_in_threadpool(chore)
            except Exception as error:
                # Loaded predictors go on answering.
                log_crash(error)
            await asyncio.sleep(seconds)

    task = asyncio.create_task(repeat())
    try:
        yield
    finally:
        task.cancel()
