"""Increasing functions of a target. An interval for the transformed target maps back end by end."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from ..arrays import Floats

TransformName = Literal["log", "log1p", "sqrt"]

# Past this, an exponential is infinite, which would read as an unbounded end.
_LARGEST_POWER = 700


@dataclass(frozen=True)
class Transform:
    function: Callable[[Floats], Any]
    inverse: Callable[[Floats], Any]
    domain: str

    def apply(self, values: Floats) -> Floats:
        """Not finite outside the domain."""
        with np.errstate(all="ignore"):
            return np.asarray(self.function(values))


def _capped(values: Floats) -> Floats:
    return np.where(np.isinf(values), values, np.minimum(values, _LARGEST_POWER))


TRANSFORMS: dict[TransformName, Transform] = {
    "log": Transform(np.log, lambda values: np.exp(_capped(values)), "above 0"),
    "log1p": Transform(np.log1p, lambda values: np.expm1(_capped(values)), "above -1"),
    "sqrt": Transform(np.sqrt, lambda values: np.maximum(values, 0) ** 2, "0 or more"),
}
