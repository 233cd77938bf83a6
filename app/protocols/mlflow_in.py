"""The bodies that MLflow's scoring server takes, read into a question and rows."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain, zip_longest
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

import msgspec
from msgspec import UNSET, UnsetType

from service_core.errors import Invalid, listed, quoted
from service_core.models.upstream.lax_json import nan_as_null, pieces
from service_core.predictors.answers import Question
from service_core.predictors.predictor import Predictor
from service_core.predictors.served import Served
from service_core.tables.cells import MISSING_WORDS
from service_core.tables.rows import RowReader
from service_core.tables.schema import Rows

from ..bodies import decode
from ..json_rows import each_decoded, plain_numbers, read_rows
from ..problems import Malformed
from .requests import question_of


class _Split(msgspec.Struct, forbid_unknown_fields=True):
    data: list[msgspec.Raw]
    columns: list[str | int] | None = None
    index: msgspec.Raw = msgspec.Raw()


class _Body(msgspec.Struct, forbid_unknown_fields=True):
    dataframe_split: _Split | UnsetType = UNSET
    dataframe_records: msgspec.Raw | UnsetType = UNSET
    instances: msgspec.Raw | UnsetType = UNSET
    inputs: msgspec.Raw | UnsetType = UNSET
    params: dict[str, Any] | None = None


_BODY = msgspec.json.Decoder(_Body)
_COLUMNS = msgspec.json.Decoder(dict[str, msgspec.Raw])
_SHORT = object()
_BYTES_PER_ROW = 16
_OBJECT, _ARRAY, _MATRIX = (re.compile(opening) for opening in (rb"\{", rb"\[", rb"\[\s*\["))


@dataclass(frozen=True)
class Invocation:
    question: Question
    count: int
    """Of the rows, roughly."""
    read: Callable[[Served], Rows]


def parse_json(body: bytes, query: Mapping[str, str]) -> Invocation:
    parsed: _Body = decode(nan_as_null(body), _BODY)
    if len(given := [key for key in _READERS if getattr(parsed, key) is not UNSET]) != 1:
        raise Invalid(
            "invalid_request",
            f"the body needs exactly one of {listed(_READERS)}, and has {listed(given) or 'none'}",
        )
    (key,) = given

    def read(served: Served) -> Rows:
        return _READERS[key](getattr(parsed, key), key, served.predictor)

    return Invocation(question_of({**query, **(parsed.params or {})}), 1 + len(body) // _BYTES_PER_ROW, read)


def parse_csv(body: bytes, query: Mapping[str, str]) -> Invocation:
    """As pandas writes it. Nothing is guessed, as it is for a dataset, so each line has its result."""

    def read(served: Served) -> Rows:
        missing = MISSING_WORDS.difference(*(feature.levels for feature in served.predictor.features))
        lines = filter(
            None, csv.reader(io.TextIOWrapper(io.BytesIO(body), "utf-8-sig", newline=""), strict=True)
        )
        try:
            names = next(lines, [])
            rows = ([None if cell in missing else cell for cell in line] for line in lines)
            return _under(names, rows, served.predictor.reader)
        except (csv.Error, UnicodeError) as error:
            raise Malformed("malformed_body", f"the body must be CSV in UTF-8 ({error})") from None

    return Invocation(question_of(query), 1 + len(body) // _BYTES_PER_ROW, read)


def parse_parquet(body: bytes, query: Mapping[str, str], scratch: Path | None) -> Invocation:
    from service_core.tables.frames import frame_rows
    from service_core.tables.options import ReadOptions
    from service_core.tables.reading import read_table

    question = question_of(query)
    with NamedTemporaryFile(dir=scratch) as file:
        (path := Path(file.name)).write_bytes(body)
        frame = read_table(path, ReadOptions()).frame
    return Invocation(question, frame.height, lambda served: frame_rows(frame, served.predictor.features))


def _items(text: msgspec.Raw, name: str) -> Iterator[Any]:
    try:
        for piece in pieces(text):
            yield from piece
    except (ValueError, RecursionError) as error:
        raise Invalid("invalid_request", f"{name} cannot be read: {error}") from None


def _split(split: _Split, _: str, predictor: Predictor) -> Rows:
    # pandas numbers the columns of a frame that has no names.
    if split.columns is None or split.columns == list(range(len(split.columns))):
        return read_rows(split.data, predictor)
    names = [str(name) for name in split.columns]
    in_order = predictor.only_numbers and names == [feature.name for feature in predictor.features]
    plain = in_order and plain_numbers(split.data, len(names))
    return plain or _under(names, each_decoded(split.data), predictor.reader)


def _tensors(text: msgspec.Raw, key: str, predictor: Predictor) -> Rows:
    """Rows; the values of one row or of one column; an object of columns; or one tensor under any name."""
    reader = predictor.reader
    if _OBJECT.match(text):
        columns: dict[str, msgspec.Raw] = decode(text, _COLUMNS, key)
        if not any(map(_ARRAY.match, columns.values())):
            return reader.read([decode(text)])
        if len(columns) > 1 or not any(map(_MATRIX.match, columns.values())):
            cells = (_items(column, f"{key}.{name}") for name, column in columns.items())
            rows = zip_longest(*cells, fillvalue=_SHORT)
            return _under(
                list(columns), ([cell for cell in row if cell is not _SHORT] for row in rows), reader
            )
        (text,) = columns.values()
    items = _items(text, key)
    if (first := next(items, _SHORT)) is _SHORT:
        return reader.read([])
    items = chain([first], items)
    if isinstance(first, list | dict):
        return reader.read(items)
    return reader.read(zip(items) if reader.width == 1 else [list(items)])


def _under(names: list[str], rows: Iterable[Any], reader: RowReader) -> Rows:
    if not 0 < len(set(names)) == len(names):
        raise Invalid(
            "invalid_request", f"the columns need different names, and have {listed(names) or 'none'}"
        )
    return reader.read_under(names, _whole(names, rows))


def _whole(names: list[str], rows: Iterable[Any]) -> Iterator[list[Any]]:
    for index, row in enumerate(rows):
        if type(row) is not list or len(row) != len(names):
            raise Invalid(
                "invalid_row",
                f"row {index} is {quoted(row)}, but needs a value for each of {listed(names)}",
            )
        yield row


_READERS: dict[str, Callable[[Any, str, Predictor], Rows]] = {
    "dataframe_split": _split,
    "dataframe_records": lambda text, key, predictor: predictor.reader.read(_items(text, key)),
    "instances": _tensors,
    "inputs": _tensors,
}
