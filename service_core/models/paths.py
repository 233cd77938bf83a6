"""Linear models that differ only in their penalty, cross-validated together."""

from collections.abc import Hashable, Iterator, Sequence

from ..arrays import Floats, Integers
from ..stats.selection.folds import Folds
from ..tables.schema import Feature, Rows
from .recipes import Recipe


def path_key(recipe: Recipe) -> Hashable | None:
    """The same for recipes that `cross_predict` takes together; None for one that it does not take."""
    return None


def leaves_out_at_once(recipe: Recipe, rows: Rows) -> bool:
    """Whether `cross_predict` needs no fit for each row under leave-one-out."""
    return False


def cross_predict(
    recipes: Sequence[Recipe], features: Sequence[Feature], rows: Rows, targets: Floats, folds: Folds
) -> Iterator[tuple[int | Integers, Integers, Floats]]:
    """For each fold: its number, its test rows, and [rows, recipes] predictions as `fit_model` gives.

    Under leave-one-out many folds may come at once, and the number is then each row's.
    """
    yield from ()


def penalty_path(
    recipe: Recipe, features: Sequence[Feature], rows: Rows, targets: Floats, count: int
) -> list[float]:
    """`count` values of `alpha`, from one that leaves almost only the intercept down to almost none."""
    return [10 ** (2 - 5 * step / count) for step in range(count)]
