"""The keys that the service knows, and what each may do."""

import hmac
import re
import time
from enum import IntEnum
from functools import lru_cache
from pathlib import Path

import structlog

_REREAD_SECONDS = 1
_SHORTEST_KEY = 16
_LINE = re.compile(rb"(predict|feedback|everything)\s+([!-~]{%d,})(?:\s+#.*)?" % _SHORTEST_KEY)
_RULE = f"a line is predict, feedback or everything, then a key of {_SHORTEST_KEY} or more characters"


class KeyScope(IntEnum):
    """Each allows all that the lower ones do."""

    predict = 1
    feedback = 2
    everything = 3


_PREDICTOR = "/api/v1/predictors/[^/]+"
_ROUTES = {
    KeyScope.predict: {
        "POST": rf"{_PREDICTOR}/predict|/v2/models/[^/]+(/versions/[^/]+)?/infer|/invocations",
        "GET": rf"{_PREDICTOR}(/versions/[^/]+)?|/v2(/.*)?|/version|/metrics",
    },
    KeyScope.feedback: {"POST": f"{_PREDICTOR}/feedback", "GET": f"{_PREDICTOR}/coverage"},
}
_MATCHERS = [
    (method, re.compile(paths).fullmatch, scope)
    for scope, routes in _ROUTES.items()
    for method, paths in routes.items()
]


@lru_cache(maxsize=256)
def scope_needed(method: str, path: str) -> KeyScope:
    """A route that is not listed here needs `everything`, so a new one is closed until it is thought of."""
    method = "GET" if method == "HEAD" else method
    for listed_method, matches, scope in _MATCHERS:
        if method == listed_method and matches(path):
            return scope
    return KeyScope.everything


def parse_keys(text: bytes) -> tuple[dict[bytes, KeyScope], list[int]]:
    """The sound lines' keys, and the other lines' numbers. A repeated key gets its least scope."""
    keys, broken = dict[bytes, KeyScope](), []
    for number, line in enumerate(text.removeprefix(b"\xef\xbb\xbf").splitlines(), 1):
        if found := _LINE.fullmatch(line := line.strip()):
            scope = KeyScope[found[1].decode()]
            keys[found[2]] = min(scope, keys.get(found[2], scope))
        elif line and not line.startswith(b"#"):
            broken.append(number)
    return keys, broken


def fault_in(file: Path) -> str | None:
    """Why a service should not start with this file. It never quotes the file."""
    try:
        keys, broken = parse_keys(file.read_bytes())
    except OSError as error:
        return f"cannot be read ({error.strerror})"
    if broken:
        return f"is wrong on line {broken[0]}: {_RULE}"
    return None if keys else f"holds no key: {_RULE}"


class Keys:
    """`--api-key`, and the sound lines of the keys file as it is now.

    Keeping the last good file would let a slip in one line undo the removal of another.
    """

    def __init__(self, api_key: str, file: Path | None) -> None:
        self._fixed = {api_key.encode(): KeyScope.everything} if api_key else {}
        self._file = file
        self._keys = list(self._fixed.items())
        self._text: bytes | None = None
        self._fresh_until = 0.0

    def scope_of(self, key: bytes) -> KeyScope | None:
        if self._file is None:
            return self._find(key)
        if time.monotonic() < self._fresh_until and (scope := self._find(key)):
            return scope
        # Looking again for an unknown key admits a new one at once, and mends a reading made in mid-write.
        self._read(self._file)
        return self._find(key)

    def _find(self, key: bytes) -> KeyScope | None:
        found = None
        for known, scope in self._keys:
            if hmac.compare_digest(key, known):
                found = scope
        return found

    def _read(self, file: Path) -> None:
        self._fresh_until = time.monotonic() + _REREAD_SECONDS
        try:
            text = file.read_bytes()
        except OSError:
            text = b""
        if text != self._text:
            keys, broken = parse_keys(text)
            self._text, self._keys = text, list((keys | self._fixed).items())
            log = structlog.get_logger()
            (log.error if broken or not keys else log.info)("keys read", keys=len(keys), broken_lines=broken)
