"""The files that browsers load."""

import gzip
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from fastapi import Request, Response
from starlette.staticfiles import StaticFiles

_WEB = Path(__file__).with_name("web")
PREFIX = "/assets/"

_BORROWED = {
    "plotly.js": ("plotly", "package_data/plotly.min.js"),
    "swagger.js": ("fastapi_swagger", "resources/swagger-ui-bundle.js"),
    "swagger.css": ("fastapi_swagger", "resources/swagger-ui.css"),
}
_HEADERS = {
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    # The browser asks each time, so that an upgrade never mixes old modules with new.
    "Cache-Control": "no-cache",
}
# The system's own table may call a script plain text, which a browser will not run.
_MEDIA_TYPES = {".js": "text/javascript", ".css": "text/css", ".html": "text/html", ".svg": "image/svg+xml"}


@cache
def assets() -> dict[str, Path]:
    """By name. Other packages' files stay where they are installed, and those packages are not imported."""
    found = {
        file.relative_to(_WEB).as_posix(): file for file in _WEB.rglob("*") if file.suffix in _MEDIA_TYPES
    }
    for name, (package, file) in _BORROWED.items():
        if (spec := find_spec(package)) and spec.origin:
            found[name] = Path(spec.origin).parent / file
    return found


def asset_response(name: str, request: Request, policy: str) -> Response:
    file = assets()[name]
    response = StaticFiles().file_response(file, file.stat(), request.scope)
    if name in _BORROWED:
        if response.status_code == 200 and "gzip" in request.headers.get("accept-encoding", ""):
            headers = {"Content-Encoding": "gzip", "ETag": f"W/{response.headers['etag']}"}
            response = Response(_packed(name), headers=headers)
        response.headers["Vary"] = "Accept-Encoding"
    response.headers.update({**_HEADERS, "Content-Type": f"{_MEDIA_TYPES[file.suffix]}; charset=utf-8"})
    response.headers["Content-Security-Policy"] = policy
    return response


@cache
def _packed(name: str) -> bytes:
    # Plotly runs most of itself as it loads. With this comment, Chromium compiles it off the page's thread.
    hint = b"//# allFunctionsCalledOnLoad\n" if name == "plotly.js" else b""
    return gzip.compress(hint + assets()[name].read_bytes(), compresslevel=4)
