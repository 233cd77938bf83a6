"""How many columns encoding may give, and how many a recipe's would, without encoding or scikit-learn."""

import math
from collections.abc import Sequence

import numpy as np

from ..errors import Invalid
from ..tables.schema import Feature, Rows
from .catalog import CATALOG
from .cycles import calendar_of
from .recipes import Polynomial, Recipe

MAX_CELLS = 250_000_000
MAX_PRODUCTS = 10_000
MOST_ONE_HOT_LEVELS = 100


def check_cells(rows: int, columns: int) -> None:
    if rows * columns > MAX_CELLS:
        raise Invalid(
            "too_many_columns",
            f"encoding gives {columns:,} columns for {rows:,} rows, and the limit is {MAX_CELLS:,} cells; "
            "use fewer features, a lower degree, or a tree estimator without steps",
        )


def product_count(numbers: int, degree: int) -> int:
    """The columns that a polynomial adds. Refuses too many."""
    count = math.comb(numbers + degree, degree) - numbers - 1
    if count > MAX_PRODUCTS:
        raise Invalid(
            "too_many_columns",
            f"a polynomial of degree {degree} in {numbers:,} numbers adds {count:,} columns, and the limit "
            f"is {MAX_PRODUCTS:,}; lower the degree, or put `select_k_best` before it",
        )
    return count


def keeps_codes(recipe: Recipe) -> bool:
    """Whether a category stays one column, as trees take it."""
    return CATALOG[recipe.estimator].family in ("forest", "boosting") and not recipe.steps


def most_waves(recipe: Recipe) -> int | None:
    """For `calendar_of`."""
    # In a distance, each further wave would add to the weight of the date.
    return 0 if keeps_codes(recipe) else 1 if CATALOG[recipe.estimator].family == "neighbours" else None


def reads_calendar(recipe: Recipe) -> bool:
    """A polynomial asks for a curve in the time itself, and products of waves would repeat one another."""
    return not any(isinstance(step, Polynomial) for step in recipe.steps)


def check_width(recipe: Recipe, features: Sequence[Feature], rows: Rows) -> None:
    """Refuse what encoding these rows would. Of the columns that a fit selects, as few count as may."""
    categories = sum(feature.type == "category" for feature in features)
    numbers = len(features) - categories
    if reads_calendar(recipe) and (calendar := calendar_of(features, rows.values, most_waves(recipe))):
        numbers += len(calendar.columns)
    indicators = 0 if keeps_codes(recipe) else _indicator_count(features, rows)
    check_cells(len(rows), numbers + categories + indicators)
    width = numbers + indicators
    for step in recipe.steps:
        if isinstance(step, Polynomial):
            added = product_count(numbers, step.degree)
            numbers, width = numbers + added, width + added
            check_cells(len(rows), width)
        elif step.k < width:
            numbers, width = max(numbers - (width - step.k), 0), step.k


def _indicator_count(features: Sequence[Feature], rows: Rows) -> int:
    """One for each level but the first, and one for each feature that only some rows lack."""
    missing = np.isnan(rows.values)
    count = np.count_nonzero(missing.any(axis=0) & ~missing.all(axis=0))
    for codes, feature in zip(rows.values.T, features, strict=True):
        if feature.type == "category":
            seen = int(np.count_nonzero(np.bincount(codes[codes < len(feature.levels)].astype(np.int64))))
            count += max(min(seen, MOST_ONE_HOT_LEVELS) - 1, 0)
    return int(count)
