"""A question in the query string, as it comes with a file."""

import json
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Self

from pydantic import Field

from service_core.errors import Invalid
from service_core.predictors.answers import Question
from service_core.tables.options import ReadOptions

if TYPE_CHECKING:
    from starlette.datastructures import QueryParams


class BatchQuestion(ReadOptions, Question):
    keep: list[str] = Field(default=[])
    """Columns to copy to the results as they were written, such as ids."""

    @classmethod
    def parse(cls, query: QueryParams, body: Question | None = None) -> Self:
        """A list is its name repeated. A list or an object may also be written as JSON."""
        fields = {name: _value(name, query.getlist(name)) for name in query}
        for name, value in (body.model_dump(exclude_unset=True) if body else {}).items():
            if name in fields:
                raise Invalid("invalid_request", f"{name} is in both the body and the query string")
            fields[name] = value
        return cls.from_fields(fields)


_SCHEMAS: dict[str, dict[str, Any]] = BatchQuestion.model_json_schema()["properties"]
PARAMETERS = [{"name": name, "in": "query", "schema": schema} for name, schema in _SCHEMAS.items()]


def _value(name: str, texts: list[str]) -> Any:
    schema = _SCHEMAS.get(name, {})
    kinds = {each.get("type") for each in schema.get("anyOf", [schema])} - {"null"}
    if len(texts) > 1:
        return texts
    if texts[0].startswith(("[", "{")) and "string" not in kinds:
        with suppress(ValueError, RecursionError):
            return json.loads(texts[0])
    return texts if kinds == {"array"} else texts[0]
