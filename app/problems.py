"""Errors as `application/problem+json` (RFC 9457)."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import ConfigDict
from starlette.exceptions import HTTPException
from starlette.routing import Match

from service_core import errors
from service_core.errors import Problem, quoted
from service_core.logs import log_crash
from service_core.shapes import Told, invalid_request

from .protocols.failures import error_shape

MEDIA_TYPE = "application/problem+json"


class Malformed(Problem):
    """The body cannot be read at all."""


class NoKey(Problem):
    """The key is absent or wrong."""


class Forbidden(Problem):
    """The key's scope does not reach this route, or the request comes from another site's page."""


_STATUSES: dict[type[Problem], int] = {
    Malformed: 400,
    NoKey: 401,
    Forbidden: 403,
    errors.NotFound: 404,
    errors.Conflict: 409,
    errors.TooLarge: 413,
    errors.Invalid: 422,
    errors.Busy: 429,
    errors.UpstreamFailed: 502,
    errors.Unavailable: 503,
    errors.UpstreamSlow: 504,
}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "5"}, 503: {"Retry-After": "2"}}


class ProblemDetails(Told):
    """Programs match on `code`, which is stable. People read `detail`."""

    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {
                    "type": "about:blank",
                    "title": "Unprocessable Content",
                    "status": 422,
                    "code": "unknown_column",
                    "detail": 'column "prize" is not in this dataset; did you mean "price"?',
                }
            ]
        }
    )

    type: str = "about:blank"
    title: str
    status: int
    code: str
    detail: str


def documented(*kinds: type[Problem]) -> dict[int | str, dict[str, Any]]:
    """OpenAPI's `responses` for routes that raise these."""
    content = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/ProblemDetails"}}}
    return {_STATUSES[kind]: {"description": kind.__doc__, "content": content} for kind in kinds}


def problem_response(
    path: str, problem: Problem, status: int | None = None, headers: Mapping[str, str] | None = None
) -> Response:
    """On another server's `path`, the error has that protocol's shape."""
    status = status or next(code for kind, code in _STATUSES.items() if isinstance(problem, kind))
    detail = problem.detail.encode(errors="replace").decode()
    headers = headers or _HEADERS.get(status)
    if shape := error_shape(path):
        foreign = shape(status, f"{problem.code}: {detail}").model_dump_json()
        return Response(foreign, 400 if status == 422 else status, headers, "application/json")
    body = ProblemDetails(title=HTTPStatus(status).phrase, status=status, code=problem.code, detail=detail)
    return Response(body.model_dump_json(), status, headers, MEDIA_TYPE)


def answer_errors_as_problems(app: FastAPI) -> None:
    @app.exception_handler(Problem)
    async def ours(request: Request, problem: Problem) -> Response:
        return problem_response(request.scope["path"], problem)

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> Response:
        # The first step of each place says only "body" or "query".
        problem = invalid_request([{**each, "loc": each["loc"][1:]} for each in error.errors()])
        return problem_response(request.scope["path"], problem)

    @app.exception_handler(HTTPException)
    async def routing(request: Request, error: HTTPException) -> Response:
        code = HTTPStatus(error.status_code).name.lower()
        detail = f"{request.method} {quoted(request.url.path)}: {error.detail.lower()}; see /docs"
        headers = {"Allow": _allowed_methods(request)} if error.status_code == 405 else error.headers
        return problem_response(request.scope["path"], Problem(code, detail), error.status_code, headers)

    app.add_exception_handler(OSError, storage_failed)


def _allowed_methods(request: Request) -> str:
    """The router names only those of the first route that has the path."""
    asked = {"type": "http", "path": request.scope["path"], "headers": []}
    allowed = ", ".join(
        method
        for method in ("GET", "POST", "PUT", "DELETE")
        if any(route.matches(asked | {"method": method})[0] is Match.FULL for route in request.app.routes)
    )
    return allowed.replace("GET", "GET, HEAD")


async def storage_failed(request: Request, error: Exception) -> Response:
    log_crash(error)
    detail = "the database or the disk is down or full; try again shortly"
    return problem_response(request.scope["path"], errors.Unavailable("storage_unavailable", detail))
