"""An answer as a KServe V2 inference response: a tensor for each column of the results."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import msgspec
import numpy as np
from fastapi import Response
from numpy.typing import NDArray

from service_core.errors import Invalid, quoted, suggestion
from service_core.models.upstream.tensors import as_binary, datatype_of
from service_core.predictors.answers import Answer
from service_core.predictors.served import Served

from ..json_rows import encode
from .tensors_in import HEADER_LENGTH, Inference, Wanted

_DTYPES: dict[type, type] = {bool: np.bool_, int: np.int64, float: np.float64}
_ROWS_AT_ONCE = 2000


@dataclass(frozen=True)
class Output:
    datatype: str
    cells: NDArray[Any] | list[str]

    @classmethod
    def of(cls, column: NDArray[Any] | list[Any]) -> Self:
        """Labels keep their type. What no tensor can hold, such as sets of many sizes, is JSON text."""
        if isinstance(column, list) and len(kinds := set(map(type, column))) == 1 and kinds <= set(_DTYPES):
            column = np.array(column, _DTYPES[kinds.pop()])
        if isinstance(column, np.ndarray):
            return cls(datatype_of(column), column)
        return cls("BYTES", [cell if type(cell) is str else encode(cell).decode() for cell in column])

    @property
    def shape(self) -> list[int]:
        return list(self.cells.shape) if isinstance(self.cells, np.ndarray) else [len(self.cells)]

    def as_json(self) -> msgspec.Raw:
        """Infinities become null."""
        pieces = (each if isinstance(each, list) else each.ravel().tolist() for each in self._pieces())
        return msgspec.Raw(b"[%b]" % b",".join([encode(piece)[1:-1] for piece in pieces]))

    def _pieces(self) -> Iterator[NDArray[Any] | list[str]]:
        return (self.cells[at : at + _ROWS_AT_ONCE] for at in range(0, len(self.cells), _ROWS_AT_ONCE))


def respond(asked: Inference, served: Served, answer: Answer) -> Response:
    tensors: list[dict[str, Any]] = []
    binaries = []
    for wanted in asked.outputs or map(Wanted, answer.results):
        if wanted.name not in answer.results:
            hint = suggestion(wanted.name, answer.results)
            raise Invalid("unknown_output", f"there is no output named {quoted(wanted.name)}; {hint}")
        if any(tensor["name"] == wanted.name for tensor in tensors):
            raise Invalid("invalid_request", f"outputs: {quoted(wanted.name)} is listed twice")
        output = Output.of(answer.results[wanted.name])
        tensor: dict[str, Any] = {"name": wanted.name, "datatype": output.datatype, "shape": output.shape}
        if (wanted.parameters or {}).get("binary_data", asked.binary):
            binaries.append(as_binary(output.cells))
            tensor["parameters"] = {"binary_data_size": len(binaries[-1])}
        else:
            tensor["data"] = output.as_json()
        tensors.append(tensor)
    header = encode(
        {
            "model_name": served.name,
            "model_version": str(served.version),
            **({} if asked.id is None else {"id": asked.id}),
            "parameters": _parameters(asked, answer),
            "outputs": tensors,
        }
    )
    if not binaries:
        return Response(header, media_type="application/json")
    headers = {HEADER_LENGTH: str(len(header))}
    return Response(b"".join([header, *binaries]), headers=headers, media_type="application/octet-stream")


def _parameters(asked: Inference, answer: Answer) -> dict[str, Any]:
    """The protocol allows text, numbers and booleans here, so anything else is JSON text."""
    told = {
        "confidence": asked.question.confidence,
        **vars(answer.guarantee),
        "warnings": answer.warnings,
        "state": answer.state,
    }
    return {
        name: value if isinstance(value, str | int | float) else encode(value).decode()
        for name, value in told.items()
        if value is not None
    }
