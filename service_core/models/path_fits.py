"""Linear models that differ only in their penalty, solved together from a summary of their rows."""

import math
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ..arrays import Booleans, Floats, Integers
from ..errors import Invalid
from ..stats.selection.lasso_path import lasso_path
from ..stats.selection.products import blocks, mean_squared_errors, ridge_weights
from ..stats.selection.ridge_path import RidgePath
from ..stats.selection.summaries import Summary
from ..tables.schema import Feature, Rows
from .catalog import CATALOG
from .recipes import Recipe, Task
from .steps import encoded

if TYPE_CHECKING:
    from .encoding import Design, Targets

# The squares of larger numbers may overflow, which encoding has an error for.
_LARGEST_PLAIN = 1e100


def design_of(
    recipe: Recipe, features: Sequence[Feature], rows: Rows, targets: Targets, task: Task = "regression"
) -> Design:
    """The columns that `fit_model` fits to."""
    from .encoding import Design
    from .families import PROCEDURES, Training

    training = Training(recipe, features, targets, task, seed=0)
    with warnings.catch_warnings(action="ignore"):
        return PROCEDURES[CATALOG[recipe.estimator].family].encode(Design.of(features, rows), training)


def simplified(recipe: Recipe) -> Recipe:
    """With a penalty of 0, the least squares that it amounts to."""
    if CATALOG[recipe.estimator].family != "penalised" or recipe.params.get("alpha", 1) != 0:
        return recipe
    params = {name: value for name, value in recipe.params.items() if name in ("fit_intercept", "positive")}
    return recipe.model_copy(update={"estimator": "linear", "params": params})


@dataclass(frozen=True)
class PenaltyPath:
    recipe: Recipe
    """Any one of them."""
    alphas: Floats
    features: Sequence[Feature]
    rows: Rows
    targets: Floats

    @classmethod
    def of(
        cls, recipes: Sequence[Recipe], features: Sequence[Feature], rows: Rows, targets: Floats
    ) -> PenaltyPath:
        recipe = simplified(recipes[0])
        alphas = [0 if recipe.estimator == "linear" else each.params.get("alpha", 1) for each in recipes]
        return cls(recipe, np.array(alphas, float), features, rows, targets)

    @property
    def intercept(self) -> bool:
        return bool(self.recipe.params.get("fit_intercept", True))

    @property
    def standardized(self) -> bool:
        return self.recipe.standardize or self.recipe.estimator == "linear"

    @property
    def l1_ratio(self) -> float:
        params: dict[str, Any] = self.recipe.params
        ratios = {"lasso": 1, "elastic_net": params.get("l1_ratio", 0.5)}
        return float(ratios.get(self.recipe.estimator, 0))

    def strength(self, count: int) -> int:
        """What `alpha` is multiplied by, to weigh against the sum of `count` squared errors."""
        return 1 if self.recipe.estimator == "ridge" else count

    @cached_property
    def design(self) -> Design:
        """Of all the rows. Without steps it is left unscaled, because a summary is scaled at no cost."""
        from .encoding import Design

        if self.recipe.steps:
            return design_of(self.recipe, self.features, self.rows, self.targets)
        plain = Design.of(self.features, self.rows)
        numbers = all(feature.type == "number" for feature in self.features)
        if numbers and -_LARGEST_PLAIN < plain.values.min() <= plain.values.max() < _LARGEST_PLAIN:
            return plain
        return design_of(Recipe(estimator="ridge", standardize=False), self.features, self.rows, self.targets)

    @cached_property
    def has_gaps(self) -> Booleans:
        """For each feature. Only complete rows go without encoding."""
        if not self.design.steps:
            return np.zeros(len(self.features), bool)
        return np.asarray(np.isnan(self.rows.values).any(axis=0))

    def fit_all(self) -> PathFit:
        return PathFit.of(self, Summary.of(self.design.values, self.targets))

    def refit(self, training: Integers, test: Integers) -> Floats:
        """[test rows, penalties], with the encoding too learned from `training`."""
        own = PenaltyPath(
            self.recipe, self.alphas, self.features, self.rows.take(training), self.targets[training]
        )
        return own.fit_all().predict(encoded(own.design.steps, self.rows.values[test]))


