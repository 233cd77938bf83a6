"""The one place where the whole service is wired together."""

from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, closing, nullcontext
from typing import Any

from fastapi import FastAPI

from service_core.jobs.queue import JobQueue, migrate
from service_core.storage.chores import repeating
from service_core.storage.database import OUTAGES
from service_core.storage.shelf import Shelf
from service_core.storage.store import Store

from .chores import api_chores
from .metrics import Metrics
from .predicting import Predicting
from .problems import storage_failed
from .routes import analyses, browsing, datasets, feedback, jobs, models, predictors, reports
from .serving import Api
from .settings import Settings
from .state import Service
from .stored_metrics import StoredMetrics


def create_app(settings: Settings, companion: AbstractAsyncContextManager[None] | None = None) -> FastAPI:
    """`companion`, such as a worker, is open for as long as the API is."""
    metrics = Metrics()

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[dict[str, Any]]:
        with closing(Store(settings.data_dir, settings.database_url, settings.storage_url)) as store:
            migrate(store)
            metrics.registry.register(StoredMetrics(store))
            shelf = Shelf(store, settings.cache_mb * 2**20, settings.upstreams())
            predicting = Predicting(settings, shelf, metrics, store.scratch)
            with closing(JobQueue(store)) as queue, repeating(*api_chores(settings, store, shelf)):
                async with companion or nullcontext():
                    yield {"service": Service(settings, store, queue, shelf), "predicting": predicting}

    app = Api(settings, metrics, lifespan)
    for outage in OUTAGES:
        app.add_exception_handler(outage, storage_failed)
    resources = (datasets, models, analyses, jobs, predictors, feedback, reports)
    app.include_resources(*(each.router for each in resources))
    app.include_router(browsing.console)
    return app
