"""Reading requests' bodies, within their limits."""

import shutil
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager, closing
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

import msgspec
from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.routing import APIRoute
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser

from service_core.errors import Invalid, TooLarge, listed

from .predicting import predicting_of
from .problems import Malformed

_MAX_REQUEST_MB = 8
_FILE = {"type": "string", "format": "binary"}
FILE_BODY = {
    "requestBody": {
        "required": True,
        "description": "The file, as the body or the multipart field `file`. Its content tells its format.",
        "content": {
            "application/octet-stream": {"schema": _FILE},
            "multipart/form-data": {
                "schema": {"type": "object", "required": ["file"], "properties": {"file": _FILE}}
            },
        },
    }
}

Handler = Callable[[Request], Coroutine[Any, Any, Response]]
ANY_JSON = msgspec.json.Decoder()


async def read_body(request: Request, megabytes: int) -> bytes:
    return b"".join([chunk async for chunk in _chunks(request, megabytes)])


@asynccontextmanager
async def uploaded_file(request: Request) -> AsyncIterator[Path]:
    """The body or its multipart field `file`, streamed to a file that lasts as long as the block."""
    predicting = await predicting_of(request)
    chunks = _chunks(request, predicting.settings.max_upload_mb)
    with NamedTemporaryFile(dir=predicting.scratch) as scratch:
        with (path := Path(scratch.name)).open("wb") as file:
            if request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
                with closing((await _file_field(request, chunks)).file) as field:
                    await run_in_threadpool(shutil.copyfileobj, field, file)
            else:
                async for chunk in chunks:
                    await run_in_threadpool(file.write, chunk)
        yield path


def decode(text: bytes | msgspec.Raw, decoder: msgspec.json.Decoder[Any] = ANY_JSON, name: str = "") -> Any:
    """`name` says which field `text` is, when it is not the whole body."""
    try:
        return decoder.decode(text)
    except msgspec.ValidationError as error:
        raise Invalid("invalid_request", f"{name or 'the body'}: {error}") from None
    except RecursionError:
        raise Invalid("invalid_request", f"{name or 'the body'} is nested too deeply") from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        hint = (
            "; JSON has no NaN or Infinity, so send null"
            if b"NaN" in (raw := bytes(text)) or b"Infinity" in raw
            else ""
        )
        raise Malformed("malformed_json", f"the body must be JSON in UTF-8 ({error}){hint}") from None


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


async def _chunks(request: Request, megabytes: int) -> AsyncGenerator[bytes]:
    limit, size = megabytes * 2**20, 0
    if int(request.headers.get("content-length", 0)) <= limit:
        async for chunk in request.stream():
            if (size := size + len(chunk)) > limit:
                break
            yield chunk
        else:
            return
    raise TooLarge("body_too_large", f"the body is over the limit of {megabytes:,} MB; send less at a time")


async def _file_field(request: Request, chunks: AsyncGenerator[bytes]) -> UploadFile:
    try:
        form = await MultiPartParser(request.headers, chunks, max_files=1).parse()
    except MultiPartException as error:
        raise Malformed("malformed_form", f"the multipart body cannot be read: {error.message}") from None
    if isinstance(field := form.get("file"), UploadFile) and len(form) == 1:
        return field
    await form.close()
    raise Invalid(
        "invalid_request",
        'the form must have one field, a file named "file" (curl -F file=@PATH), '
        f"and has {listed(form) or 'none'}; options go in the query string",
    )
