"""The part of the API that only predicts. The sidecar is no more than this, and imports no database."""

from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import replace
from importlib.metadata import metadata
from pathlib import Path
from typing import Any

from fastapi import APIRouter, FastAPI
from fastapi.middleware.asyncexitstack import AsyncExitStackMiddleware
from starlette.middleware.exceptions import ExceptionMiddleware
from starlette.types import ASGIApp

from service_core.errors import Invalid, Unavailable
from service_core.predictors.bundles import LoneBundle

from .gate import Gate
from .guard import Guard
from .metrics import Metrics
from .predicting import Predicting
from .problems import Forbidden, NoKey, ProblemDetails, answer_errors_as_problems, documented
from .protocols import kserve, mlflow
from .routes import browsing, descriptions, health, predictions
from .settings import Settings
from .shortcut import Shortcut

_PREFIX = "/api/v1"
_MEMORY_FOLDER = Path("/dev/shm")


class Api(FastAPI):
    def __init__(
        self,
        settings: Settings,
        metrics: Metrics,
        lifespan: Callable[[FastAPI], AbstractAsyncContextManager[dict[str, Any]]],
    ) -> None:
        """`lifespan` gives the state, which holds at least `predicting`."""
        package = metadata("giveortake")
        super().__init__(
            title=package["Name"],
            summary=package["Summary"],
            version=package["Version"],
            lifespan=lifespan,
            docs_url=None,
            redoc_url=None,
            generate_unique_id_function=lambda route: route.name,
            # Its logs would export errors' messages, which may quote a row.
            telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        )
        self.state.guard, self._metrics = Guard(settings), metrics
        answer_errors_as_problems(self)
        self.include_resources(predictions.router, descriptions.router)
        for router in (kserve.router, mlflow.router, health.router, browsing.docs):
            self.include_router(router)

    def build_middleware_stack(self) -> ASGIApp:
        """In place of FastAPI's, whose outer layers do only what the gate does."""
        handlers = self.exception_handlers
        routed = ExceptionMiddleware(AsyncExitStackMiddleware(self.router), handlers)
        hurried = {_PREFIX: predictions.router, "/v2": kserve.inferring, "": mlflow.router}
        return Gate(Shortcut(routed, hurried, handlers), self.state.guard, self._metrics)

    def include_resources(self, *routers: APIRouter) -> None:
        for router in routers:
            self.include_router(
                router, prefix=_PREFIX, responses=documented(NoKey, Forbidden, Invalid, Unavailable)
            )

    def openapi(self) -> dict[str, Any]:
        """FastAPI sees neither the guard nor the error handlers, so their part is added here."""
        document = super().openapi()
        document["components"]["schemas"]["ProblemDetails"] = ProblemDetails.model_json_schema(
            mode="serialization"
        )
        document["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        document["security"] = [{"key": []}, {}]
        return document


def create_sidecar(settings: Settings, bundle: Path) -> Api:
    shelf, metrics = LoneBundle(bundle.read_bytes(), settings.predictor, settings.upstreams()), Metrics()
    settings = replace(settings, predictor=shelf.served.name)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[dict[str, Any]]:
        # A container with a read-only disk can still write here.
        scratch = _MEMORY_FOLDER if _MEMORY_FOLDER.is_dir() else None
        yield {"predicting": Predicting(settings, shelf, metrics, scratch)}

    return Api(settings, metrics, lifespan)
