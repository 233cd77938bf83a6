"""What every request passes through: an id, the guard, a log line and a metric."""

import random
import re
import time
from functools import cache

import structlog
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from service_core.errors import Problem
from service_core.logs import log_crash

from .guard import Guard
from .metrics import Metrics
from .problems import problem_response

_PLAIN_ID = re.compile(rb"[\w.:-]{1,128}")
_CLIENT_LEFT = 499


class Gate:
    def __init__(self, app: ASGIApp, guard: Guard, metrics: Metrics) -> None:
        self._app = app
        self._guard = guard
        self._timer = cache(metrics.requests.labels)
        self._log = structlog.get_logger().bind()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        began = time.perf_counter()
        headers = dict(scope["headers"])
        request_id = headers.get(b"x-request-id", b"")
        if not _PLAIN_ID.fullmatch(request_id):
            request_id = b"%016x" % random.getrandbits(64)
        status = 0

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], (b"x-request-id", request_id)]
            await send(message)

        path = scope["path"]
        refusal = self._guard.refusal(scope["method"], path, headers)
        try:
            await (problem_response(path, refusal) if refusal else self._app)(scope, receive, send_with_id)
        except ClientDisconnect:
            status = _CLIENT_LEFT
        except Exception as error:
            log_crash(error, request_id=request_id.decode())
            if not status:
                detail = f"this is our fault; the log has it under the request id {request_id.decode()}"
                crash = Problem("internal_error", detail)
                await problem_response(path, crash, 500)(scope, receive, send_with_id)
        seconds = time.perf_counter() - began
        self._timer(getattr(scope.get("route"), "name", "none"), status).observe(seconds)
        self._log.info(
            "request",
            request_id=request_id.decode(),
            method=scope["method"],
            path=path,
            status=status,
            ms=round(seconds * 1000, 2),
        )
        return None
