"""About how much memory a loaded predictor holds. Its file may be compressed, and serving derives more."""

import io
import sys
import zipfile
from collections.abc import Iterable
from dataclasses import is_dataclass

import numpy as np
from pydantic import BaseModel

from ..parts import unpacked_size


def loaded_size(part: BaseModel, packed: bytes) -> int:
    """The file's size stands in for a model that its own library holds, where `weigh` cannot look."""
    with zipfile.ZipFile(io.BytesIO(packed)) as archive:
        return max(unpacked_size(archive), weigh(part))


def weigh(part: BaseModel) -> int:
    """The bytes of its fields and cached properties, all the way down."""
    seen: dict[int, object] = {}
    waiting: list[object] = [part]
    while waiting:
        if id(value := waiting.pop()) not in seen:
            seen[id(value)] = value
            waiting += _contents(value)
    return sum(each.nbytes if isinstance(each, np.ndarray) else sys.getsizeof(each) for each in seen.values())


def _contents(value: object) -> Iterable[object]:
    # Copied, since requests add to these meanwhile.
    if isinstance(value, dict):
        return [*value.keys(), *value.values()]
    if isinstance(value, list | tuple | set | frozenset):
        return [*value]
    if isinstance(value, BaseModel) or is_dataclass(value):
        return [getattr(value, "__dict__", None)]
    return ()
