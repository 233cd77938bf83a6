"""What a stored model's validators ask. Kernels check no index, so all their safety rests on these."""

from collections.abc import Sized
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

Width = Annotated[int, Field(ge=0, le=1_000_000)]
"""A number of columns."""


def require(holds: object, fault: str) -> None:
    if not holds:
        raise ValueError(fault)


def require_below(indices: NDArray[Any], limit: int | NDArray[Any], what: str) -> None:
    require(((indices >= 0) & (indices < limit)).all(), f"{what} is out of range")


def require_finite(*arrays: NDArray[Any]) -> None:
    require(all(np.isfinite(array).all() for array in arrays), "a number is not finite")


def require_same_length(*arrays: Sized) -> None:
    require(len({len(array) for array in arrays}) == 1, "arrays that go together differ in length")
