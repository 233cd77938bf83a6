"""Universal Binary JSON, as much of it as XGBoost writes."""

from typing import Any

import numpy as np

from ..soundness import require

_NUMBERS = {
    marker.encode(): np.dtype(f">{code}")
    for marker, code in zip("iUIlLdD", ("i1", "u1", "i2", "i4", "i8", "f4", "f8"), strict=True)
}
_CONSTANTS = {b"Z": None, b"T": True, b"F": False}


def loads(content: bytes) -> Any:
    """What `json.loads` gives for the same document. Raises `ValueError` if it is damaged."""
    return _Decoder(content).value()


class _Decoder:
    def __init__(self, content: bytes) -> None:
        self.content, self.at = content, 0

    def value(self) -> Any:
        marker = self._take(1)
        if marker in _NUMBERS:
            return self._numbers(marker, 1)[0]
        if marker == b"S":
            return self._text()
        if marker == b"[":
            return self._array()
        if marker == b"{":
            members = {}
            while not self._skip(b"}"):
                name = self._text()
                members[name] = self.value()
            return members
        require(marker in _CONSTANTS, f"byte {self.at:,} starts no value")
        return _CONSTANTS[marker]

    def _array(self) -> list[Any]:
        marker = self._take(1) if self._skip(b"$") else None
        require(self._skip(b"#"), "an array has no length")
        count = self._length()
        return self._numbers(marker, count) if marker else [self.value() for _ in range(count)]

    def _text(self) -> str:
        return self._take(self._length()).decode()

    def _length(self) -> int:
        (length,) = self._numbers(self._take(1), 1)
        require(isinstance(length, int) and length >= 0, "a length is not a count")
        return int(length)

    def _numbers(self, marker: bytes, count: int) -> list[Any]:
        require(marker in _NUMBERS, f"byte {self.at:,} starts no number")
        kind = _NUMBERS[marker]
        return list(np.frombuffer(self._take(count * kind.itemsize), kind).tolist())

    def _skip(self, marker: bytes) -> bool:
        found = self.content.startswith(marker, self.at)
        self.at += found
        return found

    def _take(self, size: int) -> bytes:
        require(size <= len(self.content) - self.at, "it ends too soon")
        self.at += size
        return self.content[self.at - size : self.at]
