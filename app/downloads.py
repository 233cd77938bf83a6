"""Answers that are files: which format the caller accepts, and sending one."""

import os
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any, BinaryIO

from fastapi.responses import StreamingResponse

from service_core.tables.options import FileFormat

from .media_types import MEDIA_TYPES

FILE_CONTENT: dict[str, Any] = {
    media_type: {"schema": {"type": "string", "format": "binary"}}
    for form, media_type in MEDIA_TYPES.items()
    if form != "json"
}
_FORMATS: dict[str, FileFormat | None] = {
    **{media_type: form for form, media_type in MEDIA_TYPES.items()},
    "application/x-parquet": "parquet",
    "application/parquet": "parquet",
    "*/*": None,
}
_WEIGHT = re.compile(r";\s*q=([01](\.\d*)?)")
_CHUNK_BYTES = 2**20


@lru_cache(64)
def accepted(header: str) -> FileFormat | None:
    """The format that an Accept header prefers, or None if it leaves the choice to us."""
    offers = []
    for entry in header.lower().split(","):
        weight = float(found[1]) if (found := _WEIGHT.search(entry)) else 1
        if weight and (media_type := entry.partition(";")[0].strip()) in _FORMATS:
            offers.append((weight, _FORMATS[media_type]))
    return max(offers, key=lambda offer: (offer[0], offer[1] is not None), default=(0, None))[1]


def file_response(path: Path, form: FileFormat, headers: Mapping[str, str]) -> StreamingResponse:
    """The file is opened at once, so it may be deleted before it has been sent."""
    file = path.open("rb")
    headers = {**headers, "Content-Length": str(os.fstat(file.fileno()).st_size), "Vary": "Accept"}
    return StreamingResponse(_chunks(file), headers=headers, media_type=MEDIA_TYPES[form])


def _chunks(file: BinaryIO) -> Iterator[bytes]:
    with file:
        while chunk := file.read(_CHUNK_BYTES):
            yield chunk
