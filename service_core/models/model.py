"""A fitted model as it is stored and served: encoding steps, then a compiled head or an estimator."""

import math
from abc import abstractmethod
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from ..arrays import Floats
from ..parts import Indices, Part
from ..tables.schema import Rows
from .linear import Linear
from .links import LINKS, Link
from .nearness import Nearness
from .saved_estimator import SavedEstimator
from .soundness import Width, require, require_below
from .steps import Step, encoded
from .trees import Trees

_BLOCK_ROWS = 16_384
_BLOCK_CELLS = 2**19
_MICROSECONDS_PER_CELL = 0.002

Head = Annotated[Linear | Trees | Nearness, Field(discriminator="kind")]


class EncodedModel(Part):
    inputs: Width
    """How many features a row has."""
    steps: tuple[Step, ...]
    outputs: Width
    """1 for a regression, or the number of classes."""
    learned: Indices
    """The outputs that the head or estimator answers for, ascending. A class that it never saw gets 0."""

    # Not `cached_property`: in a union, pydantic writes the arrays of a part that has one twice.
    _block: int = 1
    _row_cost: float = math.inf

    @property
    def row_cost(self) -> float:
        """Roughly the microseconds that a row takes; infinite if even one is too slow for an event loop."""
        return self._row_cost

    def predict(self, rows: Rows) -> Floats:
        """[rows, outputs]; NaN for a row that the model cannot take.

        A row's answer is the same alone or in any batch: to the last bit if compiled, or else to rounding.
        """
        values, block = rows.values, self._block
        if values.shape[1:] != (self.inputs,):
            raise ValueError(f"the model reads {self.inputs} features, and the rows are {values.shape}")
        if 0 < len(values) <= block:
            return self._predict_block(values)
        answers = np.empty((len(values), self.outputs))
        for start in range(0, len(values), block):
            answers[start : start + block] = self._predict_block(values[start : start + block])
        return answers

    def _predict_block(self, values: Floats) -> Floats:
        answers = self._answer(encoded(self.steps, values))
        if len(self.learned) == self.outputs:
            return answers
        spread = np.zeros((len(answers), self.outputs))
        spread[:, self.learned] = answers
        return spread

    @abstractmethod
    def _answer(self, encoded: Floats) -> Floats:
        """[rows, learned]"""

    def _join(self, reads: int, answers: int, cost: float) -> None:
        """Check that the steps lead to a last stage of these widths, and size up the whole chain."""
        widths = [self.inputs, *(step.outputs for step in self.steps)]
        require([*(step.inputs for step in self.steps), reads] == widths, "the steps do not join up")
        require(len(self.learned) == answers > 0, "the outputs are not the ones that were learned")
        require_below(self.learned, self.outputs, "a learned output")
        require((np.diff(self.learned) > 0).all(), "the learned outputs are not in order")
        self._block = min(_BLOCK_ROWS, 1 + _BLOCK_CELLS // max(*widths, self.outputs))
        self._row_cost = (sum(widths) + self.outputs) * _MICROSECONDS_PER_CELL + cost


class CompiledModel(EncodedModel):
    """Plain arrays, which answer the same under any version of scikit-learn, or none."""

    kind: Literal["compiled"] = "compiled"
    head: Head
    link: Link
    refuses_gaps: bool = False
    """Whether the head stands for trees that have no way for a missing value to go."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        require(self.head.outputs > 0, "the head has no margins")
        require(self.link != "sigmoid" or self.head.outputs == 1, "a sigmoid takes one margin")
        self._join(self.head.inputs, 2 if self.link == "sigmoid" else self.head.outputs, self.head.row_cost)
        return self

    @property
    def compiled(self) -> bool:
        return True

    @property
    def why_not_compiled(self) -> str | None:
        return None

    def _answer(self, encoded: Floats) -> Floats:
        answers = LINKS[self.link](self.head.apply(encoded))
        if self.refuses_gaps:
            answers[np.isnan(encoded).any(axis=1)] = np.nan
        return answers


class ScikitLearnModel(EncodedModel):
    """An estimator that did not compile, served by scikit-learn itself."""

    kind: Literal["scikit_learn"] = "scikit_learn"
    estimator: SavedEstimator
    why_not_compiled: str

    @model_validator(mode="after")
    def _check(self) -> Self:
        self._join(self.estimator.check_rows.shape[1], self.estimator.check_answers.shape[1], math.inf)
        return self

    @property
    def compiled(self) -> bool:
        return False

    def _answer(self, encoded: Floats) -> Floats:
        return self.estimator.answer(encoded)


FittedModel = CompiledModel | ScikitLearnModel
