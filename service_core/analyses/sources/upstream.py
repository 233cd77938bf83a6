"""A model server as the source of a model: find how to ask it, and record how it answers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from ...arrays import Floats, Integers
from ...errors import Conflict, Invalid, UpstreamFailed, listed, quoted, suggestion
from ...models import choices
from ...models.kinds import Model
from ...models.recipes import Task
from ...models.upstream.forms import Form
from ...models.upstream.model import UpstreamModel, batch_size, require_usable
from ...models.upstream.offers import forms_to_try
from ...models.upstream.replies import Outputs, ask, is_numeric, side_by_side
from ...models.upstream.servers import Upstream, Upstreams
from ...tables.cells import spelling
from ...tables.schema import Label, Rows
from ..labels import named_labels
from ..samples import Sample
from ..targets import settle_task
from .source import Order, Source

_TRIAL_ROWS = 256
_CHECK_ROWS = 32
_HOW_TO_GET_PROBABILITIES = {
    "kserve_v2": "serve a model with an output named predict_proba, or one that gives probabilities alone",
    "kserve_v1": "have it answer with predict_proba; KServe's sklearnserver takes PREDICT_PROBA=true",
    "mlflow": 'save the model with pyfunc_predict_fn="predict_proba"',
}


@dataclass(frozen=True)
class FromUpstream(Source):
    choice: choices.Upstream

    def task(self, table: pl.DataFrame, target: pl.Series, asked: Task | None) -> Task:
        return settle_task(target, asked or ("classification" if self.choice.labels else None))

    def labels(self, target: pl.Series) -> tuple[Label, ...]:
        return named_labels(self.choice.labels, target) if self.choice.labels else super().labels(target)

    def model(self, order: Order, sample: Sample) -> Model:
        upstream = replace(named_upstream(self.choice, order.workspace.upstreams), explains=True)
        count = min(len(sample), _TRIAL_ROWS, batch_size(upstream, len(order.features)))
        trial = sample.take(_spread(len(sample), count))
        forms = forms_to_try(upstream, order.features, classes=bool(order.labels))
        form, outputs = _first_accepted(upstream, forms, trial.rows)
        known = order.labels and order.labels[: len(self.choice.labels or order.labels)]
        reads = _probability_outputs(outputs, known, count) if known else _prediction_output(outputs)
        answers = _usable_answers(upstream, outputs, reads, known, count)
        checks = _telling_rows(answers)
        model = UpstreamModel(
            name=upstream.name,
            protocol=upstream.protocol,
            form=form,
            reads=tuple(reads),
            complement=bool(known) and answers.shape[1] == 1,
            check_rows=tuple(form.cells(trial.rows.take(checks))),
            check_answers=answers[checks],
            tolerance=_tolerance(answers, None if known else trial.targets),
        )
        model.connect({upstream.name: upstream})
        try:
            model.prove()
            # A row that is served alone must get the answer that it has in a batch.
            model.predict(trial.rows.take(slice(1)))
        except Conflict:
            raise Invalid(
                "model_not_repeatable",
                f"the upstream {quoted(upstream.name)} gave the same rows other answers when asked again, so "
                "a change of its model could not be noticed. Turn off dropout and sampling, let no row's "
                "answer depend on its batch, and name one version, not a split of traffic",
            ) from None
        return model


def named_upstream(choice: choices.Upstream, upstreams: Upstreams) -> Upstream:
    if choice.upstream not in upstreams:
        raise Invalid(
            "unknown_upstream",
            f"model.upstream: {quoted(choice.upstream)} is not a server that the operator has named with "
            f"--upstream; {suggestion(choice.upstream, upstreams)}",
        )
    return upstreams[choice.upstream]


def _first_accepted(upstream: Upstream, forms: Sequence[Form], rows: Rows) -> tuple[Form, Outputs]:
    failures = []
    for form in forms:
        try:
            return form, ask(upstream, form.body(form.cells(rows)), len(rows))
        except UpstreamFailed as failure:
            failures.append(failure)
    details = dict.fromkeys(failure.detail for failure in failures)
    raise UpstreamFailed(failures[0].code, ". Asked in another form, ".join(details))


def _prediction_output(outputs: Outputs) -> list[str]:
    return [name for name in outputs if "pred" in name.lower()][:1] or list(outputs)[:1]


def _probability_outputs(outputs: Outputs, labels: Sequence[Label], count: int) -> list[str]:
    """One for each class by its name; or else those that are called probabilities, or one that is wide."""
    by_spelling = {name.casefold(): name for name in outputs}
    if all(named := [by_spelling.get(spelling(label).casefold(), "") for label in labels]):
        return named
    called = [name for name in outputs if "prob" in name.lower()]
    wide = [name for name, values in outputs.items() if len(values) > count and is_numeric(values)]
    return [name for name in called if name in wide][:1] or called or wide[:1] or list(outputs)


def _usable_answers(
    upstream: Upstream, outputs: Outputs, reads: list[str], labels: Sequence[Label] | None, count: int
) -> Floats:
    values = [value for name in reads for value in outputs[name]]
    if labels and _are_labels(values, count):
        raise Invalid(
            "not_probabilities",
            f"the upstream {quoted(upstream.name)} answers with labels, such as {quoted(values[0])}, and "
            f"sets need each class's probability; {_HOW_TO_GET_PROBABILITIES[upstream.protocol]}",
        )
    answers = side_by_side(upstream, outputs, reads, count)
    width = answers.shape[1]
    if not labels and width > 1:
        fault = f'gave {width:,} values for each row, and regression needs one; for classes, set "task"'
        raise upstream.failure("upstream_malformed", fault)
    if labels and max(width, 2) != len(labels):
        raise Invalid(
            "label_mismatch",
            f"the upstream gives {width:,} values for each row, and there are {len(labels):,} classes, "
            f"{listed(labels)}; give the model's `labels` in its order",
        )
    require_usable(upstream, np.hstack([1 - answers, answers]) if labels and width == 1 else answers)
    return answers


def _are_labels(values: list[Any], count: int) -> bool:
    if not is_numeric(values):
        return True
    return len(values) == count and all(value is not None and value % 1 == 0 for value in values)


def _telling_rows(answers: Floats) -> Integers:
    """Rows with different answers, in pairs of a low and a high one.

    Two classifiers may well agree where both are sure, so each pair has a row of the less sure half.
    """
    _, distinct = np.unique(answers, axis=0, return_index=True)
    ranked = distinct[answers[distinct].max(axis=1).argsort(kind="stable")]
    chosen: Integers = ranked[_spread(len(ranked), min(len(ranked), _CHECK_ROWS))]
    return chosen[(np.arange(len(chosen)) % ((len(chosen) + 1) // 2)).argsort(kind="stable")]


def _tolerance(answers: Floats, targets: Floats | None) -> float:
    """Enough for sums in float32 in any order, but never so much that it would matter to an interval."""
    if targets is None:
        return 1e-4
    size, miss = np.abs(answers).max(), np.abs(targets - answers[:, 0]).mean()
    return float(np.clip(0.01 * miss, 1e-12 * size, 1e-4 * size))


def _spread(total: int, count: int) -> Integers:
    return np.linspace(0, total - 1, count).round().astype(np.int64)
