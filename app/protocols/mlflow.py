"""/invocations and the other routes of MLflow's scoring server, for the predictor that the operator names."""

import math
from functools import partial
from importlib.metadata import version as package_version
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse

from service_core.errors import NotFound, Problem

from ..bodies import DirectRoute
from ..json_rows import json_answer
from ..predicting import ThePredicting, predicting_of
from .failures import MlflowError, documented_as
from .mlflow_in import parse_csv, parse_json, parse_parquet
from .requests import parse_body

router = APIRouter(tags=["MLflow"], responses=documented_as(MlflowError))

# FastAPI would describe these routes' errors as text too.
_ERROR = {"application/json": {"schema": {"$ref": "#/components/schemas/MlflowError"}}}
_AS_TEXT: dict[str, Any] = {
    "response_class": PlainTextResponse,
    "responses": {"default": {"description": "Any error.", "content": _ERROR}},
}
_CSV, _PARQUET = "text/csv", "application/vnd.apache.parquet"
_EXAMPLE = {"dataframe_records": [{"carat": 0.7, "cut": "Ideal"}], "params": {"confidence": 0.9}}
_BODY = {
    "required": True,
    "content": {
        "application/json": {"schema": {"type": "object"}, "example": _EXAMPLE},
        **{kind: {"schema": {"type": "string", "format": "binary"}} for kind in (_CSV, _PARQUET)},
    },
}


async def invocations(request: Request) -> Response:
    """The native answer, with its `results` as `predictions`. `params` take the native request's options."""
    predicting, query = await predicting_of(request), request.query_params
    if not (name := predicting.settings.predictor):
        raise NotFound(
            "unknown_predictor",
            "no predictor is named for this route; start the service with --predictor NAME",
        )
    media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if media_type == _PARQUET:
        file = await parse_body(request, predicting, bytes)
        asked = await predicting.run(lambda: parse_parquet(file, query, predicting.scratch), math.inf)
    else:
        parse = parse_csv if media_type == _CSV else parse_json
        asked = await parse_body(request, predicting, lambda body: parse(body, query))
    write = partial(json_answer, "predictions", asked.question)
    return await predicting.answer(name, asked.question, asked.count, asked.read, write)


router.add_api_route(
    "/invocations",
    invocations,
    methods=["POST"],
    route_class_override=DirectRoute,
    openapi_extra={"requestBody": _BODY},
)


@router.get("/ping", **_AS_TEXT, openapi_extra={"security": []})
@router.get("/health", name="health", **_AS_TEXT, openapi_extra={"security": []})
async def ping(predicting: ThePredicting) -> str:
    """The predictor of /invocations, if one is named, can answer."""
    if name := predicting.settings.predictor:
        try:
            (await predicting.find(name, None)).predictor.upstream()
        except Problem as problem:
            # This route needs no key, and the detail may name other predictors.
            raise type(problem)(problem.code, "the predictor cannot answer; /invocations says why") from None
    return "\n"


@router.get("/version", **_AS_TEXT)
async def version() -> str:
    """This service's version, where MLflow gives its own."""
    return package_version("giveortake")
