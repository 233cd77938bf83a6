"""/jobs/{id}/report and /predictors/{name}/report"""

from datetime import UTC, datetime
from typing import Annotated, Any

from fastapi import APIRouter, Query
from fastapi.responses import HTMLResponse
from pydantic import Field

from service_core.errors import Conflict, NotFound, quoted
from service_core.predictors.description import Description
from service_core.predictors.live_coverage import LiveCoverage
from service_core.shapes import Asked
from service_core.storage import jobs, versions, watches
from service_core.storage.resources import Job

from ..problems import documented
from ..reports import report_html
from ..state import Service, TheService
from .descriptions import Pin

router = APIRouter(
    tags=["reports"], default_response_class=HTMLResponse, responses=documented(NotFound, Conflict)
)


class Titled(Asked):
    title: Annotated[str, Field(min_length=1, max_length=300)] | None = None
    """The report's heading. By default the predictor's name, or the kind of analysis."""


class TitledPin(Titled, Pin):
    pass


@router.get("/jobs/{job_id}/report")
def download_job_report(job_id: str, asked: Annotated[Titled, Query()], service: TheService) -> HTMLResponse:
    """A calibration, cross-validation or bootstrap as one HTML file that needs no network."""
    job = jobs.get(service.store, job_id)
    if job.kind not in ("calibration", "cross_validation", "bootstrap"):
        raise Conflict(
            "no_report", f"a {job.kind} job has no report; calibrations, cross-validations and bootstraps do"
        )
    if job.result is None:
        remedy = "start it again" if job.ended_at else "wait for it to end"
        raise Conflict("no_report", f"this job's status is {job.status}, so it has no report; {remedy}")
    if job.kind == "calibration":
        return _predictor_report(service, *_published(service, job), asked.title)
    return _report(job.id, kind=job.kind, title=asked.title, result=job.result)


@router.get("/predictors/{name}/report")
def download_predictor_report(
    name: str, asked: Annotated[TitledPin, Query()], service: TheService
) -> HTMLResponse:
    """A version's promise, evidence and live coverage as one HTML file that needs no network."""
    return _predictor_report(service, name, asked.version, asked.title)


def _published(service: Service, job: Job) -> tuple[str, int]:
    result: dict[str, Any] = job.result or {}
    version = versions.get(service.store, result["predictor"], result["version"])
    # A name that is deleted and used again starts its numbers afresh. A bundle lies in its job's folder.
    if not version.blob.startswith(job.id):
        raise NotFound(
            "unknown_predictor", f"the predictor {quoted(version.name)} that this job made was deleted"
        )
    return version.name, version.version


def _predictor_report(service: Service, name: str, version: int | None, title: str | None) -> HTMLResponse:
    served = service.shelf.fetch(name, version)
    return _report(
        f"{served.name}-{served.version}",
        kind="predictor",
        title=title,
        result=Description.of(served, service.shelf.numbers(name)).as_json(),
        live=LiveCoverage.of(served, watches.get(service.store, served)[1], None).as_json(),
    )


def _report(stem: str, **content: Any) -> HTMLResponse:
    html = report_html({**content, "made_at": datetime.now(UTC).isoformat()})
    return HTMLResponse(html, headers={"Content-Disposition": f'attachment; filename="{stem}.html"'})
