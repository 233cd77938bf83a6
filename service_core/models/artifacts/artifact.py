"""A user's model as it is stored."""

from typing import Annotated, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from ...parts import Part, Stored
from ..model import CompiledModel
from .footprint import Footprint
from .signature import Signature

Library = Literal["scikit_learn", "xgboost", "lightgbm", "onnx"]


class Artifact(Part):
    format: Literal[1] = 1
    library: Library
    signature: Signature
    compiled: CompiledModel | None
    """Reads rows whose features are the signature's inputs."""
    why_not_compiled: str | None = None
    original: Annotated[NDArray[np.uint8], Stored(np.uint8)] = Field(
        default_factory=lambda: np.empty(0, np.uint8)
    )
    """The skops or ONNX file, where a library of this service can run it."""
    versions: dict[str, str] = {}  # noqa: RUF012
    """Of the libraries that wrote `original`."""
    footprint: Footprint | None = None
