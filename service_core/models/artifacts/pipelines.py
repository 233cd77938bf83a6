"""From a user's fitted estimator to the fastest model that is seen to give its answers."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from sklearn.utils import get_tags

from ...arrays import Floats
from ...tables.schema import Label, Rows
from ..compiling import COMPARED_ROWS, head_of
from ..feed import Feed
from ..linear import Linear
from ..model import CompiledModel, FittedModel, ScikitLearnModel
from ..pipeline_model import PipelineModel, SavedPipeline
from ..saved_estimator import Estimator, SavedEstimator, agree, answers_of, answers_or_gaps, spaced_rows
from ..steps import encoded
from ..tree_reading import NotCompilable
from ..trees import Trees
from .folding import folded
from .pipeline_parts import stages
from .pipeline_steps import steps_of, terms_of
from .terms import steps_between

_MADE_UP_ROWS = 400
_FEWEST_APART = 100

Agreement = Callable[[Floats, Floats], bool]


class Trial:
    """Rows on which a model has to give what `estimator` gives: any real ones, and made-up ones."""

    def __init__(self, estimator: Estimator, feed: Feed, rows: Rows | None = None) -> None:
        self.estimator, self.feed = estimator, feed
        real = [] if rows is None else [spaced_rows(rows.values, COMPARED_ROWS)]
        self._batches = [*real, _made_up(feed)]
        self.answered, self.answers = self._first_answered()
        """Some rows that the estimator answers, real if there are any, and its answers."""

    def require(self, model: CompiledModel, agree: Agreement = agree) -> None:
        if not self.is_passed_by(model, agree):
            raise NotCompilable("the compiled model gave other answers than the original")

    def is_passed_by(self, model: FittedModel, agree: Agreement = agree) -> bool:
        for values in self._batches:
            answers = model.predict(Rows(values, {}))[:, model.learned]
            # The estimator is not asked for long about rows that it refuses, so the likeliest such go last.
            order = np.lexsort([np.isnan(values).any(axis=1), np.isnan(answers).any(axis=1)])
            expected = answers_or_gaps(self._ask, values[order])
            finite = np.flatnonzero(np.isfinite(expected).all(axis=1))
            # The largest answers are the measure of rounding, so the smaller half is also judged alone.
            smaller = finite[np.argsort(np.abs(expected[finite]).max(axis=1))[: len(finite) // 2]]
            for compared in (finite, smaller if len(smaller) >= _FEWEST_APART else finite):
                if len(compared) and not agree(answers[order[compared]], expected[compared]):
                    return False
        return True

    def _ask(self, values: Floats) -> Floats:
        return answers_of(self.estimator, self.feed.table(values))

    def _first_answered(self) -> tuple[Floats, Floats]:
        for values in self._batches:
            values = values[np.argsort(np.isnan(values).any(axis=1), kind="stable")][:_MADE_UP_ROWS]
            answers = answers_or_gaps(self._ask, values)
            if (finite := np.isfinite(answers).all(axis=1)).any():
                return values[finite], answers[finite]
        # If the estimator raises, its own words say more.
        raise ValueError(f"it answers {self._ask(values[:1])[0].tolist()}")


def model_of_pipeline(
    estimator: Estimator, feed: Feed, rows: Rows | None, labels: Sequence[Label] | None
) -> FittedModel | PipelineModel:
    """A model of a fitted `estimator` that takes `feed`'s tables, checked on real `rows` if there are any.

    `labels` are the class of each output, in the estimator's order; a refit may have seen only some.
    """
    trial = Trial(estimator, feed, rows)
    shared = _shape(trial, labels)
    try:
        return compiled_model(trial, labels)
    except NotCompilable as reason:
        shared["why_not_compiled"] = str(reason)
    # The last stage may want more than bare numbers, such as their names.
    with suppress(NotCompilable, ValueError):
        *transformers, last = stages(estimator)
        steps = steps_of(transformers, feed)
        saved = SavedEstimator.of(last, encoded(steps, trial.answered))
        if trial.is_passed_by(model := ScikitLearnModel(steps=steps, estimator=saved, **shared)):
            return model
    return PipelineModel(steps=(), pipeline=SavedPipeline.of(estimator, trial.answered, feed=feed), **shared)


def compiled_model(trial: Trial, labels: Sequence[Label] | None) -> CompiledModel:
    """Or `NotCompilable`, which says what stands in the way."""
    *transformers, last = stages(trial.estimator)
    head, link = head_of(last)
    features, columns = terms_of(transformers, trial.feed)
    if isinstance(head, Linear):
        columns, head = folded(columns, head)
    refuses_gaps = isinstance(head, Trees) and not get_tags(last).input_tags.allow_nan
    model = CompiledModel(
        steps=steps_between(features, columns),
        head=head,
        link=link,
        refuses_gaps=refuses_gaps,
        **_shape(trial, labels),
    )
    trial.require(model)
    return model


def _shape(trial: Trial, labels: Sequence[Label] | None) -> dict[str, Any]:
    learned = [0] if labels is None else [labels.index(label) for label in trial.estimator.classes_]
    return {"inputs": len(trial.feed.columns), "outputs": len(labels or [0]), "learned": learned}


def _made_up(feed: Feed) -> Floats:
    """Plain rows first; then numbers of many sizes, every level and an unseen one; and last, gaps."""
    generator = np.random.default_rng(0)
    shape = (_MADE_UP_ROWS, len(feed.columns))
    sizes = np.linspace(-1, 4, _MADE_UP_ROWS)[:, np.newaxis] + generator.normal(0, 0.7, shape)
    values = np.where(generator.random(shape) < 0.5, np.ceil(10**sizes), 10**sizes)
    values[:2] = [[1], [0]]
    values[_MADE_UP_ROWS // 2 :: 8] *= -1
    for position, column in enumerate(feed.columns):
        if column.categories is not None:
            codes = np.arange(_MADE_UP_ROWS - 4) % (len(column.categories) + 1)
            values[:, position] = [0, 0, 0, 0, *generator.permutation(codes)]
    gapped = values[generator.integers(_MADE_UP_ROWS, size=2 * shape[1])]
    gapped[np.arange(len(gapped)), np.arange(len(gapped)) // 2] = np.nan
    return np.concatenate([values, gapped[:COMPARED_ROWS]])