@dataclass(frozen=True)
class PathFit:
    path: PenaltyPath
    count: int
    intercept: bool
    means: Floats
    """Of the columns and the target; zeros without an intercept."""
    scales: Floats
    root: Floats
    """Of the scaled columns."""
    targets: Floats
    """Turned as `root` is."""

    @classmethod
    def of(cls, path: PenaltyPath, summary: Summary) -> PathFit:
        spreads = summary.spreads
        if not math.isfinite(spreads.sum()):
            raise Invalid(
                "values_too_large",
                "the target, a feature or a power of one is too large to have a variance; rescale it",
            )
        # With nothing to learn, `fit_model` answers the mean, whatever it was asked for.
        intercept = path.intercept or not (spreads[-1] and summary.uncentred_root[:, :-1].any())
        root = summary.root if intercept else summary.uncentred_root
        scales = np.where((spreads > 0) & path.standardized, spreads, 1)[:-1]
        means = summary.means * intercept
        return cls(path, summary.count, intercept, means, scales, root[:, :-1] / scales, root[:, -1])

    @property
    def l2(self) -> Floats:
        return self.path.alphas * self.path.strength(self.count) * (1 - self.path.l1_ratio)

    @cached_property
    def ridge(self) -> RidgePath:
        return RidgePath.of(self.root, self.l2)

    @cached_property
    def weights(self) -> Floats:
        """[columns, penalties], for the scaled columns."""
        if self.path.l1_ratio:
            l1 = self.path.alphas * self.count * self.path.l1_ratio
            return lasso_path(self.root, self.targets, l1, self.l2)
        if (weights := ridge_weights(self.root, self.targets, self.l2)) is None:
            weights = self.ridge.weights(self.targets)
        # A decomposition leaves rounding in the weight of an empty column.
        return weights * self.root.any(axis=0, keepdims=True).T

    @property
    def rank_deficient(self) -> bool:
        return not self.path.alphas.any() and self.ridge.freedom()[0] < self.root.shape[1]

    def blocks(self, count: int) -> Iterator[slice]:
        return blocks(count, max(len(self.scales), len(self.path.alphas)))

    def predict(self, values: Floats, rows: Integers | None = None) -> Floats:
        """[rows, penalties], each penalty's together in memory. It takes no copy of the table."""
        weights = self.weights.T / self.scales
        predictions = np.empty((len(weights), len(values if rows is None else rows)))
        for block in self.blocks(predictions.shape[1]):
            own = values[block] if rows is None else values.take(rows[block], axis=0)
            np.matmul(weights, (own - self.means[:-1]).T, out=predictions[:, block])
            predictions[:, block] += self.means[-1]
        return predictions.T

    def mean_squared_errors(self, products: Floats, centre: Floats) -> Floats:
        """[penalties], on the rows that have these `inner_products`."""
        weights, offsets = self.weights.T / self.scales, self.means - centre
        return mean_squared_errors(products, offsets[-1] - weights @ offsets[:-1], weights)

    def leverages(self, values: Floats) -> Floats:
        """[penalties, rows], for a fit without an L1 penalty."""
        leverages = self.ridge.leverages(values - self.means[:-1], self.scales)
        leverages += self.intercept / self.count
        return leverages

    @cached_property
    def squared_errors(self) -> Floats:
        """[penalties], summed over the rows that were fitted."""
        errors = self.weights.T @ self.root.T - self.targets
        return np.asarray(np.vecdot(errors, errors))

    @cached_property
    def freedom(self) -> Floats:
        """With an L1 penalty, the trace on the weights that are not 0 (Zou, Hastie and Tibshirani, 2007)."""
        if not self.path.l1_ratio:
            return self.ridge.freedom() + self.intercept
        traces = np.count_nonzero(self.weights, axis=0).astype(float)
        ever = self.root[:, self.weights.any(axis=1)]
        if self.l2.any() or RidgePath.of(ever, np.zeros(1)).freedom()[0] < ever.shape[1]:
            for at, active in enumerate(self.weights.T != 0):
                traces[at] = RidgePath.of(self.root[:, active], self.l2[[at]]).freedom()[0]
        return np.asarray(traces + self.intercept)
