"""What a linear model's fit to all the rows says of it, which information criteria are made from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from numpy.typing import NDArray

from ..arrays import Floats
from ..tables.schema import Feature, Rows
from .recipes import Recipe

Likelihood = Literal["normal", "poisson", "categorical"]


@dataclass(frozen=True)
class WholeFit:
    likelihood: Likelihood
    outputs: Floats
    """[rows, outputs], for the rows that it was fitted to."""
    degrees_of_freedom: float
    """Effective, with the intercepts and without an error variance."""
    nonzero: int
    """How many coefficients, apart from intercepts, are not 0."""
    rank_deficient: bool
    """Whether it has no penalty, and columns that are constant, collinear or more than the rows."""
    leverages: Floats | None
    left_out: Floats | None
    """Each row's prediction by the fit without it, where one fit gives that exactly and cheaply."""


def fit_whole(
    recipes: Sequence[Recipe],
    features: Sequence[Feature],
    rows: Rows,
    targets: NDArray[Any],
    class_count: int | None,
) -> Sequence[WholeFit]:
    """`recipes` are linear models or GLMs: one, or several with one `path_key`."""
    return []
