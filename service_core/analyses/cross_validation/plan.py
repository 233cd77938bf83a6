"""A cross-validation as a job: shards run its trials, and the conclusion ranks the candidates."""

from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar

from ...errors import Invalid, concerning
from ...models.catalog import CATALOG
from ...models.recipes import Recipe
from ...parts import Part, pack, unpack
from ...shapes import Notice
from ...storage import datasets, models
from ...storage.blobs import Blobs
from ...storage.datasets import NewDataset
from ...storage.jobs import Outcome
from ...storage.store import Store
from ...tables.schema import find_column
from ..plan import Plan, Workspace
from ..stored_tables import stored_table
from .findings import Finding, Tally, Tested, Trained
from .foreseeing import check_course
from .preparing import about_rows, prepare
from .request import MAX_CELLS, CrossValidationRequest, StoredCandidate
from .resampled import BATCHES, Resampled, course_of
from .standings import Standings
from .summary import out_of_fold, summarise
from .trials import Course, Trial

MAX_FITS = 200_000
_MOST_SHARDS = 20
# About as many cells as a linear model is fitted to while a shard's process starts.
_CELLS_PER_SHARD = 10_000_000
_FITS_PER_READING = 2
_SLOWER_THAN_LINEAR = 300
_CELLS_PER_FIT = 100_000


class Findings(Part):
    tested: list[Tested]
    trained: list[Trained]
    tallies: list[Tally]
    picks: dict[int, tuple[int, int]]
    """By fold, what each rule chose inside it."""

    @classmethod
    def of(cls, course: Course, trials: Sequence[Trial], nested_folds: range) -> Findings:
        found = [finding for trial in trials for finding in course.run(trial)]
        picks = {}
        for fold in nested_folds:
            with concerning(f"inside fold {fold}"):
                inner = course.study.inside(course.folds.split(fold)[0])
                standings = Standings.run(Course(inner, inner.folds()))
            picks[fold] = standings.best, standings.simplest
        return cls(
            tested=[each for each in found if isinstance(each, Tested)],
            trained=[each for each in found if isinstance(each, Trained)],
            tallies=[each for each in found if isinstance(each, Tally)],
            picks=picks,
        )

    @property
    def every(self) -> list[Finding]:
        return [*self.tested, *self.trained, *self.tallies]


class CrossValidationPlan(Plan):
    kind: ClassVar[str] = "cross_validation"
    request: CrossValidationRequest
    table: str

    def run_shard(self, index: int, workspace: Workspace) -> bytes:
        course, _, _ = self._course(workspace.blobs)
        return pack(self._findings(course, slice(index, None, self.shards)))

    def conclude(self, shards: Sequence[bytes], workspace: Workspace) -> Outcome:
        course, features, warnings = self._course(workspace.blobs)
        parts = [unpack(Findings, shard) for shard in shards] or [self._findings(course, slice(None))]
        standings = Standings(course, (finding for part in parts for finding in part.every))
        picks = sorted(pick for part in parts for pick in part.picks.items())
        warnings += about_rows(course.study, course.folds)
        result = summarise(self.request, standings, features, [pick for _, pick in picks], warnings)
        product = None
        if self.request.keep_predictions:
            target = find_column(self.request.target, course.study.table.columns)
            product = NewDataset.write(out_of_fold(standings, target), workspace.blobs, workspace.folder)
        return Outcome(product=product, result=result.as_json())

    def _course(self, blobs: Blobs) -> tuple[Course, list[str], list[Notice]]:
        study, features, warnings = prepare(self.request, stored_table(blobs, self.table), self.models)
        course = course_of(replace(study, blobs=blobs), keep_outputs=self.request.keep_predictions)
        return course, features, warnings

    def _findings(self, course: Course, share: slice) -> Findings:
        nested = range(course.folds.count if self.request.nested else 0)
        # The fits to all the rows come last, so that each shard gets as many folds as another.
        trials = sorted(course.trials(), key=lambda trial: trial.folds is None)
        return Findings.of(course, trials[share], nested[share])


def plan_cross_validation(request: CrossValidationRequest, store: Store) -> CrossValidationPlan:
    dataset = datasets.get(store, request.dataset)
    named = {each.artifact for each in request.candidates if isinstance(each, StoredCandidate)}
    stored = {model_id: models.get(store, model_id) for model_id in sorted(named)}
    study, _, _ = prepare(request, stored_table(store.blobs, dataset.blob), stored, paths=False)
    course = course_of(study)
    check_course(course, nested=request.nested)
    rounds = 1 + (course.folds.count if request.nested else 0)
    trials = course.trials()
    size = rounds * work_of(course, trials, rounds)
    _check_size(course, request)
    pieces = max(len(trials), rounds - 1)
    reading = _FITS_PER_READING * len(study.sample) * study.table.width
    worthwhile = max(size // (_CELLS_PER_SHARD + reading), 1)
    # Up to a power of two, as slots mostly are: five shards take two slots as long as six do.
    shards = min(1 << (worthwhile - 1).bit_length(), pieces, _MOST_SHARDS)
    return CrossValidationPlan(
        request=request,
        table=dataset.blob,
        datasets=(dataset.id,),
        models=stored,
        size=size,
        shards=shards if shards > 1 else 0,
    )


def work_of(course: Course, trials: Sequence[Trial], rounds: int = 1) -> int:
    """About how many cells a linear model could be fitted to in the time of `trials`. Refuses too many."""
    study, fits, size = course.study, 0, 0
    for trial in trials:
        candidate = study.candidates[trial.candidates[0]]
        family = CATALOG[candidate.model.estimator].family if isinstance(candidate.model, Recipe) else None
        pace = {"least_squares": 1, "penalised": 1, "generalised": 10}.get(family or "", _SLOWER_THAN_LINEAR)
        count = 1 if trial.folds is None or trial.at_once else len(trial.folds)
        # Folds that share one summary of the rows are still solved one by one.
        fits += count if trial.folds is None or course.folds.leaves_one_out else len(trial.folds)
        size += count * pace * max(len(study.sample) * len(candidate.features), _CELLS_PER_FIT // pace**0.5)
    if fits * rounds > MAX_FITS:
        raise Invalid(
            "too_many_fits",
            f"this would fit {fits * rounds:,} models, and the limit is {MAX_FITS:,}; use fewer folds or "
            "candidates",
        )
    return int(size)


def _check_size(course: Course, request: CrossValidationRequest) -> None:
    study = course.study
    cells = len(course.weights) * len(study.losses)
    if isinstance(course, Resampled):
        cells = BATCHES * (cells + len(study.sample) * (1 + (study.class_count or 1)))
    if request.keep_predictions:
        cells += course.folds.tested_in.size * (study.class_count or 1)
    if (cells := cells * len(study.candidates)) > MAX_CELLS:
        raise Invalid(
            "too_many_candidates",
            f"this would keep {cells:,} losses and predictions, and the limit is {MAX_CELLS:,}; use fewer "
            "candidates or folds, or leave keep_predictions out",
        )
