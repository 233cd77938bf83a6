"""Rows in and results out as JSON, a little at a time.

One call that decodes or encodes a large request would hold the GIL throughout, and stall every small one.
"""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any, Self

import msgspec
import numpy as np
from fastapi import Response

from service_core.errors import Invalid
from service_core.predictors.answers import Answer, Question, Results
from service_core.predictors.predictor import Predictor
from service_core.predictors.served import Served
from service_core.shapes import Asked
from service_core.tables.schema import Rows

from .bodies import ANY_JSON, decode

_FIELDS = msgspec.json.Decoder(dict[str, msgspec.Raw])
_ITEMS = msgspec.json.Decoder(list[msgspec.Raw])
_NUMBERS = msgspec.json.Decoder(list[float])
_BYTES_PER_MICROSECOND = 500
_RESULTS_AT_ONCE = 500
_PLAIN_QUESTION = Question()

encode = msgspec.json.Encoder(enc_hook=vars).encode


@dataclass(frozen=True)
class JsonRequest:
    question: Question
    rows: list[msgspec.Raw]
    """Not yet decoded."""

    @classmethod
    def parse(cls, body: bytes) -> Self:
        asked, rows = split_request(body, Question)
        return cls(Question.from_fields(asked) if asked else _PLAIN_QUESTION, rows)

    def read(self, served: Served) -> Rows:
        return read_rows(self.rows, served.predictor)


def parsing_cost(body: bytes) -> float:
    """About how many microseconds `split_request` takes."""
    return len(body) / _BYTES_PER_MICROSECOND


def split_request(body: bytes, options: type[Asked]) -> tuple[dict[str, Any], list[msgspec.Raw]]:
    """Its other fields, which should be those of `options`; and its rows, which are not yet decoded."""
    try:
        fields = msgspec.structs.asdict(decode(body, _splitter(options)))
        rows = fields.pop("rows")
    except Invalid:
        # A field at a time, for an error that teaches.
        fields = decode(body, _FIELDS)
        if "rows" not in fields:
            raise Invalid("invalid_request", 'rows is required, as in {"rows": [{"carat": 0.7}]}') from None
        rows = decode(fields.pop("rows"), _ITEMS, "rows")
    return {name: decode(text, name=name) for name, text in fields.items() if text is not None}, rows


@cache
def _splitter(options: type[Asked]) -> msgspec.json.Decoder[Any]:
    fields: list[Any] = [
        ("rows", list[msgspec.Raw]),
        *((name, msgspec.Raw, None) for name in options.model_fields),
    ]
    return msgspec.json.Decoder(msgspec.defstruct("Request", fields, forbid_unknown_fields=True))


def read_rows(rows: list[msgspec.Raw], predictor: Predictor) -> Rows:
    plain = predictor.only_numbers and plain_numbers(rows, len(predictor.features))
    return plain or predictor.reader.read(each_decoded(rows))


def each_decoded(rows: list[msgspec.Raw]) -> Iterator[Any]:
    for index, row in enumerate(rows):
        try:
            yield ANY_JSON.decode(row)
        except ValueError, RecursionError:
            yield decode(row, name=f"row {index}")


def plain_numbers(rows: list[msgspec.Raw], width: int) -> Rows | None:
    """What `RowReader` would give, if each row is an array of `width` numbers. The decoder checks them."""
    packed, pack = bytearray(), struct.Struct(f"{width}d").pack
    try:
        for row in rows:
            packed += pack(*_NUMBERS.decode(row))
    except ValueError, struct.error:
        return None
    values = np.ndarray((len(rows), width), np.float64, packed)
    # This drops the sign of a zero.
    values += 0.0
    return Rows(values, {})


def json_answer(key: str, question: Question, served: Served, answer: Answer) -> Response:
    """With the results under `key`."""
    told = {
        "predictor": served.name,
        "version": served.version,
        "confidence": question.confidence,
        "guarantee": answer.guarantee,
        key: _by_row(answer.results),
        "warnings": answer.warnings,
    }
    if answer.state:
        told["state"] = answer.state
    return Response(encode(told), media_type="application/json")


def _by_row(results: Results) -> msgspec.Raw:
    """An array with an object for each row. Infinities become null."""
    result, pieces = _result_type(*results), []
    for start in range(0, len(results["prediction"]), _RESULTS_AT_ONCE):
        columns = [column[start : start + _RESULTS_AT_ONCE] for column in results.values()]
        cells = [column if isinstance(column, list) else column.tolist() for column in columns]
        pieces.append(encode([*map(result, *cells, strict=True)])[1:-1])
    return msgspec.Raw(b"[%b]" % b",".join(pieces))


@cache
def _result_type(*names: str) -> type[msgspec.Struct]:
    return msgspec.defstruct("Result", names, gc=False)
