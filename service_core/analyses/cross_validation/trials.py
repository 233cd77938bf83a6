"""The pieces of a cross-validation that can run apart, and what each finds."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np

from ...arrays import Floats, Integers
from ...errors import Invalid
from ...models.catalog import CATALOG
from ...models.given import check_outputs
from ...models.paths import cross_predict, leaves_out_at_once, path_key
from ...models.recipes import Recipe
from ...models.whole_fits import fit_whole
from ...parts import Indices, Matrix, Part, Stored, Vector
from ...stats.selection.folds import Folds
from ...stats.selection.losses import LOSSES, LossName, Setting, Targets
from ...storage.resources import Failure
from .contenders import contender
from .criteria import Basis, basis_of
from .result import ResampledErrors
from .study import Study

Cube = Annotated[Floats, Stored(np.float64, 3)]

_LINEAR = ("least_squares", "penalised", "generalised")
_TRAINING_ROWS_JUDGED = 1000
_FOLDS_AT_ONCE = 50
# Rows × penalties: a longer path is solved in pieces, to bound the memory that its predictions take.
_CELLS_AT_ONCE = 20_000_000


class Tested(Part):
    """Some candidates' losses on some units: folds, or rows where a single fold would give no spread."""

    candidates: list[int]
    units: Indices
    losses: Cube
    """[losses, units, candidates]"""
    rows: Indices
    folds: Indices
    outputs: Cube
    """For each of `rows`, in its fold: [rows, candidates, outputs]. Empty unless they are to be kept."""


class Trained(Part):
    """What a candidate's fit says of it, apart from its held-out losses."""

    candidate: int
    training_error: float | None = None
    complexity: float | None = None
    basis: Basis | None = None
    resampled: ResampledErrors | None = None
    failure: Failure | None = None


class Tally(Part):
    """A candidate's sums over some bootstrap resamples."""

    candidate: int
    first: int
    naive: Vector
    """Each resample's first loss on all the rows."""
    times: Vector
    """How often each row was left out."""
    losses: Matrix
    """[losses, rows], where left out."""
    outputs: Matrix
    whole: Matrix | None
    """In the first tally: the outputs of the fit to all the rows."""
    complexity: float | None


Finding = Tested | Trained | Tally


@dataclass(frozen=True)
class Trial:
    candidates: list[int]
    """One, or several that differ only in their penalty."""
    folds: range | None
    """None for the fit to all the rows."""
    at_once: bool = False
    """Whether the folds are solved together, in about the time of one fit."""


