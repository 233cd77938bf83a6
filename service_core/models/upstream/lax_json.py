"""JSON as model servers and their clients write it: with NaN in it, and with very long arrays."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec

_TEXT_OR_NAN = re.compile(rb'("(?:[^"\\]++|\\.)*+"?)|NaN', re.DOTALL)
_FIRST_ITEM = re.compile(rb"\[\s*(.)", re.DOTALL)
_ITEM_ENDS = {
    b"[": re.compile(rb"\]\s*,(?=\s*\[)"),
    b"{": re.compile(rb"\}\s*,(?=\s*\{)"),
    b'"': re.compile(rb'"\s*,'),
}
_COMMA = re.compile(b",")
# Larger pieces keep enough lists alive to set off full garbage collections, which stall every request.
_PIECE_BYTES = 2**12


def nan_as_null(text: bytes) -> bytes:
    """Python's `json` writes a missing number as NaN, and so MLflow and tritonclient do."""
    return _TEXT_OR_NAN.sub(lambda found: found[1] or b"null", text) if b"NaN" in text else text


def pieces(array: msgspec.Raw) -> Iterator[list[Any]]:
    """The items of a well-formed array, a few hundred at a time, so that none holds the GIL for long.

    Raises `ValueError` for anything else.
    """
    text = memoryview(array)
    if not (first := _FIRST_ITEM.match(text)):
        raise ValueError("expected an array")
    item_end, start, size = _ITEM_ENDS.get(first[1], _COMMA), 1, _PIECE_BYTES
    while cut := item_end.search(text, start + size):
        try:
            piece = msgspec.json.decode(b"[%b]" % bytes(text[start : cut.end() - 1]))
        except msgspec.DecodeError:
            # That comma was inside an item, which leaves a quote or a bracket open.
            size *= 2
            continue
        yield piece
        start, size = cut.end(), _PIECE_BYTES
    yield msgspec.json.decode(b"[%b" % bytes(text[start:]))
