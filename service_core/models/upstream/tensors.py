"""The tensors of KServe V2, as JSON and in Triton's binary form. Both directions use them."""

import math
import struct
from collections.abc import Iterator
from itertools import chain
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from ...errors import Invalid, quoted
from .lax_json import pieces

Datatype = Literal[
    "BOOL", "BYTES", "FP16", "FP32", "FP64",
    "INT8", "INT16", "INT32", "INT64", "UINT8", "UINT16", "UINT32", "UINT64",
]  # fmt: skip

_DTYPES: dict[str, np.dtype[Any]] = {
    "BOOL": np.dtype(bool),
    **{f"FP{bits}": np.dtype(f"<f{bits // 8}") for bits in (16, 32, 64)},
    **{f"INT{bits}": np.dtype(f"<i{bits // 8}") for bits in (8, 16, 32, 64)},
    **{f"UINT{bits}": np.dtype(f"<u{bits // 8}") for bits in (8, 16, 32, 64)},
}
_DATATYPES = {dtype: datatype for datatype, dtype in _DTYPES.items()}
_LENGTH = struct.Struct("<I")
_PIECE_CELLS = 4096


class Tensor(msgspec.Struct):
    """As it arrives. Its data is not decoded until it is read."""

    name: str
    shape: Annotated[list[Annotated[int, msgspec.Meta(ge=0, le=2**40)]], msgspec.Meta(max_length=32)]
    datatype: Datatype
    parameters: dict[str, Any] | None = None
    data: msgspec.Raw = msgspec.Raw()
    """A JSON array, or the bytes of a binary tensor."""

    @property
    def binary_size(self) -> Any:
        return (self.parameters or {}).get("binary_data_size")

    def numbers(self) -> NDArray[Any] | None:
        """The flat array of a binary tensor of numbers, without a copy."""
        if self.binary_size is None or self.datatype == "BYTES":
            return None
        dtype = _DTYPES[self.datatype]
        if len(self.data) != (size := math.prod(self.shape) * dtype.itemsize):
            raise self.fault(f"needs {size:,} bytes of {self.datatype}, and has {len(self.data):,}")
        return np.frombuffer(memoryview(self.data), dtype)

    def cells(self) -> Iterator[Any]:
        """Row by row, as JSON values; NaN is None. Raises unless there are as many as the shape says."""
        return chain.from_iterable(self._counted())

    def fault(self, fault: str) -> Invalid:
        return Invalid("invalid_tensor", f"the tensor {quoted(self.name)} of shape {self.shape} {fault}")

    def _counted(self) -> Iterator[list[Any]]:
        left = count = math.prod(self.shape)
        try:
            for piece in self._json_pieces() if self.binary_size is None else self._binary_pieces():
                if (left := left - len(piece)) < 0:
                    break
                yield piece
        except (ValueError, RecursionError, struct.error) as error:
            raise self.fault(f"has `data` that cannot be read ({error})") from None
        if left:
            raise self.fault(f"needs {count:,} values, and has {'more' if left < 0 else count - left}")

    def _json_pieces(self) -> Iterator[list[Any]]:
        for piece in pieces(self.data):
            for size in self.shape[1:]:
                if not piece or type(piece[0]) is not list:
                    break
                if any(type(row) is not list or len(row) != size for row in piece):
                    raise self.fault("has `data` that is nested in another shape")
                piece = [*chain.from_iterable(piece)]
            yield piece

    def _binary_pieces(self) -> Iterator[list[Any]]:
        if (numbers := self.numbers()) is None:
            yield from _texts(memoryview(self.data))
            return
        for start in range(0, len(numbers), _PIECE_CELLS):
            yield [cell if cell == cell else None for cell in numbers[start : start + _PIECE_CELLS].tolist()]


def datatype_of(array: NDArray[Any]) -> str:
    return _DATATYPES[array.dtype]


def as_binary(cells: NDArray[Any] | list[str]) -> bytes:
    if isinstance(cells, np.ndarray):
        return cells.tobytes()
    return b"".join([_LENGTH.pack(len(text := cell.encode())) + text for cell in cells])


def _texts(binary: memoryview) -> Iterator[list[str]]:
    """Each stands after its length."""
    at = 0
    while at < len(binary):
        piece: list[str] = []
        while at < len(binary) and len(piece) < _PIECE_CELLS:
            start = at + _LENGTH.size
            if (at := start + _LENGTH.unpack_from(binary, at)[0]) > len(binary):
                raise ValueError("a text runs past its end")
            piece.append(str(binary[start:at], "utf-8"))
        yield piece
