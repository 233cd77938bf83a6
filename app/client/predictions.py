"""Rows to a predictor and back, and feedback on them."""

import json
import secrets
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import httpx
import numpy as np
from pydantic_core import to_json

from service_core.predictors.answers import Question, Summary

from ..media_types import MEDIA_TYPES
from ..queries import BatchQuestion
from .analysis import with_values
from .asking import Fields, address, checked
from .connection import Connection
from .errors import ServiceError
from .resources import File, Predictors, format_for, replacing
from .tables import Records, as_body, as_polars, dataset_id, few_rows, is_file, like, like_rows

if TYPE_CHECKING:
    import polars as pl

    from service_core.predictors.feedback_terms import Receipt


_ROW_ID = "giveortake row id"
_UNBOUNDED = {"lower": -np.inf, "upper": np.inf}


@dataclass(frozen=True)
class Answer[Frame]:
    results: Frame
    summary: Summary
    """The version that answered, its guarantee, warnings and state."""


class _Answered(Summary):
    rows: int = 0
    results: list[Fields]


@dataclass(frozen=True)
class Asker:
    connection: Connection
    predictors: Predictors

    def answer(self, name: str, table: Any, options: Fields) -> Answer[Any]:
        if options.keys() <= Question.model_fields.keys() and (rows := few_rows(table)):
            try:
                return self._by_json(name, table, rows, options)
            except ServiceError as error:
                # A file's cells may be written in more ways, such as 1,234.5 and 31/01/2024.
                if error.code != "invalid_value":
                    raise
        return self._by_arrow(name, table, options)

    def _by_json(self, name: str, table: Any, rows: Records, options: Fields) -> Answer[Any]:
        body = to_json(checked(Question, options) | {"rows": rows})
        path, headers = address("predictors", name, "predict"), {"Content-Type": MEDIA_TYPES["json"]}
        answer = self.connection.read(_Answered, "POST", path, body=body, headers=headers, repeatable=True)
        results = [
            result | {end: far for end, far in _UNBOUNDED.items() if result.get(end, 0) is None}
            for result in answer.results
        ]
        return Answer(like_rows(table, results), Summary.model_validate(dict(answer) | {"rows": len(rows)}))

    def _by_arrow(self, name: str, table: Any, options: Fields) -> Answer[Any]:
        import polars as pl
        from arro3.io import read_ipc_stream

        content = self._predict(name, table, options, MEDIA_TYPES["arrow_stream"]).content
        # The headers may only count some of the warnings. The file has them all.
        summary = Summary.model_validate_json(read_ipc_stream(content).schema.metadata_str["giveortake"])
        self.connection.tell(summary.warnings)
        results = pl.read_ipc_stream(content)
        if "set" not in results.columns[results.columns.index("prediction") :]:
            # Compared with NaN or null, a true value would seem to lie outside an unbounded interval.
            results = results.with_columns(pl.col(end).fill_null(far) for end, far in _UNBOUNDED.items())
        return Answer(like(table, results), summary)

    def write(self, name: str, table: Any, file: File, options: Fields) -> Summary:
        accept = MEDIA_TYPES[format_for(file)]
        with replacing(file) as draft:
            headers = self._predict(name, table, options, accept, draft).headers
        texts = {
            field: text for field in Summary.model_fields if (text := headers.get(f"giveortake-{field}"))
        }
        summary = Summary.model_validate(
            texts | {each: json.loads(texts[each]) for each in ("guarantee", "warnings")}
        )
        self.connection.tell(summary.warnings)
        return summary

    def feed(self, name: str, table: Any, target: Any, ids: Any, options: Fields) -> Receipt:
        from service_core.predictors.feedback_terms import FileOptions, Receipt

        query, names = checked(FileOptions, options), None
        if ids is not None and "id_column" in query:
            raise ServiceError("invalid_request", "give ids or id_column, not both")
        if target is not None or _is_unnamed(table):
            described = self.predictors.get(name, query.get("version"))
            names = [feature.name for feature in described.features]
            if target is None:
                table = as_polars(table, [*names, described.target])
            else:
                table = with_values(table, described.target, target, names)
        if ids is None and "id_column" not in query and not (is_file(table) or dataset_id(table)):
            # Ids of its own let the client send the rows again if the answer is lost.
            ids = _new_ids(len(table := as_polars(table)))
        if ids is not None:
            table, query["id_column"] = with_values(table, _ROW_ID, ids), _ROW_ID
        path, body = address("predictors", name, "feedback"), self._body(table, None)
        return self.connection.read(
            Receipt, "POST", path, body=body, query=query, repeatable="id_column" in query
        )

    def _predict(
        self, name: str, table: Any, options: Fields, accept: str, into: Path | None = None
    ) -> httpx.Response:
        if isinstance(options.get("keep"), str):
            options["keep"] = [options["keep"]]
        query, names = checked(BatchQuestion, options), None
        if _is_unnamed(table):
            described = self.predictors.get(name, query.get("version"))
            # Another version might take its features in another order.
            names, query["version"] = [feature.name for feature in described.features], described.version
        # As JSON, a list of one name cannot be mistaken for anything else.
        query = {
            field: json.dumps(value) if isinstance(value, list) else value for field, value in query.items()
        }
        path, body = address("predictors", name, "predict"), self._body(table, names)
        return self.connection.send("POST", path, body, query, {"Accept": accept}, into, repeatable=True)

    def _body(self, table: Any, names: list[str] | None) -> bytes | Path:
        if key := dataset_id(table):
            return self.connection.send(
                "GET", address("datasets", key, "file"), query={"format": "parquet"}
            ).content
        return as_body(table, names)


def _new_ids(count: int) -> pl.Series:
    """Short and in order, since the service then stores them soonest."""
    import polars as pl

    rows = pl.int_range(count, eager=True).cast(pl.String).str.zfill(len(str(count)))
    return f"{secrets.token_urlsafe(12)}-" + rows


def _is_unnamed(table: object) -> bool:
    return isinstance(table, np.ndarray) and not table.dtype.names
