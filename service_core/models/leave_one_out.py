"""Every leave-one-out fit of a linear model, from one summary of the rows."""

from collections.abc import Sequence

from ..arrays import Floats
from ..tables.schema import Feature, Rows
from .committees import LeftOut
from .recipes import Recipe


def has_shortcut(recipe: Recipe, rows: Rows) -> bool:
    """Whether `leave_each_out` can stand for a refit without each row. Quick, and imports no scikit-learn."""
    return False


def leave_each_out(recipe: Recipe, features: Sequence[Feature], rows: Rows, targets: Floats) -> LeftOut:
    """Member i answers as `fit_model` does when it is given every row but i."""
    raise ValueError
