"""The model of a caller whose own runs elsewhere: its answers come with each row."""

from typing import Any, ClassVar, Literal

import numpy as np

from ..arrays import Floats, Integers
from ..errors import Invalid
from ..parts import Part
from ..tables.schema import Rows
from .soundness import Width

# Each of many probabilities may have been rounded to two places.
_SLACK_PER_CLASS = 0.005
_MOST_SLACK = 0.1


class GivenModel(Part):
    kind: Literal["given"] = "given"
    inputs: Width
    complement: bool = False
    """Whether the one input is the probability of the second of two classes."""
    midpoint: bool = False
    """Whether the two inputs are quantiles, and the prediction is to be put midway between them."""

    compiled: ClassVar[bool] = False
    why_not_compiled: ClassVar[str] = "the model runs elsewhere, and its answers come with each row"
    row_cost: ClassVar[float] = 0

    @property
    def outputs(self) -> int:
        return self.inputs + self.complement + self.midpoint

    def predict(self, rows: Rows) -> Floats:
        if self.midpoint:
            return np.hstack([rows.values.mean(axis=1, keepdims=True), rows.values])
        return np.hstack([1 - rows.values, rows.values]) if self.complement else rows.values


def check_outputs(outputs: Floats, row_numbers: Integers | range, *, probabilities: bool = True) -> None:
    """Raise unless each row is finite; and if it has several `probabilities`, unless they are such."""

    def refuse(code: str, faulty: Any, fault: str) -> Invalid:
        at = int(faulty.argmax())
        shown = ", ".join(f"{value:.6g}" for value in outputs[at, :8])
        return Invalid(code, f"the model's answer for row {row_numbers[at]}, [{shown}], {fault}")

    if not (finite := np.isfinite(outputs)).all():
        raise refuse(
            "non_finite_prediction",
            ~finite.all(axis=1),
            "is NaN, missing or infinite; look for a missing or huge value in that row, or one that a "
            "transform cannot take",
        )
    if not probabilities or outputs.shape[1] == 1:
        return
    if (outside := (outputs < -1e-6) | (outputs > 1 + 1e-6)).any():
        # Of two classes, the first may be 1 less the second.
        last = outputs[:, -1]
        if np.allclose(outputs.sum(axis=1), 100, atol=1) or (last.min() >= 0 and 20 < last.max() <= 100):
            looks = "percentages; divide them by 100"
        elif (outputs == outputs.round()).all():
            looks = "labels; send each class's probability, as `predict_proba` gives"
        else:
            looks = "logits or log probabilities; put them through a softmax or a sigmoid"
        raise refuse("not_probabilities", outside.any(axis=1), f"is outside 0 to 1. These look like {looks}")
    slack = min(_SLACK_PER_CLASS * (outputs.shape[1] + 1), _MOST_SLACK)
    if (off := np.abs(outputs.sum(axis=1) - 1) > slack).any():
        raise refuse("not_probabilities", off, "does not add up to 1; give every class, and divide by that")
