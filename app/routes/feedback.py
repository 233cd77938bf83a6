"""/predictors/{name}/feedback, /coverage and /recalibrate"""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Request
from fastapi.concurrency import run_in_threadpool

from service_core.errors import Conflict, Invalid, NotFound, TooLarge, UpstreamFailed, UpstreamSlow
from service_core.parts import pack
from service_core.predictors.answers import Share
from service_core.predictors.description import Description
from service_core.predictors.feedback_terms import FileOptions, Recalibrated, RecalibrationRequest, Receipt
from service_core.predictors.live_coverage import LiveCoverage
from service_core.predictors.recalibrating import recalibrated, rows_wanted
from service_core.storage import feedback, versions, watches

from ..bodies import FILE_UPLOADS, decode, json_or_file, read_body, uploaded_table
from ..feedback_rows import FeedbackRequest, FileFeedback, JsonFeedback
from ..feeding import feed
from ..json_rows import parsing_cost
from ..predicting import ThePredicting
from ..problems import Malformed, documented
from ..state import Service, TheService
from .descriptions import Pin

router = APIRouter(prefix="/predictors", tags=["feedback"])


class CoverageQuestion(Pin):
    confidence: Share | None = None
    """By default, the calibration's."""


_FEEDBACK_BODY: dict[str, Any] = {
    "required": True,
    "description": "Rows as JSON, or a table as the body or the multipart field `file`.",
    "content": {"application/json": {"schema": FeedbackRequest.model_json_schema()}, **FILE_UPLOADS},
}
_RECALIBRATION_BODY = {"content": {"application/json": {"schema": RecalibrationRequest.model_json_schema()}}}


@router.post(
    "/{name}/feedback",
    responses=documented(Malformed, NotFound, Conflict, TooLarge, UpstreamFailed, UpstreamSlow),
    openapi_extra={"requestBody": _FEEDBACK_BODY},
)
async def send_feedback(
    name: str,
    options: Annotated[FileOptions, Query()],
    request: Request,
    service: TheService,
    predicting: ThePredicting,
) -> Receipt:
    """Rows with their true values. The batch is stored whole before the answer, or not at all."""
    if not isinstance(body := await json_or_file(request, service.settings), bytes):
        async with uploaded_table(request, body) as file:
            return await feed(service, predicting, name, FileFeedback(options, file))
    query = {field: getattr(options, field) for field in request.query_params}
    if unused := sorted(query.keys() - {"version", "state"}):
        raise Invalid("invalid_request", f"{unused[0]} is for a file; with JSON, send `ids` and `state`")
    batch = await predicting.run(lambda: JsonFeedback.parse(body, query), parsing_cost(body))
    return await feed(service, predicting, name, batch)


@router.get("/{name}/coverage", responses=documented(NotFound, Conflict))
def get_coverage(name: str, asked: Annotated[CoverageQuestion, Query()], service: TheService) -> LiveCoverage:
    """How a version has done on its feedback, and whether its guarantee still stands."""
    served = service.shelf.fetch(name, asked.version)
    return LiveCoverage.of(served, watches.get(service.store, served)[1], asked.confidence)


@router.post(
    "/{name}/recalibrate",
    status_code=201,
    responses=documented(Malformed, NotFound, Conflict, TooLarge),
    openapi_extra={"requestBody": _RECALIBRATION_BODY},
)
async def recalibrate(name: str, request: Request, service: TheService) -> Recalibrated:
    """Calibrate the same models on recent feedback, as a new version that becomes the current one."""
    if misplaced := sorted(request.query_params.keys() & RecalibrationRequest.model_fields.keys()):
        raise Invalid("invalid_request", f"{misplaced[0]} goes in the body, not the query string")
    asked = RecalibrationRequest.from_fields(decode(await read_body(request, 1) or b"{}"))
    return await run_in_threadpool(_recalibrate, name, asked, service)


def _recalibrate(name: str, asked: RecalibrationRequest, service: Service) -> Recalibrated:
    store, shelf = service.store, service.shelf
    served = shelf.fetch(name, asked.version)
    standing, watch = watches.get(store, served)
    wanted = rows_wanted(served, watch, asked)
    predictor = recalibrated(served, feedback.latest(store, served, wanted, standing.revision), wanted, asked)
    number = versions.add(store, name, pack(predictor))
    shelf.refresh()
    description = Description.of(shelf.fetch(name, number), shelf.numbers(name))
    return Recalibrated(**vars(description), predictor=name, warnings=predictor.shortfalls())
