"""Where Arrow's record batches lie. Polars reads a stream only whole, and does not say how a file is cut.

The numbers of fields are those of `Message.fbs` and `File.fbs` in Arrow's format.
"""

import os
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import polars as pl

_DICTIONARY, _RECORD_BATCH = 2, 3
_END = b"\xff\xff\xff\xff\0\0\0\0"


@dataclass(frozen=True)
class _Table:
    """A table in a FlatBuffer."""

    buffer: bytes
    start: int = 0

    @classmethod
    def root(cls, buffer: bytes) -> Self:
        return cls(buffer, cls(buffer).at(0, "I"))

    def at(self, place: int, form: str) -> int:
        if not 0 <= place <= len(self.buffer) - struct.calcsize(form):
            raise pl.exceptions.ComputeError("a header points outside itself")
        return int(struct.unpack_from(f"<{form}", self.buffer, place)[0])

    def number(self, field: int, form: str) -> int:
        return self.at(place, form) if (place := self._place(field)) else 0

    def child(self, field: int) -> Self:
        return type(self)(self.buffer, self._place(field) + self.number(field, "I"))

    def _place(self, field: int) -> int:
        layout, entry = self.start - self.at(self.start, "i"), 4 + 2 * field
        offset = self.at(layout + entry, "H") if entry < self.at(layout, "H") else 0
        return offset and self.start + offset


def count_batches(path: Path) -> int:
    """Of an Arrow file whose footer Polars has accepted."""
    with path.open("rb") as file:
        file.seek(-10, os.SEEK_END)
        length = int.from_bytes(file.read(4), "little")
        file.seek(-10 - length, os.SEEK_END)
        blocks = _Table.root(file.read(length)).child(3)
    return blocks.at(blocks.start, "I")


def short_streams(path: Path, rows: int) -> Iterator[bytes]:
    """A stream as several, each ending with the batch that brings it to `rows` rows."""
    messages = _messages(path)
    schema, _ = next(messages, (b"", None))
    dictionaries: dict[int, list[bytes]] = {}
    stream, count = [schema], 0
    for content, message in messages:
        stream.append(content)
        kind, header = message.number(1, "B"), message.child(2)
        if kind == _DICTIONARY:
            key, extends = header.number(0, "q"), header.number(2, "B")
            dictionaries[key] = [*(dictionaries.get(key, []) if extends else []), content]
        elif kind == _RECORD_BATCH and (count := count + header.number(0, "q")) >= rows:
            yield b"".join([*stream, _END])
            stream, count = [schema, *(part for parts in dictionaries.values() for part in parts)], 0
    yield b"".join([*stream, _END])


def _messages(path: Path) -> Iterator[tuple[bytes, _Table]]:
    size = path.stat().st_size
    with path.open("rb") as file:

        def take(length: int) -> bytes:
            if not 0 <= length <= size - file.tell():
                raise pl.exceptions.ComputeError("it ends inside a record batch")
            return file.read(length)

        while file.tell() < size and (prefix := take(8)) != _END:
            message = _Table.root(take(int.from_bytes(prefix[4:], "little")))
            yield prefix + message.buffer + take(message.number(3, "q")), message