@dataclass(frozen=True)
class Course:
    """A study with its folds."""

    study: Study
    folds: Folds
    keep_outputs: bool = False

    @cached_property
    def by_row(self) -> bool:
        return self.folds.count == 1 or self.folds.leaves_one_out

    @cached_property
    def weights(self) -> Floats:
        """How many rows each unit tests."""
        if self.by_row:
            return np.asarray(self.folds.tested_in[0] >= 0, np.float64)
        width = self.folds.per_repeat
        sizes = [np.bincount(each + 1, minlength=width + 1)[1:] for each in self.folds.tested_in]
        return np.concatenate(sizes, dtype=np.float64)

    @cached_property
    def _setting(self) -> Setting:
        tested = self.study.sample.targets[(self.folds.tested_in >= 0).any(axis=0)]
        return Setting(self.study.quantile, float(tested.var()) or math.nan)

    def trials(self) -> list[Trial]:
        study, count, trials = self.study, self.folds.count, []
        blocks = defaultdict[Hashable, list[int]](list)
        for position, candidate in enumerate(study.candidates):
            key = path_key(candidate.model) if isinstance(candidate.model, Recipe) else None
            blocks[position if key is None else (key, candidate.features)].append(position)
        most = max(_CELLS_AT_ONCE // len(study.sample), 1)
        pieces = [
            (key, own[at : at + most]) for key, own in blocks.items() for at in range(0, len(own), most)
        ]
        for key, block in pieces:
            candidate = study.candidates[block[0]]
            model, size = candidate.model, math.ceil(count / _FOLDS_AT_ONCE)
            if isinstance(model, Recipe) and CATALOG[model.estimator].family in _LINEAR:
                trials.append(Trial(block, None))
            if isinstance(key, int) or not isinstance(model, Recipe):
                trials += [Trial(block, range(at, min(at + size, count))) for at in range(0, count, size)]
            else:
                quick = not self.folds.leaves_one_out or leaves_out_at_once(model, study.inputs(candidate)[1])
                trials.append(Trial(block, range(count), at_once=quick))
        return trials

    def run(self, trial: Trial) -> Iterator[Finding]:
        """A candidate that fails is reported, and the others go on."""
        try:
            with np.errstate(all="ignore"):
                if trial.folds is None:
                    yield from self._whole(trial.candidates)
                else:
                    yield from self._tests(trial.candidates, trial.folds)
        except Invalid as problem:
            failure = Failure(code=problem.code, detail=problem.detail)
            yield from (Trained(candidate=each, failure=failure) for each in trial.candidates)

    def completed(self, findings: Iterable[Finding]) -> Iterator[Tested | Trained]:
        """Once all the trials have run."""
        return (finding for finding in findings if not isinstance(finding, Tally))

    def loss(self, outputs: Floats, rows: Integers | slice) -> float:
        """The first loss of [rows, outputs]."""
        return float(self.row_losses(self.study.losses[0], outputs, self.study.sample.targets[rows]).mean())

    def row_losses(self, name: LossName, outputs: Floats, targets: Targets) -> Floats:
        return LOSSES[name].of(outputs[:, np.newaxis], targets, self._setting)[:, 0]

    def _tests(self, block: list[int], folds: range) -> Iterator[Finding]:
        model = self.study.candidates[block[0]].model
        together = isinstance(model, Recipe) and path_key(model) is not None
        return self._together(block) if together else self._in_turn(block[0], folds)

    def _recipes(self, block: list[int]) -> list[Recipe]:
        return [Recipe.model_validate(self.study.candidates[each].model) for each in block]

    def _whole(self, block: list[int]) -> Iterator[Trained]:
        study = self.study
        features, rows = study.inputs(study.candidates[block[0]])
        fits = fit_whole(self._recipes(block), features, rows, study.sample.targets, study.class_count)
        variance = float(np.var(study.sample.targets - study.sample.targets[0]))
        for candidate, fit in zip(block, fits, strict=True):
            error, basis = self.loss(fit.outputs, slice(None)), basis_of(fit, study.sample, variance)
            yield Trained(candidate=candidate, training_error=error, basis=basis)

    def _together(self, block: list[int]) -> Iterator[Tested]:
        features, rows = self.study.inputs(self.study.candidates[block[0]])
        targets = self.study.sample.targets
        for fold, test, predictions in cross_predict(
            self._recipes(block), features, rows, targets, self.folds
        ):
            yield self._tested(block, fold, test, predictions[:, :, np.newaxis])

    def _in_turn(self, candidate: int, folds: range) -> Iterator[Tested | Trained]:
        fit, tests, outputs = contender(self.study, self.study.candidates[candidate]), [], []
        for fold in folds:
            training, test = self.folds.split(fold)
            try:
                fitted = fit(training)
            except Invalid as problem:
                raise Invalid(problem.code, f"fold {fold}: {problem.detail}") from None
            if fold == folds[0]:
                seen = training[:: math.ceil(len(training) / _TRAINING_ROWS_JUDGED)]
                error = self.loss(fitted.predict(seen), seen)
                yield Trained(candidate=candidate, training_error=error, complexity=fitted.complexity)
            tests.append(test)
            answers = fitted.predict(test)
            check_outputs(answers, self.study.sample.positions[test], probabilities=False)
            outputs.append(answers[:, np.newaxis])
            if not self.folds.leaves_one_out:
                yield self._tested([candidate], fold, tests.pop(), outputs.pop())
        if tests:
            yield self._tested([candidate], np.array(folds), np.concatenate(tests), np.concatenate(outputs))

    def _tested(self, block: list[int], fold: int | Integers, rows: Integers, outputs: Floats) -> Tested:
        targets = self.study.sample.targets[rows]
        losses = []
        for loss in map(LOSSES.__getitem__, self.study.losses):
            values = loss.of(outputs, targets, self._setting)
            if not (loss.by_row or isinstance(fold, int)):
                values[:] = np.nan
            losses.append(values if self.by_row else values.mean(axis=0, keepdims=True))
        kept = slice(None if self.keep_outputs else 0)
        return Tested(
            candidates=block,
            units=rows if self.by_row else np.array([fold]),
            losses=np.stack(losses),
            rows=rows[kept],
            folds=np.broadcast_to(fold, len(rows))[kept],
            outputs=outputs[kept],
        )
