"""The limits on encoded columns, foreseen against what encoding itself refuses."""

from dataclasses import replace

import numpy as np
import pytest

from service_core.errors import Invalid
from service_core.models import widths
from service_core.models.path_fits import design_of
from service_core.models.recipes import Recipe
from service_core.tables.schema import Feature

from .tables import MIXED, category, mixed_rows, rows_of

SQUARES, BEST = {"step": "polynomial", "degree": 2}, {"step": "select_k_best", "k": 20}
FEATURES = [*MIXED, category(300), Feature(name="day", type="datetime")]


def table():
    values, targets = mixed_rows(0, 600)
    return rows_of(np.column_stack([values, np.arange(600) % 250, np.arange(600) * 1e5])), targets


@pytest.mark.parametrize("estimator", ["ridge", "nearest_neighbors", "random_forest", "gradient_boosting"])
@pytest.mark.parametrize("steps", [[], [SQUARES], [SQUARES, SQUARES], [SQUARES, BEST], [BEST]])
def test_the_most_cells_are_foreseen_exactly(monkeypatch, estimator, steps):
    recipe, (rows, targets) = Recipe(estimator=estimator, steps=steps), table()
    cells = len(rows) * max(step.outputs for step in design_of(recipe, FEATURES, rows, targets).steps)
    monkeypatch.setattr(widths, "MAX_CELLS", cells)
    widths.check_width(recipe, FEATURES, rows)
    monkeypatch.setattr(widths, "MAX_CELLS", cells - 1)
    with pytest.raises(Invalid, match=f"for 600 rows, and the limit is {cells - 1:,} cells"):
        widths.check_width(recipe, FEATURES, rows)


def test_a_polynomial_is_refused_only_if_any_selection_before_it_leaves_too_many_numbers():
    features = [Feature(name=f"x{at}", type="number") for at in range(200)]
    rows = rows_of(np.random.default_rng(0).normal(size=(300, 200)))
    recipe = Recipe(estimator="ridge", steps=[BEST | {"k": 150}, SQUARES])
    with pytest.raises(Invalid, match="in 150 numbers adds 11,325 columns"):
        widths.check_width(recipe, features, rows)
    with_levels = replace(rows, values=np.column_stack([rows.values, np.arange(300) % 70]))
    widths.check_width(recipe, [*features, category(70)], with_levels)
