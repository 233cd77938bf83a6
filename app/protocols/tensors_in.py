"""A KServe V2 inference request, read into a question and rows."""

import math
import struct
from dataclasses import dataclass
from typing import Any, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from service_core.errors import Invalid, listed, quoted
from service_core.models.upstream.lax_json import nan_as_null, pieces
from service_core.models.upstream.tensors import Tensor
from service_core.predictors.answers import Question
from service_core.predictors.served import Served
from service_core.tables.schema import Rows

from ..bodies import decode
from ..problems import Malformed
from .requests import question_of

HEADER_LENGTH = "Inference-Header-Content-Length"
# What tritonclient and MLServer's codecs add. Any other unknown parameter may be a misspelt confidence.
_OF_THE_PROTOCOL = {"binary_data_output", "content_type", "headers", "priority", "timeout"}


class Wanted(msgspec.Struct):
    name: str
    parameters: dict[str, Any] | None = None


class _Header(msgspec.Struct, forbid_unknown_fields=True):
    inputs: list[Tensor]
    id: str | None = None
    parameters: dict[str, Any] | None = None
    outputs: list[Wanted] | None = None
    model_name: str | None = None
    """KServe's own client repeats it here."""


_HEADER = msgspec.json.Decoder(_Header)


@dataclass(frozen=True)
class Inference:
    question: Question
    inputs: list[Tensor]
    id: str | None
    outputs: list[Wanted]
    """Empty for all of them."""
    binary: bool
    """Whether an output is binary, unless it says otherwise."""

    @classmethod
    def parse(cls, body: bytes, header_length: str | None, version: str | None) -> Self:
        """`version` is the one in the path."""
        length = len(body) if header_length is None else _length(header_length, len(body))
        header: _Header = decode(nan_as_null(body[:length]), _HEADER)
        _attach(header.inputs, memoryview(body)[length:])
        if len({tensor.name for tensor in header.inputs}) < max(len(header.inputs), 1):
            raise Invalid("invalid_tensor", "inputs must hold one tensor or more, with different names")
        parameters = header.parameters or {}
        fields = {name: value for name, value in parameters.items() if name not in _OF_THE_PROTOCOL}
        if version and str(fields.setdefault("version", version)) != version:
            raise Invalid("invalid_request", "the path and `parameters` name different versions")
        binary = parameters.get("binary_data_output") is True
        return cls(question_of(fields), header.inputs, header.id, header.outputs or [], binary)

    @property
    def count(self) -> int:
        return (self.inputs[0].shape or [1])[0]

    def read(self, served: Served) -> Rows:
        return self._matrix(served) if len(self.inputs) == 1 else self._columns(served)

    def _matrix(self, served: Served) -> Rows:
        (tensor,), features = self.inputs, served.predictor.features
        width = len(features)
        one_row = tensor.shape == [width] and all(feature.name != tensor.name for feature in features)
        if not (tensor.shape[1:] == [width] or one_row or len(tensor.shape) == width == 1):
            raise tensor.fault(
                f"must have the shape [rows, {width}], or come with one tensor for each other column: "
                + listed(feature.name for feature in features)
            )
        if not served.predictor.only_numbers or (numbers := _numbers(tensor)) is None:
            return served.predictor.reader.read(zip(*[tensor.cells()] * width, strict=True))
        if np.isinf(numbers).any():
            raise tensor.fault(f"is infinite in row {np.isinf(numbers).argmax() // width}; NaN means missing")
        # Adding 0 drops the sign of a zero, as reading any other format does.
        return Rows(np.add(numbers, 0.0, dtype=np.float64).reshape(-1, width), {})

    def _columns(self, served: Served) -> Rows:
        for tensor in self.inputs:
            if tensor.shape not in ([self.count], [self.count, 1]):
                raise tensor.fault(f"is a column, so it needs the shape [{self.count}] or [{self.count}, 1]")
        predictor, tensors = served.predictor, {tensor.name: tensor for tensor in self.inputs}
        if predictor.only_numbers and tensors.keys() == {feature.name for feature in predictor.features}:
            columns = [_numbers(tensors[feature.name]) for feature in predictor.features]
            if len(sound := [each for each in columns if each is not None]) == len(columns):
                values = np.stack(sound, axis=1, dtype=np.float64)
                if not np.isinf(values).any():
                    return Rows(np.add(values, 0.0, out=values), {})
        rows = zip(*(tensor.cells() for tensor in self.inputs), strict=True)
        return predictor.reader.read_under(list(tensors), rows)


def _numbers(tensor: Tensor) -> NDArray[Any] | None:
    """The flat array of a tensor that holds only numbers. Any other is read, or refused, a cell at a time."""
    if tensor.binary_size is not None:
        return None if tensor.datatype == "BOOL" else tensor.numbers()
    packed = bytearray()
    try:
        for piece in pieces(tensor.data):
            packed += struct.pack(f"{len(piece)}d", *msgspec.convert(piece, list[float]))
    except ValueError, OverflowError, RecursionError:
        return None
    return numbers if len(numbers := np.frombuffer(packed)) == math.prod(tensor.shape) else None


def _length(text: str, most: int) -> int:
    if not (text.isdecimal() and len(text) < 20 and int(text) <= most):
        raise Malformed("malformed_body", f"{HEADER_LENGTH} must be from 0 to {most:,}, not {quoted(text)}")
    return int(text)


def _attach(tensors: list[Tensor], binary: memoryview) -> None:
    """Give each binary tensor its bytes, which follow the JSON in the same order."""
    for tensor in tensors:
        if (size := tensor.binary_size) is not None:
            if type(size) is not int or not 0 <= size <= len(binary):
                raise tensor.fault(
                    f"has a binary_data_size of {quoted(size)}, with {len(binary):,} bytes left"
                )
            tensor.data, binary = msgspec.Raw(binary[:size]), binary[size:]
    if binary:
        raise Malformed("malformed_body", f"the body's last {len(binary):,} bytes belong to no tensor")
