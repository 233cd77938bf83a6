"""What stops a recipe's fit, as far as that shows without fitting it or loading scikit-learn."""

from typing import Any

from numpy.typing import NDArray

from .recipes import Recipe


def obstacle(recipe: Recipe, targets: NDArray[Any]) -> str | None:
    """Why it cannot be fitted to rows with these targets."""
    if recipe.estimator == "poisson" and (least := targets.min()) < 0:
        return f"it models counts, so no target may be negative, and one is {least:g}"
    neighbours = recipe.params.get("n_neighbors", 5)
    if recipe.estimator == "nearest_neighbors" and not (
        isinstance(neighbours, int) and neighbours <= len(targets)
    ):
        return f"`n_neighbors` must be from 1 to the number of rows, not {neighbours}"
    return None
