"""Reading requests' bodies, within their limits."""

import re
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any, BinaryIO

import msgspec
from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.routing import APIRoute
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header
from starlette.requests import ClientDisconnect

from service_core.errors import Invalid, TooLarge, listed
from service_core.tables.formats.compressed import is_gzip, unpack

from .nesting import too_deep, within_depth
from .predicting import predicting_of
from .problems import Malformed
from .settings import Settings

_MAX_REQUEST_MB = 8
_OPENING_BYTES = 2**16
_WRITE_BYTES = 2**20
# A list of objects is a file, and so is a CSV header like `[id],[price]`.
_JSON_OPENING = re.compile(rb'(\xef\xbb\xbf)?\s*(\{|\[\s*[\[\]"\d-]|$)')
_JSON_LINES = re.compile(rb"\}[ \t\r]*\n\s*\{")
_FORM = "multipart/form-data"
_FIELD_NAME = re.compile(rb'(?i);\s*name="?([^";\n]*)')
_FILE = {"type": "string", "format": "binary"}
FILE_UPLOADS = {
    "application/octet-stream": {"schema": _FILE},
    _FORM: {"schema": {"type": "object", "required": ["file"], "properties": {"file": _FILE}}},
}
FILE_BODY = {
    "requestBody": {
        "required": True,
        "description": "The file, as the body or the multipart field `file`. Its content tells its format.",
        "content": FILE_UPLOADS,
    }
}

Handler = Callable[[Request], Coroutine[Any, Any, Response]]
ANY_JSON = msgspec.json.Decoder()


async def read_body(request: Request, megabytes: int, chunks: AsyncIterator[bytes] | None = None) -> bytes:
    """`chunks` is the whole body, if some of it has been read."""
    return b"".join([chunk async for chunk in _limited(request, megabytes, chunks)])


async def json_or_file(request: Request, settings: Settings) -> bytes | AsyncIterator[bytes]:
    """All of a body that is meant as a JSON request, rightly or not; or the chunks of a file of rows."""
    _check_length(request, max(settings.max_body_mb, settings.max_upload_mb))
    read, more = b"", True
    while more and len(read) <= _OPENING_BYTES:
        if (message := await request.receive())["type"] == "http.disconnect":
            raise ClientDisconnect
        read, more = read + message.get("body", b""), message.get("more_body", False)
    opening = read[:_OPENING_BYTES]
    is_json = _JSON_OPENING.match(opening) and not (b"\n" in opening and _JSON_LINES.search(opening))
    if is_json and len(read) <= _OPENING_BYTES:
        return read
    chunks = _replayed(read, request.stream() if more else None)
    return await read_body(request, settings.max_body_mb, chunks) if is_json else chunks


async def _replayed(opening: bytes, rest: AsyncIterator[bytes] | None) -> AsyncIterator[bytes]:
    yield opening
    if rest:
        async for chunk in rest:
            yield chunk


@asynccontextmanager
async def uploaded_file(request: Request, chunks: AsyncIterator[bytes] | None = None) -> AsyncIterator[Path]:
    """The body or its multipart field `file`, streamed to a file that lasts as long as the block."""
    predicting = await predicting_of(request)
    chunks = _limited(request, predicting.settings.max_upload_mb, chunks)
    with NamedTemporaryFile(dir=predicting.scratch) as scratch:
        with (path := Path(scratch.name)).open("wb") as file:
            if (content_type := request.headers.get("content-type", "")).lower().startswith(_FORM):
                await _copy_file_field(content_type, chunks, file)
            else:
                await _write_all(chunks, file.write)
        yield path


@asynccontextmanager
async def uploaded_table(request: Request, chunks: AsyncIterator[bytes] | None = None) -> AsyncIterator[Path]:
    """`uploaded_file`, unpacked if it is gzip. The limit then holds for what it unpacks to."""
    async with uploaded_file(request, chunks) as path:
        if not is_gzip(path):
            yield path
            return
        megabytes = (await predicting_of(request)).settings.max_upload_mb
        with NamedTemporaryFile(dir=path.parent) as plain:
            await run_in_threadpool(unpack, path, Path(plain.name), megabytes)
            yield Path(plain.name)


