"""A regression model with what a score needs beside its prediction: scales, or two quantiles."""

from typing import Literal, Self

import numpy as np
from pydantic import model_validator

from ..arrays import Floats
from ..parts import Matrix, Part
from ..stats.transforms import TRANSFORMS, TransformName
from ..tables.schema import Rows
from .kinds import Model
from .model import FittedModel
from .soundness import require, require_finite
from .tried import Choice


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
    tails: Matrix | None = None
    """[1 + spreads, 2]. In place of the spreads, give a scale below and one above, as these sums."""
    choices: tuple[Choice, ...] = ()

    @model_validator(mode="after")
    def _check(self) -> Self:
        for spread in self.spreads:
            require((spread.inputs - 1, spread.outputs) == (self.inputs, 1), "the models disagree")
        require(self.inputs >= self.main.inputs, "a spread model reads too few features")
        if self.tails is not None:
            require(self.tails.shape == (1 + len(self.spreads), 2), "a tail has no weight")
            require_finite(self.tails, np.array(self.floor))
            require(self.floor > 0, "a scale could be 0")
        return self

    @property
    def inputs(self) -> int:
        return self.spreads[0].inputs - 1 if self.spreads else self.main.inputs

    @property
    def outputs(self) -> int:
        return self.main.outputs + (len(self.spreads) if self.tails is None else 2)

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
        if not self.spreads and self.tails is None:
            return outputs
        rows = beside(rows, outputs)
        spreads = [spread.predict(rows) for spread in self.spreads]
        if self.tails is not None:
            spreads = [tail_scales(spreads, self.tails, self.floor, len(rows))]
        elif len(spreads) == 1:
            spreads = [np.maximum(spreads[0], self.floor)]
        else:
            # They are quantiles of the main model's error.
            spreads = [outputs + spread for spread in spreads]
        return np.concatenate([outputs, *spreads], axis=1)


def tail_scales(spreads: list[Floats], tails: Floats, floor: float, rows: int) -> Floats:
    """[rows, 2], from each spread model's [rows, 1]."""
    scales = tails[:1].repeat(rows, axis=0)
    for at, spread in enumerate(spreads, 1):
        scales += np.maximum(spread, 0) * tails[at]
    return np.maximum(scales, floor)


def beside(rows: Rows, predictions: Floats) -> Rows:
    """`rows` with [rows, 1] predictions as one more feature."""
    return Rows(np.concatenate([rows.values, predictions], axis=1), rows.unseen)
