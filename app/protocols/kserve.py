"""/v2: KServe's Open Inference Protocol over HTTP, with Triton's binary tensors."""

from functools import partial
from importlib.metadata import version as package_version
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import JsonValue

from service_core.models.upstream.forms import natural_datatype
from service_core.predictors.served import Served
from service_core.shapes import Told

from ..bodies import DirectRoute
from ..predicting import ThePredicting, predicting_of
from .failures import KServeError, documented_as
from .requests import parse_body, question_of
from .tensors_in import HEADER_LENGTH, Inference
from .tensors_out import Output, respond

inferring = APIRouter(route_class=DirectRoute)
describing = APIRouter()


class TensorMetadata(Told):
    name: str
    datatype: str
    shape: list[int]


class ModelMetadata(Told):
    name: str
    versions: list[str]
    platform: str = "giveortake"
    inputs: list[TensorMetadata]
    outputs: list[TensorMetadata]


class OutputTensor(TensorMetadata):
    data: list[JsonValue]


class InferenceResponse(Told):
    model_name: str
    model_version: str
    parameters: dict[str, JsonValue]
    """The confidence, the fields of the guarantee, the warnings as JSON text, and any `state`."""
    outputs: list[OutputTensor]


async def infer(request: Request) -> Response:
    """One [rows, features] tensor, or one for each column. `parameters` take the native request's options."""
    predicting, path = await predicting_of(request), request.path_params
    length, version = request.headers.get(HEADER_LENGTH), path.get("version")
    asked = await parse_body(request, predicting, lambda body: Inference.parse(body, length, version))
    return await predicting.answer(
        path["name"], asked.question, asked.count, asked.read, partial(respond, asked)
    )


async def model_metadata(request: Request, predicting: ThePredicting) -> ModelMetadata:
    served = await _served(request)
    outputs = {name: Output.of(column) for name, column in served.predictor.example().items()}
    return ModelMetadata(
        name=served.name,
        versions=[str(number) for number in await run_in_threadpool(predicting.shelf.numbers, served.name)],
        inputs=[
            TensorMetadata(name=feature.name, datatype=natural_datatype(feature), shape=[-1])
            for feature in served.predictor.features
        ],
        outputs=[
            TensorMetadata(name=name, datatype=output.datatype, shape=[-1, *output.shape[1:]])
            for name, output in outputs.items()
        ],
    )


async def model_ready(request: Request) -> dict[str, str | bool]:
    """The predictor is loaded, and no change of its upstream's model has been noticed."""
    served = await _served(request)
    served.predictor.upstream()
    return {"name": served.name, "ready": True}


@describing.get("")
async def server_metadata() -> dict[str, str | list[str]]:
    return {
        "name": "giveortake",
        "version": package_version("giveortake"),
        "extensions": ["binary_tensor_data"],
    }


@describing.get("/health/live", openapi_extra={"security": []})
async def server_live() -> dict[str, bool]:
    return {"live": True}


@describing.get("/health/ready", openapi_extra={"security": []})
def server_ready(predicting: ThePredicting) -> dict[str, bool]:
    predicting.shelf.ping()
    return {"ready": True}


async def _served(request: Request) -> Served:
    predicting, path = await predicting_of(request), request.path_params
    return await predicting.find(path["name"], question_of({"version": path.get("version")}).version)


def _add_model_routes(path: str, suffix: str, *steps: str) -> None:
    named: dict[str, Any] = {
        "parameters": [
            {"name": step, "in": "path", "required": True, "schema": {"type": "string"}} for step in steps
        ]
    }
    example = {
        "inputs": [{"name": "rows", "shape": [1, 2], "datatype": "FP64", "data": [0.7, 61.5]}],
        "parameters": {"confidence": 0.9},
    }
    body = {"content": {"application/json": {"schema": {"type": "object"}, "example": example}}}
    inferring.post(
        f"{path}/infer",
        name=f"infer{suffix}",
        response_model=InferenceResponse,
        openapi_extra=named | {"requestBody": {"required": True, **body}},
    )(infer)
    describing.get(path, name=f"model_metadata{suffix}", openapi_extra=named)(model_metadata)
    describing.get(f"{path}/ready", name=f"model_ready{suffix}", openapi_extra=named)(model_ready)


_add_model_routes("/models/{name}", "", "name")
_add_model_routes("/models/{name}/versions/{version}", "_of_version", "name", "version")

router = APIRouter(tags=["KServe V2"], responses=documented_as(KServeError))
router.include_router(inferring, prefix="/v2")
router.include_router(describing, prefix="/v2")
