"""An ONNX file opened in onnxruntime: which columns feed it, and which output is its answer."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..arrays import Floats
from ..errors import Invalid, Unavailable, listed, quoted
from ..tables.schema import Feature, Rows
from .onnx_graph import class_labels, has_external_data

_FLOATS = {"tensor(float)": "float32", "tensor(double)": "float64", "tensor(float16)": "float16"}
_WHOLE = {f"tensor({sign}int{bits})": f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)}
_TYPES = {**_FLOATS, **_WHOLE, "tensor(bool)": "bool", "tensor(string)": "object"}
_BLOCK_ROWS = 4_096
_MOST_FEATURES = 1_000_000


@dataclass(frozen=True)
class Feed:
    """One of the graph's inputs."""

    name: str
    dtype: np.dtype[Any]
    columns: range
    flat: bool
    """Whether it is [rows] and not [rows, columns]."""

    def tensor(self, rows: Rows, features: Sequence[Feature]) -> NDArray[Any]:
        if self.dtype == object:
            tensor = np.column_stack([rows.cells(at, features[at]) for at in self.columns])
            tensor[np.isnan(rows.values[:, self.columns])] = ""
        else:
            values = rows.values[:, self.columns.start : self.columns.stop]
            with np.errstate(all="ignore"):
                tensor = values.astype(self.dtype, order="C")
            if self.dtype.kind != "f" and len(changed := np.argwhere(tensor != values)):
                row, at = changed[0]
                value = "a missing value" if np.isnan(values[row, at]) else f"{values[row, at]:.12g}"
                raise Invalid(
                    "invalid_value",
                    f"column {quoted(features[self.columns[at]].name)}: "
                    f"the model takes {self.dtype}, which cannot hold {value}",
                )
        return tensor.ravel() if self.flat else tensor


class Session:
    """Runs on one thread, and reads nothing but `file`. Threads can share it."""

    def __init__(self, file: bytes) -> None:
        library = runtime()
        self.version: str = library.__version__
        options = library.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4
        options.add_session_config_entry("session.load_model_format", "ONNX")
        try:
            if has_external_data(file):
                raise _unsupported("its weights are in other files; save it as one, with no external data")
            self._session = library.InferenceSession(file, options, providers=["CPUExecutionProvider"])
            self.labels = class_labels(file)
        except Invalid, MemoryError:
            raise
        except Exception as error:  # onnxruntime's errors have no common class.
            raise Invalid(
                "damaged_model",
                f"onnxruntime {self.version} cannot load the file. It is damaged or cut short, "
                f"or needs a later version or a custom operator ({_gist(error)})",
            ) from None
        inputs, outputs = self._session.get_inputs(), self._session.get_outputs()
        self.feeds = _feeds(inputs)
        self._block = 1 if any(each.shape[0] == 1 for each in inputs) else _BLOCK_ROWS
        self._output = _answering(outputs)
        self._width = self._width_of(self._output)
        # A classifier of two classes may give only the second's probability.
        gives_labels = any(each.type not in _FLOATS for each in outputs)
        self.outputs = max(self._width, 2) if gives_labels else self._width

    def answer(self, rows: Rows, features: Sequence[Feature]) -> Floats:
        """[rows, outputs]"""
        answers = np.empty((len(rows), self._width))
        for start in range(0, len(rows), self._block):
            block = slice(start, start + self._block)
            answers[block] = self._run(rows.take(block), features)
        return answers if self._width == self.outputs else np.hstack([1 - answers, answers])

    def _run(self, rows: Rows, features: Sequence[Feature]) -> Floats:
        tensors = {feed.name: feed.tensor(rows, features) for feed in self.feeds}
        try:
            (answers,) = self._session.run([self._output.name], tensors)
            if isinstance(answers, list):
                answers = np.array([[row[label] for label in self.labels] for row in answers])
            shaped: Floats = answers.reshape(len(rows), self._width)
        except MemoryError:
            raise
        except Exception as error:
            raise Invalid("model_failed", f"the ONNX model fails on these rows ({_gist(error)})") from None
        return shaped

    def _width_of(self, output: Any) -> int:
        if output.type not in _FLOATS:
            return len(self.labels)
        match output.shape:
            case [_] | [_, 1]:
                return 1
            # Converters are known to declare two classes whatever the number.
            case [_, _] if self.labels:
                return len(self.labels)
            case [_, int(width)] if width > 0:
                return width
        raise _unsupported(
            f"its output {quoted(output.name)} has the shape {output.shape}, "
            "and must be [rows], [rows, 1] or [rows, classes] with the classes fixed"
        )


def runtime() -> Any:
    """The module `onnxruntime`."""
    # Its official builds report to their maker unless this is set before they load.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    try:
        import onnxruntime  # type: ignore[import-untyped]
    except ImportError:
        raise Unavailable(
            "onnx_not_installed", "ONNX models need onnxruntime here: pip install onnxruntime"
        ) from None
    return onnxruntime


def _feeds(inputs: list[Any]) -> list[Feed]:
    feeds: list[Feed] = []
    for each in inputs:
        match each.shape:
            case [1 | str() | None] | [1 | str() | None, int()] if (
                each.type in _TYPES and 0 not in each.shape
            ):
                start, flat = feeds[-1].columns.stop if feeds else 0, len(each.shape) == 1
                columns = range(start, start + (1 if flat else each.shape[1]))
                feeds.append(Feed(each.name, np.dtype(_TYPES[each.type]), columns, flat))
            case _:
                raise _unsupported(
                    f"its input {quoted(each.name)} is a {each.type} of shape {each.shape}, and must be "
                    "numbers or text of [rows] or [rows, features], with the features fixed "
                    "and the rows free or 1"
                )
    if not feeds or feeds[-1].columns.stop > _MOST_FEATURES:
        raise _unsupported(f"it must take between 1 and {_MOST_FEATURES:,} features")
    return feeds


def _answering(outputs: list[Any]) -> Any:
    amounts = [each for each in outputs if each.type in _FLOATS or each.type.startswith("seq(map(")]
    if not amounts:
        raise Invalid(
            "not_probabilities",
            f"the model's outputs, {listed(each.name for each in outputs)}, are labels or whole numbers; "
            "export it with each class's probability, or with its prediction as a float",
        )
    likely = [each for each in amounts if "prob" in each.name.lower()] or amounts
    if len(likely) > 1:
        raise _unsupported(
            f"any of its outputs {listed(each.name for each in likely)} may be the answer; "
            'keep one, or name one "probabilities"'
        )
    return likely[0]


def _unsupported(reason: str) -> Invalid:
    return Invalid("unsupported_model", f"this ONNX model cannot be served: {reason}")


def _gist(error: Exception) -> str:
    """The end of onnxruntime's message, which starts with places in its source."""
    return " ".join(str(error).split())[-240:]
