"""How deeply a request's JSON may nest. Whatever reads it later recurses, and has a limit of its own."""

from typing import Any

from service_core.errors import Invalid

MAX_DEPTH = 64


def too_deep(name: str) -> Invalid:
    return Invalid("invalid_request", f"{name} is nested too deeply; the limit is {MAX_DEPTH} levels")


def within_depth(value: Any, name: str) -> Any:
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        if not (nests := [each for each in level if type(each) in (dict, list)]):
            return value
        level = [inner for each in nests for inner in (each.values() if type(each) is dict else each)]
    raise too_deep(name)
