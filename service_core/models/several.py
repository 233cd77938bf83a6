"""What a blend and a committee have in common."""

from typing import Any, Self

from pydantic import model_validator

from ..parts import Part
from .soundness import require


class Several(Part):
    """Models that read the same rows, and give the same outputs."""

    models: tuple[Any, ...]

    @model_validator(mode="after")
    def _agree(self) -> Self:
        require(len({(model.inputs, model.outputs) for model in self.models}) == 1, "the models disagree")
        return self

    @property
    def inputs(self) -> int:
        return int(self.models[0].inputs)

    @property
    def outputs(self) -> int:
        return int(self.models[0].outputs)

    @property
    def row_cost(self) -> float:
        return float(sum(model.row_cost for model in self.models))

    @property
    def why_not_compiled(self) -> str | None:
        return next(filter(None, (model.why_not_compiled for model in self.models)), None)
