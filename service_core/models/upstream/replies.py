"""What a model server answered, as named outputs with a row for each row that was sent."""

from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np

from ...arrays import Floats
from ...errors import Invalid, listed, quoted
from .lax_json import nan_as_null
from .servers import Upstream
from .tensors import Tensor

Outputs = dict[str, list[Any]]
"""Each output's values, row after row."""


class _Inference(msgspec.Struct):
    outputs: list[Tensor]


class _Predictions(msgspec.Struct):
    predictions: list[Any]


def ask(upstream: Upstream, body: bytes, count: int) -> Outputs:
    """`body` holds `count` rows."""
    reply = nan_as_null(upstream.predict(body))
    try:
        outputs = (_tensors if upstream.protocol == "kserve_v2" else _predictions)(reply, count)
        if not outputs or not all(outputs.values()):
            raise ValueError("it holds no values")
    except (ValueError, RecursionError, Invalid) as error:
        fault = f"gave an answer that does not fit {upstream.protocol} and the {count:,} rows sent: {error}"
        raise upstream.failure("upstream_malformed", fault) from None
    return outputs


def is_numeric(values: list[Any]) -> bool:
    kinds = {*map(type, values)} - {float, type(None)}
    return not kinds or (kinds == {int} and all(abs(value or 0) < 1e308 for value in values))


def side_by_side(upstream: Upstream, outputs: Outputs, names: Sequence[str], count: int) -> Floats:
    """[count, values in a row]. Null is NaN."""
    for name in names:
        if name not in outputs:
            fault = f"gave the outputs {listed(outputs)}, and not {quoted(name)}"
            raise upstream.failure("upstream_malformed", fault)
        if not is_numeric(outputs[name]):
            raise upstream.failure(
                "upstream_malformed", f"gave something other than numbers as {quoted(name)}"
            )
    return np.hstack([np.array(outputs[name], np.float64).reshape(count, -1) for name in names])


def _tensors(reply: bytes, count: int) -> Outputs:
    tensors = msgspec.json.decode(reply, type=_Inference).outputs
    for tensor in tensors:
        if tensor.shape[:1] != [count]:
            raise ValueError(f"the output {quoted(tensor.name)} has the shape {tensor.shape}")
    return {tensor.name: [*tensor.cells()] for tensor in tensors}


def _predictions(reply: bytes, count: int) -> Outputs:
    rows = msgspec.json.decode(reply, type=_Predictions).predictions
    if len(rows) != count:
        raise ValueError(f"it has {len(rows):,} predictions")
    if not all(type(row) is dict for row in rows):
        return {"predictions": _flat(rows)}
    return {name: _flat([row.get(name) for row in rows]) for name in rows[0]}


def _flat(rows: list[Any]) -> list[Any]:
    widths = {len(row) if type(row) is list else None for row in rows}
    if len(widths) > 1:
        raise ValueError("its predictions differ in length")
    return rows if widths == {None} else [cell for row in rows for cell in row]
