"""An ONNX model in storage, with the evidence that it still answers as it did."""

import math
from collections.abc import Sequence
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import PrivateAttr, model_validator

from ..arrays import Floats
from ..errors import Conflict, Invalid
from ..parts import Matrix, Part, Stored
from ..tables.schema import Feature, Rows
from .onnx_session import Session, runtime
from .saved_estimator import spaced_rows
from .soundness import require, require_below

_CHECK_ROWS = 32


class OnnxModel(Part):
    """Opening one loads onnxruntime, and raises `Conflict` unless the check rows get their old answers."""

    kind: Literal["onnx"] = "onnx"
    file: Annotated[NDArray[np.uint8], Stored(np.uint8)]
    features: tuple[Feature, ...]
    version: str
    """Of the onnxruntime that gave the check answers."""
    check_rows: Matrix
    check_unseen: dict[int, list[str]]
    check_answers: Matrix

    compiled: ClassVar[bool] = False
    why_not_compiled: ClassVar[str] = "an ONNX model is run by onnxruntime"
    row_cost: ClassVar[float] = math.inf

    _session: Session = PrivateAttr()

    @classmethod
    def of(cls, file: NDArray[np.uint8], features: Sequence[Feature], rows: Rows) -> Self:
        session = Session(file.tobytes())
        checks = Rows(spaced_rows(rows.values, _CHECK_ROWS), rows.unseen)
        answers = session.answer(checks, features)
        alone = [session.answer(checks.take(slice(at, at + 1)), features) for at in range(len(checks))]
        if not _agree(np.concatenate(alone), answers):
            raise Invalid(
                "unsupported_model",
                "the ONNX model gives a row one answer alone and another in a batch, so no guarantee would "
                "hold; export it in evaluation mode, with no step that is random or works across rows",
            )
        return cls(
            file=file,
            features=tuple(features),
            version=session.version,
            check_rows=checks.values,
            check_unseen=checks.unseen,
            check_answers=answers,
        )

    @model_validator(mode="after")
    def _open(self) -> Self:
        if hasattr(self, "_session"):  # Pydantic asks again whenever a part is put inside another.
            return self
        require(len(self.check_rows) == len(self.check_answers) > 0, "each check row needs an answer")
        try:
            self._session = session = Session(self.file.tobytes())
            self._check_columns(session)
            answers = session.answer(Rows(self.check_rows, self.check_unseen), self.features)
        except Invalid as error:
            raise self._changed(f"does not run ({error})") from error
        if not _agree(answers, self.check_answers):
            raise self._changed("gives other answers on its check rows")
        return self

    @property
    def inputs(self) -> int:
        return len(self.features)

    @property
    def outputs(self) -> int:
        return self._session.outputs

    def predict(self, rows: Rows) -> Floats:
        return self._session.answer(rows, self.features)

    def _check_columns(self, session: Session) -> None:
        widths = {session.feeds[-1].columns.stop, self.check_rows.shape[1], self.inputs}
        require(len(widths) == 1, "the features are not the model's")
        for at in (at for feed in session.feeds if feed.dtype == object for at in feed.columns):
            known = len(self.features[at].levels) + len(self.check_unseen.get(at, ()))
            require_below(np.nan_to_num(self.check_rows[:, at]), known + 1, "a check row's category")

    def _changed(self, symptom: str) -> Conflict:
        return Conflict(
            "model_changed",
            f"the model was calibrated under onnxruntime {self.version}, and under onnxruntime "
            f"{runtime().__version__} it {symptom}; calibrate again, or go back to that version",
        )


def _agree(answers: Floats, expected: Floats) -> bool:
    """Within single precision's rounding, which differs between processors and between batches."""
    finite = expected[np.isfinite(expected)]
    slack = 1e-4 * np.ptp(finite) if len(finite) else 0
    return answers.shape == expected.shape and np.allclose(answers, expected, 1e-5, slack, equal_nan=True)
