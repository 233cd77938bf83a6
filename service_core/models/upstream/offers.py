"""The forms that a server may take rows in, the likeliest first."""

from collections.abc import Callable, Sequence
from typing import Any

import msgspec

from ...errors import Invalid, UpstreamFailed, listed, quoted
from ...tables.schema import Feature
from ..artifacts import signature
from .forms import Form, Input, Layout, natural_datatype
from .servers import ServerProtocol, Upstream
from .tensors import Datatype

_PROBABILITIES = "predict_proba"
"""MLServer gives labels unless it is asked for this output."""


class _Declared(msgspec.Struct):
    name: str
    datatype: Datatype
    shape: list[int]
    parameters: dict[str, Any] | None = None


class _Metadata(msgspec.Struct):
    inputs: list[_Declared] | None = None
    parameters: dict[str, Any] | None = None


def forms_to_try(upstream: Upstream, features: Sequence[Feature], *, classes: bool) -> list[Form]:
    inputs = tuple(Input(feature=each, name=each.name, datatype=natural_datatype(each)) for each in features)
    forms = _OFFERS[upstream.protocol](upstream, inputs)
    if classes and upstream.protocol == "kserve_v2":
        return [
            each for form in forms for each in (form.model_copy(update={"asks": (_PROBABILITIES,)}), form)
        ]
    return forms


def _kserve_v2(upstream: Upstream, inputs: tuple[Input, ...]) -> list[Form]:
    try:
        metadata = msgspec.json.decode(upstream.describe(), type=_Metadata)
    except UpstreamFailed, ValueError:
        # If the server is at fault, and not just without metadata, the next call says so.
        metadata = _Metadata()
    if metadata.inputs:
        return [_as_declared(metadata.inputs, metadata.parameters or {}, inputs)]
    columns = Form(layout="tensors", inputs=inputs, content_type="pd")
    if _has_text(inputs):
        return [columns]
    return [Form(layout="tensor", inputs=_retyped(inputs, name="input-0", datatype="FP64")), columns]


def _as_declared(declared: list[_Declared], parameters: dict[str, Any], inputs: tuple[Input, ...]) -> Form:
    names, first = [each.feature.name for each in inputs], declared[0]
    if len(declared) == 1 and (len(inputs) > 1 or len(first.shape) > 1):
        # Some servers give the shape of one row, and most that of a batch.
        if first.shape and first.shape[-1] not in (-1, len(inputs)):
            raise Invalid(
                "feature_mismatch",
                f"the upstream takes the tensor {quoted(first.name)} of shape {first.shape}, and there are "
                f"{len(names):,} features: {listed(names)}; set `features` to the model's, in its order",
            )
        return Form(layout="tensor", inputs=_retyped(inputs, name=first.name, datatype=first.datatype))
    wanted = tuple(signature.Input(name=each.name if len(declared) > 1 else None) for each in declared)
    columns = signature.Signature(task="regression", inputs=wanted, outputs=1).columns(names, names)
    tensor_of = dict(zip(columns, declared, strict=True))
    return Form(
        layout="tensors",
        inputs=tuple(
            Input(feature=each.feature, name=its.name, datatype=its.datatype, flat=len(its.shape) < 2)
            for each, its in zip(inputs, map(tensor_of.__getitem__, names), strict=True)
        ),
        content_type=None if "content_type" in parameters else "pd",
    )


def _kserve_v1(_: Upstream, inputs: tuple[Input, ...]) -> list[Form]:
    named: list[Layout] = ["objects", "tables"]
    layouts: list[Layout] = [*named, "arrays"] if _has_text(inputs) else ["arrays", *named]
    return [Form(layout=layout, inputs=inputs) for layout in layouts]


def _mlflow(_: Upstream, inputs: tuple[Input, ...]) -> list[Form]:
    layouts: list[Layout] = ["dataframe_split"] if _has_text(inputs) else ["dataframe_split", "inputs"]
    return [Form(layout=layout, inputs=inputs) for layout in layouts]


def _has_text(inputs: tuple[Input, ...]) -> bool:
    return any(each.datatype == "BYTES" for each in inputs)


def _retyped(inputs: tuple[Input, ...], **tensor: str) -> tuple[Input, ...]:
    return tuple(each.model_copy(update=tensor) for each in inputs)


_OFFERS: dict[ServerProtocol, Callable[[Upstream, tuple[Input, ...]], list[Form]]] = {
    "kserve_v2": _kserve_v2,
    "kserve_v1": _kserve_v1,
    "mlflow": _mlflow,
}
