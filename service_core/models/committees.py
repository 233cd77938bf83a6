"""The models that a predictor consults. Each calibration row has one member that did not see it.

`predict` gives [rows, members, outputs]. `held_out` gives [rows, outputs], each row by its own member.
"""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from ..arrays import Floats, Integers
from ..kernels import kernel
from ..parts import Indices, Matrix, Part
from ..tables.schema import Rows
from .kinds import Model
from .several import Several
from .soundness import Width, require, require_below
from .spread import WithSpread
from .steps import Step, encoded
from .tried import Choice

Member = Annotated[Model | WithSpread, Field(discriminator="kind")]

_MICROSECONDS_PER_WEIGHT = 0.0003


class Models(Several):
    """One model, or one for each fold."""

    kind: Literal["models"] = "models"
    models: Annotated[tuple[Member, ...], Field(min_length=1)]

    @property
    def size(self) -> int:
        return len(self.models)

    @property
    def lone(self) -> Model | None:
        """The user's own model or the fitted one, if there is only one."""
        first = self.models[0]
        return None if len(self.models) > 1 else first.main if isinstance(first, WithSpread) else first

    @property
    def choices(self) -> tuple[Choice, ...]:
        """What `auto` tried for the model, and then for its tails."""
        first, lone = self.models[0], self.lone
        return getattr(lone, "choices", ()) + (() if first is lone else getattr(first, "choices", ()))

    def predict(self, rows: Rows) -> Floats:
        if len(self.models) == 1:
            return self.models[0].predict(rows)[:, np.newaxis]
        return np.stack([model.predict(rows) for model in self.models], axis=1)

    def held_out(self, rows: Rows, members: Integers) -> Floats:
        if len(self.models) == 1:
            return self.models[0].predict(rows)
        outputs = np.empty((len(rows), self.outputs))
        for member, model in enumerate(self.models):
            if len(own := np.flatnonzero(members == member)):
                outputs[own] = model.predict(rows.take(own))
        return outputs


class Bagged(Models):
    """A member is the mean of the models whose resample lacked its row (Kim, Xu and Barber, 2020)."""

    kind: Literal["bagged"] = "bagged"  # type: ignore[assignment]
    shares: Matrix
    """[models, members]"""

    @model_validator(mode="after")
    def _check(self) -> Self:
        require(len(self.shares) == len(self.models), "each model needs its shares")
        return self

    @property
    def size(self) -> int:
        return int(self.shares.shape[1])

    @property
    def row_cost(self) -> float:
        return super().row_cost + self.outputs * self.shares.size * _MICROSECONDS_PER_WEIGHT

    def predict(self, rows: Rows) -> Floats:
        by_output = super().predict(rows).transpose(0, 2, 1).reshape(-1, len(self.models))
        mixed = _mix(np.ascontiguousarray(by_output), self.shares)
        return mixed.reshape(len(rows), self.outputs, self.size).transpose(0, 2, 1)

    def held_out(self, rows: Rows, members: Integers) -> Floats:
        outputs = np.zeros((len(rows), self.outputs))
        for shares, model in zip(self.shares, self.models, strict=True):
            outputs += shares[members, np.newaxis] * model.predict(rows)
        return outputs


class LeftOut(Part):
    """A linear model for each row left out, all on one encoding."""

    kind: Literal["left_out"] = "left_out"
    inputs: Width
    steps: tuple[Step, ...]
    weights: Matrix
    """[1 + encoded columns, members]; the intercepts come first."""
    complete: Indices
    """The numbers that no training row lacked."""
    means: Matrix
    """[members, complete]: what each member takes such a number to be, if a new row lacks it."""
    refitted: Indices
    """The members that have an encoding of their own, in place of their weights."""
    refits: Models | None

    @model_validator(mode="after")
    def _check(self) -> Self:
        widths = [self.inputs, *(step.outputs for step in self.steps)]
        require(
            [*(step.inputs for step in self.steps), len(self.weights) - 1] == widths,
            "the steps do not join up",
        )
        require(self.means.shape == (self.size, len(self.complete)), "each member needs its means")
        require_below(self.complete, self.inputs, "a column")
        require_below(self.refitted, self.size, "a member")
        require((np.diff(self.refitted) > 0).all(), "the refitted members are not in order")
        require(len(self.refitted) == (self.refits.size if self.refits else 0), "each refit needs its member")
        if refits := self.refits:
            shape = refits.inputs, refits.outputs, refits.why_not_compiled
            require(shape == (self.inputs, 1, None), "the models disagree")
        return self

    @property
    def size(self) -> int:
        return int(self.weights.shape[1])

    @property
    def outputs(self) -> int:
        return 1

    @property
    def row_cost(self) -> float:
        return self.weights.size * _MICROSECONDS_PER_WEIGHT + (self.refits.row_cost if self.refits else 0)

    @property
    def why_not_compiled(self) -> None:
        return None

    @property
    def lone(self) -> None:
        return None

    @property
    def choices(self) -> tuple[Choice, ...]:
        return ()

    def predict(self, rows: Rows) -> Floats:
        outputs = _mix(design_matrix(self.steps, rows), self.weights)
        for row in np.flatnonzero(np.isnan(rows.values[:, self.complete]).any(axis=1)):
            outputs[row] = self._by_own(rows.take(np.full(self.size, row)), slice(None))
        if self.refits:
            outputs[:, self.refitted] = self.refits.predict(rows)[:, :, 0]
        return outputs[:, :, np.newaxis]

    def held_out(self, rows: Rows, members: Integers) -> Floats:
        outputs = self._by_own(rows, members)[:, np.newaxis]
        if self.refits:
            own = np.flatnonzero(np.isin(members, self.refitted))
            outputs[own] = self.refits.held_out(rows.take(own), np.searchsorted(self.refitted, members[own]))
        return outputs

    def _by_own(self, rows: Rows, members: Integers | slice) -> Floats:
        """Each row by the weights and the means of its own member."""
        values = rows.values.copy()
        numbers = values[:, self.complete]
        values[:, self.complete] = np.where(np.isnan(numbers), self.means[members], numbers)
        design = design_matrix(self.steps, Rows(values, rows.unseen))
        outputs: Floats = np.einsum("rc,cr->r", design, self.weights[:, members])
        return outputs


def design_matrix(steps: tuple[Step, ...], rows: Rows) -> Floats:
    """A column of ones, then the rows as `steps` encode them."""
    return np.concatenate([np.ones((len(rows), 1)), encoded(steps, rows.values)], axis=1)


@kernel
def _mix(values: Floats, weights: Floats) -> Floats:
    """`values @ weights`. BLAS would add in an order that depends on the size of the batch."""
    mixed = np.zeros((len(values), weights.shape[1]))
    for row in range(len(values)):
        sums = mixed[row]
        for column in range(len(weights)):
            value, factors = values[row, column], weights[column]
            for member in range(len(sums)):
                sums[member] += value * factors[member]
    return mixed


Committee = Annotated[Models | Bagged | LeftOut, Field(discriminator="kind")]
