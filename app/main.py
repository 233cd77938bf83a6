"""The one place where the API is wired together."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, closing, nullcontext
from importlib.metadata import metadata
from typing import Any

from fastapi import FastAPI
from fastapi.concurrency import run_in_threadpool

from service_core.errors import Invalid, Unavailable
from service_core.jobs.queue import JobQueue, migrate
from service_core.logs import log_crash
from service_core.storage.shelf import Shelf
from service_core.storage.store import Store

from .gate import Gate
from .guard import Guard
from .metrics import Metrics
from .predicting import Predicting
from .problems import Forbidden, NoKey, ProblemDetails, answer_errors_as_problems, documented
from .routes import calibrations, datasets, health, jobs, predictions, predictors
from .settings import Settings
from .state import Service

_REFRESH_SECONDS = 0.5


class _Api(FastAPI):
    def openapi(self) -> dict[str, Any]:
        """FastAPI sees neither the guard nor the error handlers, so their part is added here."""
        document = super().openapi()
        document["components"]["schemas"]["ProblemDetails"] = ProblemDetails.model_json_schema(
            mode="serialization"
        )
        document["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        document["security"] = [{"key": []}, {}]
        return document


def create_app(settings: Settings, companion: AbstractAsyncContextManager[None] | None = None) -> FastAPI:
    """`companion`, such as a worker, is open for as long as the API is."""
    metrics = Metrics()

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[dict[str, Service]]:
        with closing(Store(settings.data_dir)) as store:
            migrate(store)
            shelf = Shelf(store, settings.cache_mb * 2**20)
            with closing(JobQueue(store)) as queue:
                async with companion or nullcontext(), _kept_fresh(shelf):
                    service = Service(settings, store, queue, shelf, metrics, Predicting(shelf, metrics))
                    yield {"service": service}

    package = metadata("giveortake")
    app = _Api(
        title=package["Name"],
        summary=package["Summary"],
        version=package["Version"],
        lifespan=lifespan,
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
    )
    app.add_middleware(Gate, guard=Guard(settings), metrics=metrics)
    answer_errors_as_problems(app)
    # Routes are tried in order, so predictions come first.
    for resource in (predictions, datasets, calibrations, jobs, predictors):
        app.include_router(
            resource.router, prefix="/api/v1", responses=documented(NoKey, Forbidden, Invalid, Unavailable)
        )
    app.include_router(health.router)
    return app


@asynccontextmanager
async def _kept_fresh(shelf: Shelf) -> AsyncIterator[None]:
    async def keep_fresh() -> None:
        while True:
            await asyncio.sleep(_REFRESH_SECONDS)
            try:
                await run_in_threadpool(shelf.refresh)
            except Exception as error:
                # Loaded predictors go on answering.
                log_crash(error)

    task = asyncio.create_task(keep_fresh())
    try:
        yield
    finally:
        task.cancel()
