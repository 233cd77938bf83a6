"""The two kinds of JSON object that cross the API, and the warning that any answer may carry."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator
from pydantic_core import from_json

from .errors import Invalid, quoted, suggestion

_MOST_EXPLAINED = 5


class Asked(BaseModel):
    """Part of a request. An unknown field is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)

    @classmethod
    def from_fields(cls, fields: object) -> Self:
        """Raises `Invalid`, where pydantic would raise its own error."""
        try:
            return cls.model_validate(fields)
        except ValidationError as error:
            raise invalid_request(error.errors()) from None

    @model_validator(mode="before")
    @classmethod
    def _known_fields(cls, given: Any) -> Any:
        known = cls.__pydantic_fields__
        for name in given if isinstance(given, dict) else ():
            if name not in known:
                raise ValueError(f"{quoted(name)} is not a field here; {suggestion(str(name), known)}")
        return given


class Told(BaseModel):
    """Part of an answer. An infinite number is written as null."""

    model_config = ConfigDict(
        frozen=True, use_attribute_docstrings=True, json_schema_serialization_defaults_required=True
    )

    def as_json(self) -> dict[str, Any]:
        """As plain data. `model_dump` would keep NaN and infinities."""
        plain: dict[str, Any] = from_json(self.model_dump_json())
        return plain


class Notice(Told):
    """A warning: the answer stands, and the reader should know this about it."""

    code: str
    message: str


def invalid_request(errors: Sequence[Mapping[str, Any]]) -> Invalid:
    """pydantic's findings as sentences that name the field, the rule and the value."""
    return Invalid("invalid_request", ". ".join(map(_explain, errors[:_MOST_EXPLAINED])))


def _explain(error: Mapping[str, Any]) -> str:
    # A step in brackets is the form that a union took, and no field.
    field = ".".join(str(step) for step in error["loc"] if not str(step).startswith("("))
    if error["type"] == "missing":
        return f"{field or 'the body'} is required"
    if error["type"] == "value_error":
        return f"{field}: {error['ctx']['error']}".removeprefix(": ")
    rule = error["msg"].removeprefix("Input ")
    value = "" if error["type"] in ("too_short", "too_long") else f", not {quoted(error['input'])}"
    return f"{field or 'the body'}: {rule[0].lower()}{rule[1:]}{value}"
