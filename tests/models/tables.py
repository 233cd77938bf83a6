"""Tables in the form that models take."""

from functools import cache
from typing import get_args

import numpy as np
import polars as pl

from service_core.models.catalog import CATALOG
from service_core.models.fitting import fit_model
from service_core.models.kinds import Model
from service_core.models.recipes import Recipe, Task
from service_core.parts import Part, pack, unpack
from service_core.tables.schema import Feature, Rows


def encoded(table):
    """The features and rows of a data frame, with its text as categories."""
    features, columns = [], []
    for column in table:
        if column.dtype == pl.String:
            levels = tuple(column.drop_nulls().unique().sort())
            features.append(Feature(name=column.name, type="category", levels=levels))
            column = column.cast(pl.Enum(levels)).to_physical()
        else:
            features.append(Feature(name=column.name, type="number"))
        columns.append(column.cast(pl.Float64).to_numpy())
    return features, rows_of(np.column_stack(columns))


def rows_of(values):
    return Rows(np.array(values, np.float64), {})


def numbers(count):
    return [Feature(name=f"x{i}", type="number") for i in range(count)]


def category(level_count):
    return Feature(name="kind", type="category", levels=tuple(f"{i:05}" for i in range(level_count)))


def fitted(estimator, values, targets, *, features=None, class_count=None, seed=0, **recipe):
    """A model of `values`, which are all numbers unless `features` says otherwise."""
    rows = rows_of(values)
    features = numbers(rows.values.shape[1]) if features is None else features
    targets = np.asarray(targets, np.float64 if class_count is None else np.int64)
    recipe = Recipe(estimator=estimator, **recipe)
    return fit_model(recipe, features, rows, targets, class_count=class_count, seed=seed)


MIXED = [*numbers(3), category(7)]
EVERY_ESTIMATOR = [
    (name, task) for name, entry in CATALOG.items() for task in get_args(Task) if entry.fits(task)
]


def mixed_rows(seed, count):
    """Values for `MIXED`, a tenth missing and many tied, with a positive target for each."""
    random = np.random.default_rng(seed)
    values = random.normal(size=(count, 4)) * [1, 100, 2, 1]
    values[:, 2] = values[:, 2].round()
    values[:, 3] = random.integers(0, 6, count)
    targets = np.exp(values[:, 0] / 2 + values[:, 3] % 2 + random.normal(0, 0.3, count))
    values[random.random(values.shape) < 0.1] = np.nan
    return values, targets


def quick_params(name):
    return {"random_forest": {"n_estimators": 8}, "extra_trees": {"n_estimators": 8}}.get(
        name, {"max_iter": 8} if name == "gradient_boosting" else {}
    )


@cache
def mixed_model(name, task):
    """A small model of `mixed_rows`. Of its four classes, the training rows lack class 1."""
    values, targets = mixed_rows(0, 300)
    class_count = 4 if task == "classification" else None
    if class_count:
        targets = np.array([0, 2, 3])[np.digitize(targets, [1, 2.5])]
    return fitted(name, values, targets, features=MIXED, class_count=class_count, params=quick_params(name))


def new_rows(count=200):
    """Rows for a `mixed_model`, with a level that it never saw and one that its table does not have."""
    values, _ = mixed_rows(1, count)
    values[::9, 3], values[1::9, 3] = 6, 7
    return rows_of(values)


class Holder(Part):
    model: Model


def stored_and_loaded(model):
    return unpack(Holder, pack(Holder.model_construct(model=model))).model
