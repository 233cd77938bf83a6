"""How rows are put to a model server. Servers of one protocol differ, so calibration finds what works."""

from collections.abc import Callable, Sequence
from typing import Any, Literal

import msgspec
import numpy as np

from ...errors import Invalid, quoted
from ...parts import Part
from ...tables.cells import spelling
from ...tables.schema import Feature, Rows
from .tensors import Datatype

Layout = Literal["tensor", "tensors", "arrays", "objects", "tables", "dataframe_split", "inputs"]
Cells = Sequence[Sequence[Any]]
"""Row by row, as they are sent."""

_TRUTHS = {"false": False, "true": True}


class Input(Part):
    """A feature as the server takes it."""

    feature: Feature
    name: str
    datatype: Datatype
    flat: bool = False
    """Whether its own tensor has the shape [rows], and not [rows, 1]."""

    def cells(self, rows: Rows, position: int) -> list[Any]:
        """None or NaN, which are both sent as null, where a value is missing."""
        cells: list[Any] = rows.cells(position, self.feature).tolist()
        if self.feature.type == "number" and self.datatype.startswith("FP"):
            return cells
        return [None if cell is None or cell != cell else self._converted(cell) for cell in cells]

    def _converted(self, cell: Any) -> Any:
        if self.datatype == "BYTES":
            return spelling(cell)
        number = _TRUTHS.get(cell, cell)
        try:
            if self.datatype.startswith("FP"):
                return float(number)
            if (whole := (bool if self.datatype == "BOOL" else int)(number)) == float(number):
                return whole
        except TypeError, ValueError:
            pass
        raise Invalid(
            "invalid_value",
            f"column {quoted(self.feature.name)}: the upstream takes it as {self.datatype}, "
            f"which cannot hold {quoted(cell)}",
        )


class Form(Part):
    layout: Layout
    inputs: tuple[Input, ...]
    """In the `tensor` layout, all have the name and the type of that one tensor."""
    content_type: str | None = None
    """Tells MLServer and KServe what to make of the tensors."""
    asks: tuple[str, ...] = ()
    """The outputs to ask a V2 server for; by default, its own choice."""

    def cells(self, rows: Rows) -> list[tuple[Any, ...]]:
        return [*zip(*(each.cells(rows, at) for at, each in enumerate(self.inputs)), strict=True)]

    def body(self, cells: Cells) -> bytes:
        return msgspec.json.encode(_BODIES[self.layout](self, cells))

    @property
    def names(self) -> list[str]:
        return [each.name for each in self.inputs]


def natural_datatype(feature: Feature) -> Datatype:
    if feature.levels and np.isin(feature.levels, list(_TRUTHS)).all():
        return "BOOL"
    return "FP64" if feature.type == "number" else "BYTES"


def _tensor(form: Form, cells: Cells) -> dict[str, Any]:
    flat = [cell for row in cells for cell in row]
    return _inference(form, [_written(form.inputs[0], [len(cells), len(form.inputs)], flat)])


def _tensors(form: Form, cells: Cells) -> dict[str, Any]:
    columns = zip(form.inputs, zip(*cells, strict=True), strict=True)
    count = len(cells)
    return _inference(
        form, [_written(each, [count] if each.flat else [count, 1], data) for each, data in columns]
    )


def _written(tensor: Input, shape: list[int], data: Sequence[Any]) -> dict[str, Any]:
    return {"name": tensor.name, "shape": shape, "datatype": tensor.datatype, "data": data}


def _inference(form: Form, inputs: list[dict[str, Any]]) -> dict[str, Any]:
    request: dict[str, Any] = {"inputs": inputs}
    if form.content_type:
        request["parameters"] = {"content_type": form.content_type}
    if form.asks:
        request["outputs"] = [{"name": name} for name in form.asks]
    return request


def _objects(names: list[str], cells: Cells) -> list[dict[str, Any]]:
    return [dict(zip(names, row, strict=True)) for row in cells]


_BODIES: dict[Layout, Callable[[Form, Cells], dict[str, Any]]] = {
    "tensor": _tensor,
    "tensors": _tensors,
    "arrays": lambda _, cells: {"instances": cells},
    "objects": lambda form, cells: {"instances": _objects(form.names, cells)},
    # KServe's own servers make a data frame of each instance, so its values have to be lists.
    "tables": lambda form, cells: {"instances": _objects(form.names, [[[c] for c in row] for row in cells])},
    "dataframe_split": lambda form, cells: {"dataframe_split": {"columns": form.names, "data": cells}},
    "inputs": lambda _, cells: {"inputs": cells},
}
