from typing import Literal

from .given import GivenModel


class OnnxModel(GivenModel):
    kind: Literal["onnx"] = "onnx"  # type: ignore[assignment]
