"""Errors as the clients of each protocol read them."""

from collections.abc import Callable
from typing import Any

from service_core.shapes import Told

_MLFLOW_CODES = {
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "RESOURCE_DOES_NOT_EXIST",
    409: "RESOURCE_CONFLICT",
    502: "TEMPORARILY_UNAVAILABLE",
    503: "TEMPORARILY_UNAVAILABLE",
    504: "DEADLINE_EXCEEDED",
    500: "INTERNAL_ERROR",
}


class KServeError(Told):
    error: str
    """The stable code, a colon, and the detail."""


class MlflowError(Told):
    error_code: str
    message: str
    """The stable code, a colon, and the detail."""


def _kserve(_: int, message: str) -> Told:
    return KServeError(error=message)


def _mlflow(status: int, message: str) -> Told:
    return MlflowError(error_code=_MLFLOW_CODES.get(status, "BAD_REQUEST"), message=message)


_SHAPES: dict[str, Callable[[int, str], Told]] = {
    "v2": _kserve,
    **dict.fromkeys(("invocations", "ping", "version"), _mlflow),
}


def error_shape(path: str) -> Callable[[int, str], Told] | None:
    """By the first step of the path; but /health is MLflow's, and what lies under it is ours."""
    return _mlflow if path == "/health" else _SHAPES.get(path.lstrip("/").partition("/")[0])


def documented_as(shape: type[Told]) -> dict[int | str, dict[str, Any]]:
    return {"default": {"model": shape, "description": "Any error. A wrong request gets 400."}}
