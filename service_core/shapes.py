"""The two kinds of JSON object that cross the API, and the warning that any answer may carry."""

from pydantic import BaseModel, ConfigDict


class Asked(BaseModel):
    """Part of a request. An unknown field is an error."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True
    )


class Told(BaseModel):
    """Part of an answer. An infinite number is written as null."""

    model_config = ConfigDict(
        frozen=True, use_attribute_docstrings=True, json_schema_serialization_defaults_required=True
    )


class Notice(Told):
    """A warning: the answer stands, and the reader should know this about it."""

    code: str
    message: str
