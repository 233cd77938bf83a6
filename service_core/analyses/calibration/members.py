"""Fitting one member: the model, and what its score needs beside it."""

from dataclasses import dataclass, replace

import numpy as np

from ...arrays import Floats
from ...models.blend import Blend
from ...models.committees import Member
from ...models.given import check_outputs
from ...models.kinds import Model
from ...models.model import FittedModel
from ...models.out_of_fold import out_of_fold
from ...models.recipes import Recipe
from ...models.spread import WithSpread, beside
from ...predictors.groups import PREDICTION
from ...stats.transforms import TRANSFORMS
from ...tables.schema import Feature, Rows
from ..plan import Workspace
from ..samples import Sample
from ..sources.source import Order, Source
from .searching import Searched, aim_of, lesson_of
from .split import Split

_INNER_FOLDS = 3
# As a share of the mean error. A scale near 0 would let one row's score set the threshold for all.
_SCALE_FLOOR = 0.02


@dataclass(frozen=True)
class Fitter:
    split: Split
    source: Source
    workspace: Workspace

    def settled(self, training: Sample) -> Fitter:
        """With its choice among candidates made, once for the model and its inner folds."""
        sample = self.on_scale(training).first(len(self.split.roles.model))
        return replace(self, source=self.source.settled(self._order, sample))

    def member(self, training: Sample) -> Member:
        request = self.split.request
        training = self.on_scale(training)
        main = self._main(training if self.source.learns else self.split.new_to_model)
        alone = WithSpread(main=main, transform=None if self.source.learns else request.transform)
        if not request.learns_spread:
            return alone if alone.transform else main
        if isinstance(self.source, Searched):
            training, predictions = training.take(self.source.places), self.source.held_out
        else:
            predictions = self._unseen_predictions(alone, training)
        rows = beside(training.rows.first(len(self._spread_features) - 1), predictions)
        if request.score == "auto":
            return self._with_tails(alone, replace(training, rows=rows))
        errors = training.targets - predictions[:, 0]
        if request.score == "quantile":
            return WithSpread(**dict(alone) | {"spreads": self._quantiles(rows, errors)})
        floor = _SCALE_FLOOR * np.abs(errors).mean() or 1
        scale = self._fit(
            request.spread_model or _boosting(len(rows), loss="gamma"), rows, np.abs(errors) + floor
        )
        return WithSpread(**dict(alone) | {"spreads": (scale,), "floor": floor})

    def on_scale(self, sample: Sample) -> Sample:
        """With its targets as the models take them."""
        name = self.split.request.transform
        return replace(sample, targets=TRANSFORMS[name].apply(sample.targets)) if name else sample

    @property
    def _order(self) -> Order:
        split = self.split
        return Order(
            split.features[: len(split.roles.model)], split.labels, split.request.seed, self.workspace
        )

    @property
    def _spread_features(self) -> tuple[Feature, ...]:
        roles = self.split.roles
        return (*self.split.features[: len(roles.model) + len(roles.spread)], PREDICTION)

    def _with_tails(self, model: WithSpread, sample: Sample) -> WithSpread:
        from ...models.auto.tails import with_tails

        request, warp = self.split.request, model.main.warp if isinstance(model.main, Blend) else None
        sample = sample.take(np.random.default_rng([request.seed, 7]).permutation(len(sample)))
        sample = replace(sample, targets=warp.apply(sample.targets)) if warp else sample
        lesson = lesson_of(request, self.split.frames["dataset"], self._spread_features, sample)
        return with_tails(model, lesson, request.budget_seconds, aim_of(request), warp)

    def _main(self, sample: Sample) -> Model:
        return self.source.model(self._order, sample.first(len(self.split.roles.model)))

    def _unseen_predictions(self, model: WithSpread, training: Sample) -> Floats:
        rows = training.rows.first(model.inputs)
        if not self.source.learns:
            predictions = model.predict(rows)
        else:
            units, generator = self.split.units(training), np.random.default_rng(self.split.request.seed)
            folds = generator.permutation(units.max() + 1)[units] % _INNER_FOLDS
            predictions = out_of_fold(
                rows, folds, 1, lambda others: self._main(training.take(others)).predict
            )
        check_outputs(predictions, training.positions)
        return predictions

    def _quantiles(self, rows: Rows, targets: Floats) -> tuple[FittedModel, ...]:
        request = self.split.request
        recipe = request.spread_model or _boosting(len(rows))
        tail = (1 - request.confidence) / 2
        aimed = ({"loss": "quantile", "quantile": round(level, 12)} for level in (tail, 1 - tail))
        return tuple(
            self._fit(recipe.model_copy(update={"params": recipe.params | aim}), rows, targets)
            for aim in aimed
        )

    def _fit(self, recipe: Recipe, rows: Rows, targets: Floats) -> FittedModel:
        from ...models.fitting import fit_model

        seed = self.split.request.seed
        return fit_model(recipe, self._spread_features, rows, targets, class_count=None, seed=seed)


def _boosting(rows: int, **params: str) -> Recipe:
    """A spread is seen through far more noise than a mean, so its trees are smaller."""
    leaf, leaves = max(round(rows**0.5), 5), max(round(rows**0.25 / 1.5), 4)
    return Recipe(
        estimator="gradient_boosting", params={"min_samples_leaf": leaf, "max_leaf_nodes": leaves, **params}
    )
