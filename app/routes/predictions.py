"""/predictors/{name}/predict"""

from typing import Any

from fastapi import APIRouter, Request, Response
from pydantic import ConfigDict

from service_core.errors import Conflict, NotFound, TooLarge
from service_core.predictors.answers import Answer, Guarantee, Question
from service_core.predictors.predictor import Served
from service_core.shapes import Notice, Told
from service_core.tables.schema import Label

from ..bodies import DirectRoute, read_body
from ..json_rows import JsonRequest, encode, results_as_json
from ..predicting import predicting_of
from ..problems import Malformed, documented

router = APIRouter(prefix="/predictors", tags=["predictors"], route_class=DirectRoute)


class PredictionRequest(Question):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"rows": [{"carat": 0.7, "cut": "Ideal"}], "confidence": 0.9}]}
    )

    rows: list[dict[str, Label | None] | list[Label | None]]
    """Objects by column name, or arrays in the order of the predictor's features. Null is a missing value."""


class IntervalResult(Told):
    prediction: float
    lower: float | None
    """Null when unbounded."""
    upper: float | None


class SetResult(Told):
    prediction: Label
    set: list[Label]
    """The likeliest label first."""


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
    guarantee: Guarantee
    results: list[IntervalResult] | list[SetResult]
    warnings: list[Notice]


_INPUTS: dict[str, Any] = {
    "parameters": [{"name": "name", "in": "path", "required": True, "schema": {"type": "string"}}],
    "requestBody": {
        "required": True,
        "content": {"application/json": {"schema": PredictionRequest.model_json_schema()}},
    },
}


@router.post(
    "/{name}/predict",
    response_model=Prediction,
    responses=documented(Malformed, NotFound, Conflict, TooLarge),
    openapi_extra=_INPUTS,
)
async def predict(request: Request) -> Response:
    """An interval or a set for each row, at any confidence."""
    predicting = await predicting_of(request)
    body = await read_body(request, predicting.settings.max_body_mb)
    asked = await predicting.run(lambda: JsonRequest.parse(body), JsonRequest.cost(body))

    def write(served: Served, answer: Answer) -> Response:
        prediction = {
            "predictor": served.name,
            "version": served.version,
            "confidence": asked.question.confidence,
            "guarantee": answer.guarantee,
            "results": results_as_json(answer.results),
            "warnings": answer.warnings,
        }
        return Response(encode(prediction), media_type="application/json")

    name = request.path_params["name"]
    return await predicting.answer(name, asked.question, len(asked.rows), asked.read, write)
