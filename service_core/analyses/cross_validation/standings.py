"""What the trials found, put together: each candidate's errors, and the choice among them."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable
from functools import cached_property

import numpy as np

from ...arrays import Floats
from ...errors import Invalid, quoted
from ...stats.selection.choosing import one_standard_error, over_holdouts, pooled
from ...stats.selection.losses import LOSSES
from ...storage.resources import Failure
from .bases import Basis
from .candidates import Candidate
from .findings import Finding, Tested, Trained
from .result import ResampledErrors
from .trials import Course

# Whether a higher value of a penalty's parameter frees the model, or binds it.
_FREEING = {"alpha": -1, "C": 1}


class Standings:
    def __init__(self, course: Course, findings: Iterable[Finding]) -> None:
        self.course, study = course, course.study
        count = len(study.candidates)
        self.values = np.full((len(study.losses), len(course.weights), count), np.nan)
        """[losses, units, candidates]"""
        self.failures: dict[int, Failure] = {}
        self.bases: list[Basis | None] = [None] * count
        self.kept: list[Tested] = []
        self._trained = defaultdict[int, list[Trained]](list)
        for finding in course.completed(findings):
            self._note(finding)
        self.sign = -1 if LOSSES[study.losses[0]].higher_is_better else 1
        self.errors, self.standard_errors = self.estimate(self.values[0])
        for candidate in np.flatnonzero(~np.isfinite(self.errors)).tolist():
            self.failures.setdefault(candidate, self._undefined())
        self.errors[list(self.failures)] = np.nan
        if len(self.failures) == count:
            first = self.failures[0]
            raise Invalid(first.code, f"no candidate has an error to report. The first: {first.detail}")
        self.best = int(np.nanargmin(self.sign * self.errors))

    @classmethod
    def run(cls, course: Course) -> Standings:
        """In this process."""
        return cls(course, (finding for trial in course.trials() for finding in course.run(trial)))

    def estimate(self, values: Floats, loss: int = 0) -> tuple[Floats, Floats]:
        """The errors and standard errors from [units, columns] values of the study's loss of that number."""
        course, weights = self.course, self.course.weights
        if not LOSSES[course.study.losses[loss]].by_row:
            # Each fold counts once, if the loss exists for it. A lone fold's rows all hold the same value.
            weights = ((weights > 0) & np.isfinite(values).any(axis=1)).astype(float)
            if course.by_row:
                weights[weights.argmax() + 1 :] = 0
        if not (counted := weights > 0).any():
            return np.full(values.shape[1], np.nan), np.full(values.shape[1], np.nan)
        with np.errstate(invalid="ignore"):
            chosen = slice(None) if counted.all() else counted
            if course.folds.per_repeat == 1 and not course.by_row:
                return over_holdouts(values[chosen], course.weights[0] / len(course.study.sample))
            return pooled(values[chosen], weights[chosen], len(course.folds.tested_in))

    def training_error(self, candidate: int) -> float:
        """Of the fit to all the rows if there was one, and otherwise the mean of the folds' own."""
        if basis := self.bases[candidate]:
            return basis.training_error
        return _mean([each.training_error for each in self._trained[candidate]])

    def resampled(self, candidate: int) -> ResampledErrors | None:
        return next(filter(None, (each.resampled for each in self._trained[candidate])), None)

    def complexity(self, candidate: int) -> float:
        if basis := self.bases[candidate]:
            return basis.freedom
        return _mean([each.complexity for each in self._trained[candidate]])

    @cached_property
    def simplest(self) -> int:
        """By the one-standard-error rule."""
        keys: dict[int, tuple[float, ...]] = {}
        paths = defaultdict[Hashable, list[tuple[float, int]]](list)
        for position, candidate in enumerate(self.course.study.candidates):
            path_name, freedom = _place_on_path(candidate)
            paths[path_name].append((freedom, position))
        for path in paths.values():
            # A lasso may drop a column as its penalty eases, but is never the simpler for less penalty.
            most = 0.0
            for freedom, position in sorted(path):
                size = self.complexity(position)
                most = most if math.isnan(size) else max(most, round(size, 9))
                keys[position] = (math.inf, position) if math.isnan(size) else (most, freedom)
        return one_standard_error(
            self.sign * self.errors, self.standard_errors, [keys[at] for at in sorted(keys)]
        )

    def _note(self, finding: Tested | Trained) -> None:
        if isinstance(finding, Tested):
            self.values[:, finding.units[:, np.newaxis], finding.candidates] = finding.losses
            self.kept += [finding] if len(finding.rows) else []
        elif finding.failure:
            # Which of several is told must not depend on the order of the shards.
            known = self.failures.get(finding.candidate, finding.failure)
            self.failures[finding.candidate] = min(known, finding.failure, key=lambda each: each.detail)
        else:
            self._trained[finding.candidate].append(finding)
            self.bases[finding.candidate] = finding.basis or self.bases[finding.candidate]

    def _undefined(self) -> Failure:
        name = self.course.study.losses[0]
        causes = {
            "poisson_deviance": "a prediction is not above 0",
            "auc": "no fold tests two classes",
            "r2": "the tested targets do not vary, or a prediction is not finite",
        }
        cause = causes.get(name, "a prediction is not finite")
        return Failure(
            code="undefined_loss", detail=f"the loss {quoted(name)} does not exist, because {cause}"
        )


def _mean(values: list[float | None]) -> float:
    """The same in any order. NaN if any is unknown, or there is none."""
    return float(np.sort(np.array(values or [None], float)).mean())


def _place_on_path(candidate: Candidate) -> tuple[Hashable, float]:
    """A name shared by those that differ only in their penalty, and a number that grows as that eases."""
    model = candidate.model
    for name, value in model.params.items():
        if (sign := _FREEING.get(name.rpartition("__")[2])) and isinstance(value, int | float):
            others = vars(model) | {"params": model.params | {name: None}}
            return (repr(others), candidate.features), sign * value
    return repr(candidate), 0
