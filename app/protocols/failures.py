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


ERROR_SHAPES: dict[str, Callable[[int, str], Told]] = {
    "v2": _kserve,
    **dict.fromkeys(("invocations", "ping", "version"), _mlflow),
}
"""By the first step of the path."""


def documented_as(shape: type[Told]) -> dict[int | str, dict[str, Any]]:
    return {"default": {"model": shape, "description": "Any error. A wrong request gets 400."}}
