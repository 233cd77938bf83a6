"""The quick way through JSON as programs write it: flat rows, with no key that the first row lacks."""

import codecs
from contextlib import suppress
from operator import attrgetter
from typing import Any

import msgspec

from ..limits import check_size

# The decoder lets no other thread run, so it is given little at a time.
_CELLS_AT_ONCE = 2**15
_Cell = bool | int | float | str | None


class _Wrapped(msgspec.Struct, forbid_unknown_fields=True):
    rows: list[msgspec.Raw]


def regular_cells(content: bytes) -> dict[str, list[Any]] | None:
    """The cells under each key, or None for any other UTF-8 file, right or wrong."""
    with suppress(msgspec.MsgspecError, ValueError, RecursionError):
        rows = _rows(content.removeprefix(codecs.BOM_UTF8))
        if rows and (keys := list(msgspec.json.decode(rows[0], type=dict[str, _Cell]))):
            return dict(zip(keys, _columns(rows, keys), strict=True))
    return None


def _rows(content: bytes) -> list[msgspec.Raw]:
    documents = msgspec.json.Decoder(list[msgspec.Raw] | _Wrapped)
    with suppress(msgspec.MsgspecError):
        return whole if isinstance(whole := documents.decode(content), list) else list(whole.rows)
    return msgspec.json.Decoder(msgspec.Raw).decode_lines(content)


def _columns(rows: list[msgspec.Raw], keys: list[str]) -> list[list[Any]]:
    check_size(len(rows), len(keys))
    fields = {f"cell_{position}": key for position, key in enumerate(keys)}
    declared: list[Any] = [(field, _Cell, None) for field in fields]
    row = msgspec.defstruct("Row", declared, rename=fields, forbid_unknown_fields=True, gc=False)
    decoder, step = msgspec.json.Decoder(row), _CELLS_AT_ONCE // len(keys) + 1
    columns: dict[str, list[Any]] = {field: [] for field in fields}
    for start in range(0, len(rows), step):
        block = decoder.decode_lines(b"\n".join(rows[start : start + step]))
        for field, column in columns.items():
            column.extend(map(attrgetter(field), block))
    return list(columns.values())
