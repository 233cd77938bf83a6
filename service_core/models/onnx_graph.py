"""What onnxruntime does not tell about an ONNX file, read from its protocol buffers by `onnx.proto`."""

from collections.abc import Iterator

from ..tables.schema import Label
from .soundness import require

Fields = Iterator[tuple[int, int | memoryview]]

# For each kind of message, the fields through which it can hold a tensor.
_HOLDS: dict[str, dict[int, str]] = {
    "model": {7: "graph", 20: "training", 25: "function"},
    "training": {1: "graph", 2: "graph"},
    "graph": {1: "node", 5: "tensor", 15: "sparse"},
    "function": {7: "node", 11: "attribute"},
    "node": {5: "attribute"},
    "attribute": {5: "tensor", 6: "graph", 10: "tensor", 11: "graph", 22: "sparse", 23: "sparse"},
    "sparse": {1: "tensor", 2: "tensor"},
    "tensor": {},
}
_NAME, _INTEGERS, _TEXTS, _EXTERNAL_DATA = 1, 8, 9, 13
_VARINT, _SIZED = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}


def has_external_data(file: bytes) -> bool:
    """Whether any tensor names another file. Raises `ValueError` if this one is damaged."""
    # The name is under this key. Most files lack the word, and their trees are long to go through.
    if b"location" not in file:
        return False
    tensors = _messages(memoryview(file), "model", "tensor")
    return any(number == _EXTERNAL_DATA for tensor in tensors for number, _ in _fields(tensor))


def class_labels(file: bytes) -> tuple[Label, ...]:
    """The classes that the graph's last classifier or `ZipMap` lists, if it has one."""
    labels: list[Label] = []
    for attribute in _messages(memoryview(file), "model", "attribute"):
        name = next((value for number, value in _fields(attribute) if number == _NAME), 0)
        if isinstance(name, memoryview) and bytes(name).startswith(b"classlabels_"):
            labels = [label for field in _fields(attribute) for label in _labels_in(*field)] or labels
    return tuple(labels)


def _labels_in(number: int, value: int | memoryview) -> Iterator[Label]:
    if isinstance(value, int):
        if number == _INTEGERS:
            yield value - 2**64 * (value >= 2**63)
    elif number == _TEXTS:
        yield str(value, "utf-8")
    elif number == _INTEGERS:
        at = 0
        while at < len(value):
            packed, at = _varint(value, at)
            yield from _labels_in(number, packed)


def _messages(message: memoryview, kind: str, wanted: str) -> Iterator[memoryview]:
    if kind == wanted:
        yield message
        return
    for number, value in _fields(message):
        if number in _HOLDS[kind] and isinstance(value, memoryview):
            yield from _messages(value, _HOLDS[kind][number], wanted)


def _fields(message: memoryview) -> Fields:
    at = 0
    while at < len(message):
        tag, at = _varint(message, at)
        number, form = divmod(tag, 8)
        require(tag < 2**32 and form in (_VARINT, _SIZED, *_FIXED_SIZES), "a field is of no known form")
        size, at = (_FIXED_SIZES[form], at) if form in _FIXED_SIZES else _varint(message, at)
        if form == _VARINT:
            yield number, size
            continue
        require(size <= len(message) - at, "it ends too soon")
        if form == _SIZED:
            yield number, message[at : at + size]
        at += size


def _varint(message: memoryview, at: int) -> tuple[int, int]:
    """The number that starts at `at`, and where it ends."""
    value = 0
    for place, byte in enumerate(message[at : at + 10]):
        value |= (byte & 127) << 7 * place
        if byte < 128:
            return value, at + place + 1
    raise ValueError("it ends too soon")
