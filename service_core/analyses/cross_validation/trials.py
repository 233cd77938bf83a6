"""The pieces of a cross-validation that can run apart."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from ...arrays import Floats, Integers
from ...errors import Invalid, concerning
from ...models.catalog import CATALOG
from ...models.given import check_outputs
from ...models.paths import cross_predict, cross_squared_errors, leaves_out_at_once, path_key
from ...models.recipes import Recipe
from ...models.whole_fits import fit_whole
from ...stats.selection.folds import Folds
from ...stats.selection.losses import LOSSES, LossName, Setting, Targets
from ...storage.resources import Failure
from .bases import bases_of
from .contenders import contender
from .findings import Finding, Judged, Tally, Tested, Trained, joined
from .study import Study

_LINEAR = ("least_squares", "penalised", "generalised")
_TRAINING_ROWS_JUDGED = 1000
_FOLDS_AT_ONCE = 50
# Rows × penalties: a longer path is solved in pieces, to bound the memory that its predictions take.
_CELLS_AT_ONCE = 20_000_000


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
        count, trials = self.folds.count, []
        size = math.ceil(count / _FOLDS_AT_ONCE)
        for block in self._blocks():
            if self._is_linear(block):
                trials.append(Trial(block, None))
            if not self._is_path(block):
                trials += [Trial(block, range(at, min(at + size, count))) for at in range(0, count, size)]
                continue
            quick = not self.folds.leaves_one_out or leaves_out_at_once(
                self._recipes(block[:1])[0], self.study.inputs(self.study.candidates[block[0]])[1]
            )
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
        targets = self.study.sample.targets[rows]
        return float(self.losses(self.study.losses[0], outputs[:, np.newaxis], targets).mean())

    def losses(self, name: LossName, outputs: Floats, targets: Targets) -> Floats:
        """From [rows, candidates, outputs] to [rows, candidates]."""
        return LOSSES[name].of(outputs, targets, self._setting)

    def _blocks(self) -> Iterator[list[int]]:
        """The candidates, with those together that differ only in their penalty."""
        paths = defaultdict[Hashable, list[int]](list)
        for position, candidate in enumerate(self.study.candidates):
            key = path_key(candidate.model) if isinstance(candidate.model, Recipe) else None
            paths[position if key is None else (key, candidate.features)].append(position)
        most = max(_CELLS_AT_ONCE // int(self.weights.sum() if self.by_row else self.weights.max()), 1)
        return (path[at : at + most] for path in paths.values() for at in range(0, len(path), most))

    def _is_linear(self, block: list[int]) -> bool:
        model = self.study.candidates[block[0]].model
        return isinstance(model, Recipe) and CATALOG[model.estimator].family in _LINEAR

    def _is_path(self, block: list[int]) -> bool:
        model = self.study.candidates[block[0]].model
        return isinstance(model, Recipe) and path_key(model) is not None

    def _tests(self, block: list[int], folds: range) -> Iterator[Finding]:
        return self._together(block) if self._is_path(block) else self._in_turn(block[0], folds)

    def _recipes(self, block: list[int]) -> list[Recipe]:
        return [Recipe.model_validate(self.study.candidates[each].model) for each in block]

    def _whole(self, block: list[int]) -> Iterator[Trained]:
        study = self.study
        features, rows = study.inputs(study.candidates[block[0]])
        fits = fit_whole(self._recipes(block), features, rows, study.sample.targets, study.class_count)
        if not math.isnan(fits.degrees_of_freedom[0]):
            bases = bases_of(fits, study.sample, partial(self.losses, study.losses[0]))
            yield from (Trained(candidate=at, basis=basis) for at, basis in zip(block, bases, strict=True))

    def _together(self, block: list[int]) -> Iterator[Tested]:
        study = self.study
        given = (
            self._recipes(block),
            *study.inputs(study.candidates[block[0]]),
            study.sample.targets,
            self.folds,
        )
        if study.losses == ("squared",) and not (self.by_row or self.keep_outputs):
            errors, none = cross_squared_errors(*given), np.arange(0)
            judged = [
                Judged(np.arange(len(errors)), errors[np.newaxis], none, none, np.empty((0, len(block), 1)))
            ]
        else:
            judged = [
                self._judged(fold, test, own[:, :, np.newaxis]) for fold, test, own in cross_predict(*given)
            ]
        yield joined(block, judged)

    def _in_turn(self, candidate: int, folds: range) -> Iterator[Tested | Trained]:
        fit, judged = contender(self.study, self.study.candidates[candidate]), []
        for fold in folds:
            training, test = self.folds.split(fold)
            with concerning(f"fold {fold}"):
                fitted = fit(training)
            if fold == folds[0]:
                seen = training[:: math.ceil(len(training) / _TRAINING_ROWS_JUDGED)]
                error = self.loss(fitted.predict(seen), seen)
                yield Trained(candidate=candidate, training_error=error, complexity=fitted.complexity)
            answers = fitted.predict(test)
            check_outputs(answers, self.study.sample.positions[test], probabilities=False)
            judged.append(self._judged(fold, test, answers[:, np.newaxis]))
        yield joined([candidate], judged)

    def _judged(self, fold: int | Integers, rows: Integers, outputs: Floats) -> Judged:
        targets = self.study.sample.targets[rows]
        losses = (self.losses(name, outputs, targets) for name in self.study.losses)
        kept = slice(None if self.keep_outputs else 0)
        return Judged(
            units=rows if self.by_row else np.array([fold]),
            losses=np.stack([each if self.by_row else each.mean(axis=0, keepdims=True) for each in losses]),
            rows=rows[kept],
            folds=np.full(len(rows[kept]), fold if isinstance(fold, int) else fold[kept]),
            # An empty view would keep all the outputs in memory.
            outputs=outputs if self.keep_outputs else outputs[kept].copy(),
        )
