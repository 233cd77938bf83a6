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

from service_core.errors import Invalid, TooLarge, listed
from service_core.tables.formats.compressed import is_gzip, unpack

from .nesting import too_deep, within_depth
from .predicting import predicting_of
from .problems import Malformed

_MAX_REQUEST_MB = 8
_OPENING_BYTES = 2**16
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
    """`chunks` is the whole body, if `peek` has begun to read it."""
    return b"".join([chunk async for chunk in _limited(request, megabytes, chunks)])


async def peek(request: Request, megabytes: int) -> tuple[bytes, AsyncIterator[bytes] | None]:
    """A short body and None; or the opening of a longer one, and all of its chunks."""
    if int(request.headers.get("content-length", 0)) > megabytes * 2**20:
        raise _too_large(megabytes)
    opening, stream = b"", request.stream()
    async for chunk in stream:
        if len(opening := opening + chunk) > _OPENING_BYTES:
            return opening[:_OPENING_BYTES], replayed(opening, stream)
    return opening, None


async def replayed(opening: bytes, rest: AsyncIterator[bytes] | None = None) -> AsyncIterator[bytes]:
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
                async for chunk in chunks:
                    await run_in_threadpool(file.write, chunk)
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
    if int(request.headers.get("content-length", 0)) > limit:
        raise _too_large(megabytes)
    async for chunk in chunks or request.stream():
        if (size := size + len(chunk)) > limit:
            raise _too_large(megabytes)
        yield chunk


def _too_large(megabytes: int) -> TooLarge:
    return TooLarge("body_too_large", f"the body is over the limit of {megabytes:,} MB; send less at a time")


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
        async for chunk in chunks:
            await run_in_threadpool(parser.write, chunk)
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