def decode(text: bytes | msgspec.Raw, decoder: msgspec.json.Decoder[Any] = ANY_JSON, name: str = "") -> Any:
    """`name` says which field `text` is, when it is not the whole body."""
    try:
        value = decoder.decode(text)
    except msgspec.ValidationError as error:
        raise Invalid("invalid_request", f"{name or 'the body'}: {error}") from None
    except RecursionError:
        raise too_deep(name or "the body") from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        hint = (
            "; JSON has no NaN or Infinity, so send null"
            if b"NaN" in (raw := bytes(text)) or b"Infinity" in raw
            else ""
        )
        raise Malformed("malformed_json", f"the body must be JSON in UTF-8 ({error}){hint}") from None
    return (
        within_depth(value, name or "the body")
        if decoder is ANY_JSON and type(value) in (dict, list)
        else value
    )


class JsonRoute(APIRoute):
    """A route whose typed body is read as JSON whatever its Content-Type, so that `curl -d` works."""

    def get_route_handler(self) -> Handler:
        handle = super().get_route_handler()

        async def as_json(request: Request) -> Response:
            headers = [header for header in request.scope["headers"] if header[0] != b"content-type"]
            request.scope["headers"] = [*headers, (b"content-type", b"application/json")]
            return await handle(_ReadRequest(request, await read_body(request, _MAX_REQUEST_MB)))

        return as_json if self.body_field else handle


class DirectRoute(APIRoute):
    """A route that reads its own request: solving FastAPI's dependencies takes longer than a prediction."""

    def get_route_handler(self) -> Handler:
        return self.endpoint


class _ReadRequest(Request):
    def __init__(self, request: Request, body: bytes) -> None:
        super().__init__(request.scope, request.receive)
        self._body, self._decoded = body, decode(body)

    async def json(self) -> Any:
        return self._decoded


async def _limited(
    request: Request, megabytes: int, chunks: AsyncIterator[bytes] | None
) -> AsyncIterator[bytes]:
    limit, size = megabytes * 2**20, 0
    _check_length(request, megabytes)
    async for chunk in chunks or request.stream():
        if (size := size + len(chunk)) > limit:
            raise _too_large(megabytes)
        yield chunk


def _check_length(request: Request, megabytes: int) -> None:
    if int(request.headers.get("content-length", 0)) > megabytes * 2**20:
        raise _too_large(megabytes)


def _too_large(megabytes: int) -> TooLarge:
    return TooLarge("body_too_large", f"the body is over the limit of {megabytes:,} MB; send less at a time")


async def _write_all(chunks: AsyncIterator[bytes], write: Callable[[bytes], object]) -> None:
    """Many chunks at a time, since handing one to a thread takes longer than writing it."""
    waiting, size = [], 0
    async for chunk in chunks:
        waiting.append(chunk)
        if (size := size + len(chunk)) >= _WRITE_BYTES:
            await run_in_threadpool(write, b"".join(waiting))
            waiting, size = [], 0
    await run_in_threadpool(write, b"".join(waiting))


async def _copy_file_field(content_type: str, chunks: AsyncIterator[bytes], file: BinaryIO) -> None:
    """Starlette's parser would first spool the field to the system's temporary folder."""
    headers, names, ended = bytearray(), list[str](), False

    def on_headers_finished() -> None:
        name = _FIELD_NAME.search(headers)
        names.append(name[1].decode(errors="replace") if name else "")
        headers.clear()
        if names != ["file"]:
            raise _wrong_fields(names)

    def on_end() -> None:
        nonlocal ended
        ended = True

    if not (boundary := parse_options_header(content_type)[1].get(b"boundary")):
        raise Malformed("malformed_form", "the Content-Type of a multipart body must name its boundary")
    try:
        parser = MultipartParser(
            boundary,
            {
                "on_header_value": lambda chunk, start, end: headers.extend(chunk[start:end]),
                "on_header_end": lambda: headers.extend(b"\n"),
                "on_headers_finished": on_headers_finished,
                "on_part_data": lambda chunk, start, end: file.writelines([chunk[start:end]]),
                "on_end": on_end,
            },
        )
        await _write_all(chunks, parser.write)
    except FormParserError as error:
        raise Malformed("malformed_form", f"the multipart body cannot be read: {error}") from None
    if not ended:
        raise Malformed("malformed_form", "the multipart body ends before its last boundary")
    if not names:
        raise _wrong_fields(names)


def _wrong_fields(names: list[str]) -> Invalid:
    return Invalid(
        "invalid_request",
        'the form must have one field, a file named "file" (curl -F file=@PATH), '
        f"and has {listed(names) or 'none'}; options go in the query string",
    )
