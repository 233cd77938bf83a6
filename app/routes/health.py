"""/health and /metrics"""

from typing import Literal, get_args

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from service_core.errors import Unavailable
from service_core.shapes import Told
from service_core.storage import jobs, workers

from ..problems import Forbidden, NoKey, documented
from ..state import TheService

router = APIRouter(tags=["operations"])


class Health(Told):
    status: Literal["ok"] = "ok"


@router.get("/health/live", openapi_extra={"security": []})
async def live() -> Health:
    """The process answers."""
    return Health()


@router.get("/health/ready", openapi_extra={"security": []}, responses=documented(Unavailable))
def ready(service: TheService) -> Health:
    """The database answers too. Jobs are accepted, and wait, even while no worker runs."""
    workers.count_alive(service.store)
    return Health()


@router.get("/metrics", response_class=PlainTextResponse, responses=documented(NoKey, Forbidden))
def metrics(service: TheService) -> Response:
    """Prometheus metrics."""
    counts = jobs.count_by_status(service.store)
    for status in get_args(jobs.Status):
        service.metrics.jobs.labels(status).set(counts.get(status, 0))
    service.metrics.workers.set(workers.count_alive(service.store))
    return Response(generate_latest(service.metrics.registry), media_type=CONTENT_TYPE_LATEST)
