"""A model server as the operator named it, and one call to it. No message holds its address or its key."""

import base64
import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Literal, get_args
from urllib.parse import SplitResult, unquote, urlsplit

from ...errors import Invalid, Problem, UpstreamFailed, UpstreamSlow, quoted

if TYPE_CHECKING:
    from urllib3 import BaseHTTPResponse, HTTPConnectionPool

ServerProtocol = Literal["kserve_v2", "kserve_v1", "mlflow"]

CONNECTIONS = 32
_ROUTES: dict[str, str] = {"kserve_v2": "/infer", "kserve_v1": ":predict", "mlflow": "/invocations"}
_PAUSES = (0, 0.02, 0.2)
"""Before each attempt."""
_PASSING_STATUSES = {429, 502, 503, 504}
_KEY_STATUSES = {401, 403, 407}
_MAX_ANSWER_MB = 256
_LONG_MIDDLE = re.compile(r"(?<=^.{200}).{20,}(?=.{300}$)")
_SPEC = re.compile(rf"([\w.-]+)=({'|'.join(get_args(ServerProtocol))}):(https?://[!-~]+)", re.ASCII)


@dataclass(frozen=True)
class Upstream:
    name: str
    protocol: ServerProtocol
    address: SplitResult = field(repr=False)
    key: str = field(repr=False)
    seconds: float
    """For one batch, with its retries."""
    batch_rows: int
    explains: bool = False
    """Whether errors repeat the server's own words, which may quote the rows that it was sent."""

    def predict(self, body: bytes) -> bytes:
        return self._call("POST", _ROUTES[self.protocol], body)

    def describe(self) -> bytes:
        return self._call("GET", "", None)

    def failure(self, code: str, fault: str) -> UpstreamFailed:
        return UpstreamFailed(code, f"the upstream {quoted(self.name)} {fault}")

    def too_slow(self) -> UpstreamSlow:
        return UpstreamSlow(
            "upstream_timeout",
            f"the upstream {quoted(self.name)} did not answer within {self.seconds:g} seconds; "
            "try again, raise --upstream-seconds or lower --upstream-batch-rows",
        )

    def _call(self, method: str, route: str, body: bytes | None) -> bytes:
        from urllib3 import exceptions

        path = self.address.path.rstrip("/").removesuffix(_ROUTES[self.protocol]) + route
        target = f"{path or '/'}?{self.address.query}".removesuffix("?")
        deadline = time.monotonic() + self.seconds
        failure: Problem = self.too_slow()
        for pause in _PAUSES:
            if (left := deadline - time.monotonic() - pause) <= 0:
                break
            if pause:
                time.sleep(pause)
            try:
                response = self._pool.urlopen(
                    method, target, body, redirect=False, timeout=left, preload_content=False
                )
                content = self._read(response, deadline)
            except exceptions.HTTPError as error:
                # urllib3 counts a refused connection among its time-outs, so the clock decides.
                if time.monotonic() >= deadline:
                    raise self.too_slow() from None
                fault = f"cannot be reached, or hung up ({type(error).__name__})"
                failure = self.failure("upstream_unreachable", fault)
                continue
            if response.status == 200:
                return content
            failure = self._refusal(response.status, content)
            if response.status not in _PASSING_STATUSES:
                break
        raise failure

    def _read(self, response: BaseHTTPResponse, deadline: float) -> bytes:
        content = bytearray()
        # Closing drops the connection only if the answer was not read to its end.
        with response:
            while chunk := response.read1(2**16):
                content += chunk
                if time.monotonic() > deadline:
                    raise self.too_slow()
                if len(content) > _MAX_ANSWER_MB * 2**20:
                    raise self.failure("upstream_malformed", f"answered with more than {_MAX_ANSWER_MB} MB")
        return bytes(content)

    def _refusal(self, status: int, content: bytes) -> UpstreamFailed:
        if status in _KEY_STATUSES:
            reason = "the operator gives its key with --upstream-key"
        elif 300 <= status < 400:
            reason = "no redirect is followed, so the operator has to name the final address"
        elif self.explains:
            words = " ".join(content[: 2**16].decode(errors="replace").split())
            for secret in self._secrets():
                words = words.replace(secret, "…")
            # MLflow quotes the rows first, and gives its reason last.
            reason = f"it said: {_LONG_MIDDLE.sub(' … ', words, count=1)}"
        else:
            reason = "its log may say why; a missing or unseen value in a row is a common cause"
        return self.failure("upstream_refused", f"answered with status {status}; {reason}")

    def _secrets(self) -> list[str]:
        values = [pair.rpartition("=")[2] for pair in self.address.query.split("&")]
        written = [self._authorization.partition(" ")[2], self.address.password or "", *values]
        return sorted({*written, *map(unquote, written)} - {""}, key=len, reverse=True)

    @property
    def _authorization(self) -> str:
        if self.key or self.address.username is None:
            return self.key and f"Bearer {self.key}"
        login = unquote(f"{self.address.username}:{self.address.password or ''}")
        return f"Basic {base64.b64encode(login.encode()).decode()}"

    @cached_property
    def _pool(self) -> HTTPConnectionPool:
        """It reaches this one host, and reads no proxy variable."""
        import urllib3

        headers = {"Content-Type": "application/json", "Authorization": self._authorization}
        return urllib3.connection_from_url(
            f"{self.address.scheme}://{self.address.netloc.rpartition('@')[2]}",
            headers={name: value for name, value in headers.items() if value},
            maxsize=CONNECTIONS,
            retries=False,
        )


Upstreams = Mapping[str, Upstream]


def parse_upstreams(specs: Sequence[str], keys: Sequence[str], seconds: float, batch_rows: int) -> Upstreams:
    """`specs` are `NAME=PROTOCOL:URL`, and `keys` are `NAME=KEY`."""
    key_of = {name: key for name, _, key in (each.partition("=") for each in keys)}
    upstreams: dict[str, Upstream] = {}
    for position, spec in enumerate(specs, 1):
        if not (parts := _SPEC.fullmatch(spec)) or not (address := _address(parts[3])):
            raise Invalid(
                "invalid_setting",
                f"--upstream number {position} must be NAME=PROTOCOL:URL, where PROTOCOL is one of "
                f"{', '.join(_ROUTES)}, as in prices=kserve_v2:http://127.0.0.1:8080/v2/models/prices",
            )
        if (name := parts[1]) in upstreams:
            raise Invalid("invalid_setting", f"--upstream names {quoted(name)} twice")
        upstreams[name] = Upstream(name, parts[2], address, key_of.get(name, ""), seconds, batch_rows)  # type: ignore[arg-type]
    if not all(name in upstreams and re.fullmatch("[!-~]+", key) for name, key in key_of.items()):
        raise Invalid(
            "invalid_setting",
            "each --upstream-key must be NAME=KEY, with the name of an --upstream and a key without spaces",
        )
    return upstreams


def _address(url: str) -> SplitResult | None:
    try:
        address = urlsplit(url)
        return address if address.hostname and address.port != 0 else None
    except ValueError:
        return None
