"""/predictors/{name}/predict"""

from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, ConfigDict

from service_core.errors import Conflict, NotFound, TooLarge, UpstreamFailed, UpstreamSlow
from service_core.predictors.answers import AssuredGuarantee, Guarantee, Question, State
from service_core.shapes import Notice, Told
from service_core.tables.options import FileFormat
from service_core.tables.schema import Label

from ..bodies import FILE_UPLOADS, DirectRoute, json_or_file, uploaded_table
from ..downloads import FILE_CONTENT, accepted
from ..json_rows import JsonRequest, json_answer, parsing_cost
from ..predicting import predicting_of
from ..problems import Malformed, documented
from ..queries import PARAMETERS, BatchQuestion

router = APIRouter(prefix="/predictors", tags=["predictors"], route_class=DirectRoute)


class PredictionRequest(Question):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"rows": [{"carat": 0.7, "cut": "Ideal"}], "confidence": 0.9}]}
    )

    rows: list[dict[str, Label | None] | list[Label | None]]
    """Objects by column name, or arrays in the order of the predictor's features. Null is a missing value."""


class IntervalResult(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    prediction: float
    lower: float | None
    """Null when unbounded, or when only the other side was asked for."""
    upper: float | None
    quantiles: dict[str, float | None] | None = None
    """Only if asked for; by level."""
    exceeds: dict[str, float | None] | None = None
    """Only if asked for; by value."""


class SetResult(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    prediction: Label
    set: list[Label]
    """The likeliest label first."""
    p_values: dict[str, float] | None = None
    """Only if asked for; by label."""


class Prediction(Told):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {
                    "predictor": "prices",
                    "version": 1,
                    "confidence": 0.9,
                    "guarantee": {"coverage": 0.9, "scope": "marginal", "assumes": "exchangeability"},
                    "results": [{"prediction": 2710.0, "lower": 2390.0, "upper": 3030.0}],
                    "warnings": [],
                }
            ]
        }
    )

    predictor: str
    version: int
    confidence: float
    guarantee: AssuredGuarantee | Guarantee
    results: list[IntervalResult] | list[SetResult]
    warnings: list[Notice]
    state: State = None
    """Only from an adaptive predictor. Send it back with the feedback on these rows."""


_INPUTS: dict[str, Any] = {
    "parameters": [
        {"name": "name", "in": "path", "required": True, "schema": {"type": "string"}},
        *PARAMETERS,
    ],
    "requestBody": {
        "required": True,
        "description": "Rows as JSON, or a table as the body or the multipart field `file`.",
        "content": {"application/json": {"schema": PredictionRequest.model_json_schema()}, **FILE_UPLOADS},
    },
}


@router.post(
    "/{name}/predict",
    response_model=Prediction,
    responses={
        200: {"content": FILE_CONTENT},
        **documented(Malformed, NotFound, Conflict, TooLarge, UpstreamFailed, UpstreamSlow),
    },
    openapi_extra=_INPUTS,
)
async def predict(request: Request) -> Response:
    """An interval or a set for each row, at any confidence. `Accept` chooses the answer's format."""
    predicting = await predicting_of(request)
    form = accepted(request.headers.get("accept", ""))
    if not isinstance(body := await json_or_file(request, predicting.settings), bytes):
        question = BatchQuestion.parse(request.query_params)
        async with uploaded_table(request, body) as file:
            return await _answer_batch(request, question, file, form)
    asked = await predicting.run(partial(JsonRequest.parse, body), parsing_cost(body))
    if form not in (None, "json") or request.scope["query_string"]:
        question = BatchQuestion.parse(request.query_params, asked.question)
        if form not in (None, "json") or question.keep:
            return await _answer_batch(request, question, asked, form)
        asked = JsonRequest(question, asked.rows)
    name, write = request.path_params["name"], partial(json_answer, "results", asked.question)
    return await predicting.answer(name, asked.question, len(asked.rows), asked.read, write)


async def _answer_batch(
    request: Request, question: BatchQuestion, table: Path | JsonRequest, form: FileFormat | None
) -> Response:
    # Loading Polars takes a while, so it is not left to the event loop.
    await run_in_threadpool(import_module, "..batches", __package__)
    from ..batches import answer_batch

    return await answer_batch(request, question, table, form)
