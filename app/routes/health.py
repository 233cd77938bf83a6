"""/health and /metrics"""

from typing import Literal

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from service_core.errors import Unavailable
from service_core.shapes import Told

from ..predicting import ThePredicting
from ..problems import Forbidden, NoKey, documented

router = APIRouter(tags=["operations"])


class Health(Told):
    status: Literal["ok"] = "ok"


@router.get("/health/live", openapi_extra={"security": []})
async def live() -> Health:
    """The process answers."""
    return Health()


@router.get("/health/ready", openapi_extra={"security": []}, responses=documented(Unavailable))
def ready(predicting: ThePredicting) -> Health:
    """The database answers too. Jobs are accepted, and wait, even while no worker runs."""
    predicting.shelf.ping()
    return Health()


@router.get("/metrics", response_class=PlainTextResponse, responses=documented(NoKey, Forbidden))
def metrics(predicting: ThePredicting) -> Response:
    """Prometheus metrics."""
    return Response(generate_latest(predicting.metrics.registry), media_type=CONTENT_TYPE_LATEST)
