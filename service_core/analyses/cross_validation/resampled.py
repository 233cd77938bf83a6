"""The scheme `bootstrap`: fit to resamples, and test on the rows that each lacks."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from ...arrays import Floats, Integers
from ...errors import Invalid, concerning
from ...models.given import check_outputs
from ...models.path_fits import PenaltyPath
from ...stats.bootstrap.resampling import Resampler
from ...stats.selection import resampled_error
from ...stats.selection.losses import LOSSES, LossName
from .contenders import contender
from .findings import Finding, Tally, Tested, Trained
from .result import ResampledErrors
from .study import Study
from .trials import Course, Trial

_USUAL_REPLICATES = 200
BATCHES = 10


@dataclass(frozen=True)
class Resampled(Course):
    """Its units are rows, each with its own share of the .632+ error, so they pool as a fold's losses do."""

    @property
    def replicates(self) -> int:
        return self.study.scheme.replicates or _USUAL_REPLICATES

    def resample(self, number: int) -> Integers:
        count = len(self.study.sample)
        return Resampler.of_rows(count, self.study.seed).picks(range(number, number + 1), count).ravel()

    def trials(self) -> list[Trial]:
        numbers, size = range(self.replicates), math.ceil(self.replicates / BATCHES)
        batches = [numbers[at : at + size] for at in numbers[::size]]
        blocks = list(self._blocks())
        wholes = [Trial(block, None) for block in blocks if self._is_linear(block)]
        return wholes + [Trial(block, batch) for block in blocks for batch in batches]

    def completed(self, findings: Iterable[Finding]) -> Iterator[Tested | Trained]:
        tallies = defaultdict[int, list[Tally]](list)
        for finding in findings:
            if isinstance(finding, Tally):
                tallies[finding.candidate].append(finding)
            else:
                yield finding
        for candidate, own in tallies.items():
            # A candidate that failed in some batch has said so.
            if sum(len(tally.naive) for tally in own) == self.replicates:
                with np.errstate(all="ignore"):
                    yield from self._estimates(candidate, sorted(own, key=lambda tally: tally.first))

    def _tests(self, block: list[int], folds: range) -> Iterator[Finding]:
        study, fit, rows = self.study, self._fitter(block), np.arange(len(self.study.sample))
        losses, times = np.zeros((len(study.losses), len(block), len(rows))), np.zeros(len(rows))
        sums, naive = np.zeros((len(block), len(rows), study.class_count or 1)), []
        for number in folds:
            with concerning(f"resample {number}"):
                outputs, _ = fit(drawn := self.resample(number))
            left_out = np.bincount(drawn, minlength=len(rows)) == 0
            own = np.array([self.losses(name, outputs, study.sample.targets).T for name in study.losses])
            losses += np.where(left_out, own, 0)
            sums += outputs.swapaxes(0, 1) * left_out[:, np.newaxis]
            times += left_out
            naive.append(own[0].mean(axis=1))
        whole, complexity = fit(rows) if folds.start == 0 else (None, None)
        for at, candidate in enumerate(block):
            yield Tally(
                candidate=candidate,
                first=folds.start,
                naive=[each[at] for each in naive],
                times=times,
                losses=losses[:, at],
                outputs=sums[at],
                whole=None if whole is None else whole[:, at],
                complexity=complexity,
            )

    def _fitter(self, block: list[int]) -> Callable[[Integers], tuple[Floats, float | None]]:
        """From the drawn rows to [rows, candidates, outputs] for every row, and a lone fit's complexity."""
        study, rows = self.study, np.arange(len(self.study.sample))
        first = study.candidates[block[0]]
        if self._is_path(block):
            path = PenaltyPath.of(self._recipes(block), *study.inputs(first), study.sample.targets)
            return lambda drawn: (path.refit(drawn, rows)[:, :, np.newaxis], None)
        fit = contender(study, first)

        def alone(drawn: Integers) -> tuple[Floats, float]:
            fitted = fit(drawn)
            check_outputs(outputs := fitted.predict(rows), study.sample.positions, probabilities=False)
            return outputs[:, np.newaxis], fitted.complexity

        return alone

    def _estimates(self, candidate: int, tallies: list[Tally]) -> Iterator[Tested | Trained]:
        study, whole, times = self.study, tallies[0].whole, np.sum([each.times for each in tallies], axis=0)
        if whole is None or not len(tested := np.flatnonzero(times)):
            raise Invalid("too_few_rows", "every resample drew every row; use more rows or replicates")
        left_out = np.sum([each.losses for each in tallies], axis=0) / times
        left_out[:, times == 0] = left_out[:, tested].mean(axis=1, keepdims=True)
        bagged = np.sum([each.outputs for each in tallies], axis=0)[tested] / times[tested, np.newaxis]
        shares, figures = zip(
            *map(partial(self._plus, whole), study.losses, left_out, strict=True), strict=True
        )
        kept = slice(None if self.keep_outputs else 0)
        yield Tested(
            candidates=[candidate],
            units=np.arange(len(times)),
            losses=np.array(shares)[:, :, np.newaxis],
            rows=tested[kept],
            folds=np.zeros_like(tested)[kept],
            outputs=bagged[kept, np.newaxis],
        )
        naive = np.concatenate([each.naive for each in tallies]).mean()
        errors = ResampledErrors(**figures[0], naive=naive, out_of_bag=self.loss(bagged, tested))
        yield Trained(
            candidate=candidate,
            training_error=errors.training,
            complexity=tallies[0].complexity,
            resampled=errors,
        )

    def _plus(self, whole: Floats, name: LossName, left_out: Floats) -> tuple[Floats, dict[str, float]]:
        """Each row's share of the .632+ error, and the errors that it is made from."""
        targets, sign = self.study.sample.targets, -1 if LOSSES[name].higher_is_better else 1
        own = self.losses(name, whole[:, np.newaxis], targets)[:, 0]
        training, unseen = float(own.mean()), float(left_out.mean())
        uninformed = resampled_error.no_information(LOSSES[name], whole, targets, self._setting)
        signed = sign * training, sign * unseen, sign * uninformed
        plus = sign * resampled_error.point_632_plus(*signed)
        shares = own + resampled_error.plus_weight(*signed) * (left_out - own)
        return shares + (plus - shares.mean()), {
            "training": training,
            "leave_one_out": unseen,
            "no_information": uninformed,
            "point_632": resampled_error.point_632(training, unseen),
            "point_632_plus": plus,
        }


def course_of(study: Study, *, keep_outputs: bool = False) -> Course:
    return (Resampled if study.scheme.scheme == "bootstrap" else Course)(study, study.folds(), keep_outputs)
