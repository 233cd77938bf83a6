"""How large an ensemble may grow. Each parameter has a limit of its own, but they multiply."""

import math
from typing import Any

from ..errors import Invalid, quoted
from .recipes import Recipe

# Leaves take over 100 bytes each while they are fitted, so this is past any usual machine's memory.
MAX_LEAVES = 1_000_000_000


def check_leaves(recipe: Recipe, rows: int, classes: int) -> None:
    """`recipe` has passed `check_recipe`. For a number, `classes` is 0."""
    params: dict[str, Any] = recipe.params
    if recipe.estimator == "gradient_boosting":
        params = {"max_iter": 100, "max_leaf_nodes": 31, "min_samples_leaf": 20} | params
        count, trees = "max_iter", params["max_iter"] * (classes if classes > 2 else 1)
    elif recipe.estimator in ("random_forest", "extra_trees"):
        count, trees = "n_estimators", params.get("n_estimators", 100)
    else:
        return
    least = params.get("min_samples_leaf", 1)
    each = min(
        rows // least if isinstance(least, int) else 1 / least,
        params.get("max_leaf_nodes") or math.inf,
        2 ** (params.get("max_depth") or 64),
    )
    if trees * each > MAX_LEAVES:
        raise Invalid(
            "estimator_too_large",
            f"{quoted(recipe.estimator)} could grow {trees:,} trees of {int(each):,} leaves, and the limit "
            f"is {MAX_LEAVES:,} leaves in all; lower {count} or max_leaf_nodes, or raise min_samples_leaf",
        )
