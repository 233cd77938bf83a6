"""A regression model with what a score needs beside its prediction: a scale, or two quantiles."""

from typing import Literal, Self

import numpy as np
from pydantic import model_validator

from ..arrays import Floats
from ..parts import Part
from ..stats.transforms import TRANSFORMS, TransformName
from ..tables.schema import Rows
from .kinds import Model
from .model import FittedModel
from .soundness import require


class WithSpread(Part):
    """Gives the main model's outputs, then each spread model's.

    The spread models read the row's first features, and the prediction as one more.
    """

    kind: Literal["with_spread"] = "with_spread"
    main: Model
    transform: TransformName | None = None
    """For the outputs of a main model that was not fitted to the transformed target."""
    spreads: tuple[FittedModel, ...] = ()
    floor: float = 0
    """The least that a scale may be."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        for spread in self.spreads:
            require((spread.inputs - 1, spread.outputs) == (self.inputs, 1), "the models disagree")
        require(self.inputs >= self.main.inputs, "a spread model reads too few features")
        return self

    @property
    def inputs(self) -> int:
        return self.spreads[0].inputs - 1 if self.spreads else self.main.inputs

    @property
    def outputs(self) -> int:
        return self.main.outputs + len(self.spreads)

    @property
    def row_cost(self) -> float:
        return self.main.row_cost + sum(spread.row_cost for spread in self.spreads)

    @property
    def why_not_compiled(self) -> str | None:
        return next(filter(None, (each.why_not_compiled for each in (self.main, *self.spreads))), None)

    def predict(self, rows: Rows) -> Floats:
        outputs = self.main.predict(rows.first(self.main.inputs))
        if self.transform:
            outputs = TRANSFORMS[self.transform].apply(outputs)
        if not self.spreads:
            return outputs
        rows = beside(rows, outputs)
        spreads = [spread.predict(rows) for spread in self.spreads]
        if len(spreads) == 1:
            spreads = [np.maximum(spreads[0], self.floor)]
        else:
            # They are quantiles of the main model's error.
            spreads = [outputs + spread for spread in spreads]
        return np.concatenate([outputs, *spreads], axis=1)


def beside(rows: Rows, predictions: Floats) -> Rows:
    """`rows` with [rows, 1] predictions as one more feature."""
    return Rows(np.concatenate([rows.values, predictions], axis=1), rows.unseen)
