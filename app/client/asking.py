"""A caller's arguments as parts of a request, checked by the API's own models before anything is sent."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

from pydantic_core import from_json, to_json

from service_core.errors import quoted
from service_core.shapes import Asked
from service_core.tables.options import ReadOptions

from .errors import ServiceError, as_the_service_would

Fields = dict[str, Any]


def checked(model: type[Asked], fields: Mapping[str, Any]) -> Fields:
    """As plain data. None means the default, and defaults are left to the service."""
    given = {name: value for name, value in fields.items() if value is not None}
    plain: Fields = from_json(to_json(given, fallback=_plain))
    with as_the_service_would():
        model.from_fields(plain)
    return plain


def take_reading(fields: Fields) -> Fields:
    """Removes the reader's options from `fields`, and gives them."""
    return {name: fields.pop(name) for name in ReadOptions.model_fields if name in fields}


def address(*steps: str | int) -> str:
    """A path in which each step stays one step."""
    for step in map(str, steps):
        # Servers decode a slash before they route, so no escape would keep these from another resource.
        if "/" in step or not step.strip("."):
            raise ServiceError("invalid_name", f"{quoted(step)} cannot be a name or an id")
    return "".join(f"/{quote(str(step), safe='', errors='replace')}" for step in steps)


def _plain(value: Any) -> Any:
    """NumPy's arrays and numbers, pandas' indices, and ranges."""
    return value.tolist() if hasattr(value, "tolist") else list(value)
