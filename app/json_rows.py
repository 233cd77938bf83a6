"""Rows in and results out as JSON, a little at a time.

One call that decodes or encodes a large request would hold the GIL throughout, and stall every small one.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import msgspec

from service_core.errors import Invalid
from service_core.predictors.answers import Question, Results
from service_core.predictors.served import Served
from service_core.tables.schema import Rows

from .bodies import ANY_JSON, decode

_FIELDS = msgspec.json.Decoder(dict[str, msgspec.Raw])
_ITEMS = msgspec.json.Decoder(list[msgspec.Raw])
# A list of objects is a file, and so is a CSV header like `[id],[price]`.
_OPENING = re.compile(rb'(\xef\xbb\xbf)?\s*(\{|\[\s*[\[\]"\d-]|$)')
_JSON_LINES = re.compile(rb"\}[ \t\r]*\n\s*\{")
_BYTES_PER_MICROSECOND = 500
_RESULTS_AT_ONCE = 500
_PLAIN_QUESTION = Question()

encode = msgspec.json.Encoder(enc_hook=vars).encode


@dataclass(frozen=True)
class JsonRequest:
    question: Question
    rows: list[msgspec.Raw]
    """Not yet decoded."""

    @staticmethod
    def begins(opening: bytes) -> bool:
        """Whether a body that begins so is meant as one, rightly or not, and is no file of rows."""
        return bool(_OPENING.match(opening)) and not (b"\n" in opening and _JSON_LINES.search(opening))

    @staticmethod
    def cost(body: bytes) -> float:
        """About how many microseconds `parse` takes."""
        return len(body) / _BYTES_PER_MICROSECOND

    @classmethod
    def parse(cls, body: bytes) -> Self:
        asked, rows = split_request(body)
        return cls(Question.from_fields(asked) if asked else _PLAIN_QUESTION, rows)

    def read(self, served: Served) -> Rows:
        return served.predictor.reader.read(self.decoded())

    def decoded(self) -> Iterator[Any]:
        return each_decoded(self.rows)


def split_request(body: bytes) -> tuple[dict[str, Any], list[msgspec.Raw]]:
    """Its other fields, and its rows, which are not yet decoded."""
    fields = decode(body, _FIELDS)
    if (rows := fields.pop("rows", None)) is None:
        raise Invalid("invalid_request", 'rows is required, as in {"rows": [{"carat": 0.7}]}')
    return {name: decode(text, name=name) for name, text in fields.items()}, decode(rows, _ITEMS, "rows")


def each_decoded(rows: list[msgspec.Raw]) -> Iterator[Any]:
    for index, row in enumerate(rows):
        try:
            yield ANY_JSON.decode(row)
        except ValueError, RecursionError:
            yield decode(row, name=f"row {index}")


def results_as_json(results: Results) -> msgspec.Raw:
    """An array with an object for each row. Infinities become null."""
    names, pieces = list(results), []
    for start in range(0, len(results[names[0]]), _RESULTS_AT_ONCE):
        columns = [column[start : start + _RESULTS_AT_ONCE] for column in results.values()]
        cells = [column if isinstance(column, list) else column.tolist() for column in columns]
        pieces.append(encode([dict(zip(names, row, strict=True)) for row in zip(*cells, strict=True)])[1:-1])
    return msgspec.Raw(b"[%b]" % b",".join(pieces))
