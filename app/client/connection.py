"""Requests to one service. One is sent again only if that cannot do anything twice."""

import random
import ssl
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from io import BytesIO
from pathlib import Path
from typing import Any

import httpx
from pydantic import BaseModel

from service_core.errors import quoted
from service_core.shapes import Notice

from .errors import ServiceError, Unreachable

_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)
_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 4.0
# Under uvicorn's 5 seconds, so that no request is written to a connection just as the server closes it.
_IDLE_SECONDS = 2
_FOREIGN = "unexpected_answer"


class Connection:
    def __init__(
        self, url: str, key: str, timeout: float, retry_seconds: float, on_warning: Callable[[Notice], None]
    ) -> None:
        base = _base(url)
        self.url = str(base.copy_with(userinfo=b""))
        self.on_warning = on_warning
        self._retry_seconds = retry_seconds
        self._has_answered = False
        self._http = httpx.Client(
            base_url=f"{str(base).rstrip('/')}/api/v1",
            headers={b"Authorization": f"Bearer {key}".encode()} if key else None,
            timeout=httpx.Timeout(timeout, connect=min(timeout, 10)),
            limits=httpx.Limits(keepalive_expiry=_IDLE_SECONDS),
            # Loading the certificate authorities is slow. This context has none, and so trusts no server.
            verify=base.scheme == "https" or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
            # A proxy that the environment names cannot reach this machine's own addresses.
            mounts={f"all://{host}": None for host in ("127.0.0.1", "localhost", "[::1]")},
        )

    def close(self) -> None:
        self._http.close()

    def tell(self, warnings: Iterable[Notice]) -> None:
        for notice in warnings:
            self.on_warning(notice)

    def read[Shown: BaseModel](self, shape: type[Shown], method: str, path: str, **request: Any) -> Shown:
        """The answer as a `shape`, with its warnings passed on."""
        response = self.send(method, path, **request)
        try:
            answer = shape.model_validate_json(response.content)
        except ValueError as error:
            detail = f"the answer from {self.url} is no {shape.__name__}; check the URL and its version"
            raise ServiceError(_FOREIGN, detail, response.status_code) from error
        self.tell(getattr(answer, "warnings", ()))
        return answer

    def send(
        self,
        method: str,
        path: str,
        body: bytes | Path | None = None,
        query: Mapping[str, Any] | None = None,
        headers: Mapping[str, str] | None = None,
        into: Path | None = None,
        repeatable: bool = False,
    ) -> httpx.Response:
        """A successful answer, with its body in the file `into` if given. A POST may be `repeatable`."""
        repeatable = repeatable or method != "POST"
        params = {name: value for name, value in (query or {}).items() if value is not None}
        pause, deadline, maybe_done = _FIRST_PAUSE, None, False
        while True:
            failure: ServiceError
            try:
                response = self._exchange(method, path, body, into, params=params, headers=headers)
            except httpx.TransportError as error:
                sent = not isinstance(error, _NEVER_SENT)
                # A service that never answered is more likely absent than restarting.
                again, asked = repeatable if sent else self._has_answered or maybe_done, 0.0
                failure, maybe_done = self._silence(error, sent), maybe_done or sent
            else:
                self._has_answered, status = True, response.status_code
                if response.is_success or (maybe_done and (method, status) == ("DELETE", 404)):
                    return response
                failure, asked = self._refusal(response), _retry_after(response)
                # The service's own 503 changes nothing. A gateway's error leaves that open.
                gateway = failure.code == _FOREIGN and status in (502, 503, 504)
                again = repeatable if gateway else status in (429, 503)
                maybe_done |= gateway
            deadline = deadline or time.monotonic() + self._retry_seconds
            wait = max(asked, pause * random.uniform(0.5, 1))
            if not again or time.monotonic() + wait > deadline:
                raise failure
            time.sleep(wait)
            pause = min(2 * pause, _LONGEST_PAUSE)

    def _exchange(
        self, method: str, path: str, body: bytes | Path | None, into: Path | None, **request: Any
    ) -> httpx.Response:
        with ExitStack() as stack:
            # Given bytes, httpx copies all that is left of them after each partial send.
            content = (
                stack.enter_context(body.open("rb")) if isinstance(body, Path) else body and BytesIO(body)
            )
            response = stack.enter_context(self._http.stream(method, path, content=content, **request))
            if into and response.is_success:
                stack.enter_context(into.open("wb")).writelines(response.iter_bytes())
            else:
                response.read()
            return response

    def _silence(self, error: httpx.TransportError, sent: bool) -> Unreachable:
        cause = str(error).rstrip(".") or type(error).__name__
        if sent:
            return Unreachable(
                "no_answer",
                f"no answer came from {self.url} ({cause}); the request may have taken effect, so look "
                "before sending it again",
            )
        return Unreachable(
            "no_service",
            f"no service answers at {self.url} ({cause}); start one with `giveortake serve`, or name "
            "another in GIVEORTAKE_URL",
        )

    def _refusal(self, response: httpx.Response) -> ServiceError:
        status = response.status_code
        with suppress(ValueError, KeyError, TypeError):
            problem = response.json()
            return ServiceError(problem["code"], problem["detail"], status)
        detail = f"{self.url} answered {status} {quoted(response.text)}, which is not how giveortake answers"
        return ServiceError(_FOREIGN, f"{detail}; check the URL and any proxy", status)


def _base(url: str) -> httpx.URL:
    with suppress(httpx.InvalidURL):
        base = httpx.URL(url.rstrip("/").removesuffix("/api/v1"))
        if base.scheme in ("http", "https") and base.host and (base.port or 0) < 2**16:
            return base
    raise ServiceError("invalid_url", f"{quoted(url)} is not a URL such as http://127.0.0.1:8000")


def _retry_after(response: httpx.Response) -> float:
    """In seconds. The header holds those, or a date."""
    text = response.headers.get("retry-after", "")
    with suppress(ValueError, TypeError):
        return (
            int(text) if text.isdigit() else (parsedate_to_datetime(text) - datetime.now(UTC)).total_seconds()
        )
    return 0
