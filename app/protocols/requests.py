"""What reading a request takes in either protocol."""

import math
import zlib
from collections.abc import Callable, Mapping
from typing import Any

from fastapi import Request

from service_core.errors import TooLarge, quoted
from service_core.predictors.answers import Question

from ..bodies import decode, read_body
from ..json_rows import parsing_cost
from ..predicting import Predicting
from ..problems import Malformed

_WINDOW_BITS = {"gzip": 16 + zlib.MAX_WBITS, "deflate": zlib.MAX_WBITS}
# Replacing NaN takes this many times as long as finding the rows.
_WORST_CASE = 20


async def parse_body[Parsed](
    request: Request, predicting: Predicting, parse: Callable[[bytes], Parsed]
) -> Parsed:
    """The limit on a body holds before and after it is decompressed."""
    megabytes, encoding = predicting.settings.max_body_mb, request.headers.get("content-encoding", "identity")
    body = await read_body(request, megabytes)
    if encoding == "identity":
        return await predicting.run(lambda: parse(body), parsing_cost(body) * _WORST_CASE)
    return await predicting.run(lambda: parse(_inflated(body, encoding.lower(), megabytes)), math.inf)


def question_of(parameters: Mapping[str, Any]) -> Question:
    """Parameters of V2 and of a query cannot be lists, so a list may come as JSON text."""
    fields = {
        name: decode(value.encode(), name=name) if isinstance(value, str) and value[:1] == "[" else value
        for name, value in parameters.items()
    }
    return Question.from_fields(fields)


def _inflated(body: bytes, encoding: str, megabytes: int) -> bytes:
    if encoding not in _WINDOW_BITS:
        raise Malformed("malformed_body", f"Content-Encoding must be gzip or deflate, not {quoted(encoding)}")
    inflater, limit = zlib.decompressobj(_WINDOW_BITS[encoding]), megabytes * 2**20
    try:
        inflated = inflater.decompress(body, limit + 1)
    except zlib.error as error:
        raise Malformed("malformed_body", f"the body is not {encoding} ({error})") from None
    if len(inflated) > limit:
        raise TooLarge("body_too_large", f"the body unpacks to over {megabytes:,} MB; send less at a time")
    if not inflater.eof or inflater.unused_data:
        raise Malformed("malformed_body", f"the body must be one whole {encoding} stream")
    return inflated
