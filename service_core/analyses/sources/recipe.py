"""A model that is fitted here."""

from dataclasses import dataclass
from typing import ClassVar

from ...models.catalog import check_recipe
from ...models.kinds import Model
from ...models.recipes import Recipe
from ...tables.schema import Label
from ..samples import Sample
from .source import Order, Source


@dataclass(frozen=True)
class FromRecipe(Source):
    learns: ClassVar[bool] = True
    recipe: Recipe

    def check(self, sample: Sample, labels: tuple[Label, ...] | None) -> None:
        check_recipe(self.recipe, "classification" if labels else "regression")

    def model(self, order: Order, sample: Sample) -> Model:
        from ...models.fitting import fit_model

        rows, targets = sample.rows, sample.targets
        return fit_model(
            self.recipe, order.features, rows, targets, class_count=order.class_count, seed=order.seed
        )
