"""A calibration as a job: fit the members, score the rows that each did not see, judge, and store."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import polars as pl

from ...errors import Invalid
from ...models.catalog import CATALOG, check_recipe
from ...models.choices import Auto, Stored, Upstream
from ...models.committees import Committee, Member, Models
from ...models.leave_one_out import MAX_FITS, has_shortcut, leave_each_out
from ...models.recipes import Recipe
from ...models.sizes import check_leaves
from ...models.spread import beside
from ...models.upstream.servers import Upstreams
from ...models.widths import check_width
from ...parts import pack, unpack
from ...predictors.groups import PREDICTION
from ...predictors.origin import Origin
from ...predictors.predictor import Predictor
from ...shapes import Notice
from ...storage import datasets, models
from ...storage.blobs import Blobs, digest_of
from ...storage.jobs import Outcome
from ...storage.models import StoredModel
from ...storage.store import Store
from ...storage.versions import NewVersion
from ..cross_validation.foreseeing import check_sizes
from ..cross_validation.plan import work_of
from ..cross_validation.trials import Course
from ..plan import Plan, Workspace
from ..sources.forms import source_of
from ..sources.source import Source
from ..sources.upstream import named_upstream
from .doubts import about_new_classes, about_order, about_own_model
from .judging import judge
from .members import Fitter
from .methods import ROTATIONS, Rotation
from .overlap import about_twins
from .request import CalibrationRequest
from .schemes import scheme_of
from .searching import FromSearch
from .selecting import Chosen, FromCandidates
from .split import Frames, Split, split_rows
from .trials import Scored

_MOST_SHARDS = 20
_FITS_IN_A_SEARCH = 50
# Linear fits to fewer cells than this, added up, take less time than handing them to other processes.
_FEW_CELLS = 5_000_000


@dataclass(frozen=True)
class Work:
    """A request with its rows. Every shard makes the same one."""

    source: Source
    split: Split
    rotation: Rotation

    @classmethod
    def of(cls, request: CalibrationRequest, stored: dict[str, StoredModel], frames: Frames) -> "Work":
        source: Source
        if request.candidates or isinstance(request.model, Auto):
            source = (FromCandidates if request.candidates else FromSearch)(request, frames["dataset"])
        else:
            source = source_of(request.model, stored, refit=request.uses_every_row)
        split = split_rows(request, source, frames)
        return cls(source, split, ROTATIONS[request.method](split, scheme_of(split, None)))

    @property
    def needs_no_refits(self) -> bool:
        request, width = self.split.request, len(self.split.roles.model)
        plain = request.method == "jackknife_plus" and not (request.learns_spread or request.split_by)
        return (
            plain
            and isinstance(request.model, Recipe)
            and has_shortcut(request.model, self.split.training.rows.first(width))
        )

    def members(self, fits: range, workspace: Workspace) -> list[Member]:
        fitter = Fitter(self.split, self.source, workspace)
        samples = (self.split.training.take(self.rotation.training(fit)) for fit in fits)
        return [fitter.settled(sample).member(sample) for sample in samples]

    def settled(self, workspace: Workspace) -> "Work":
        """With its one choice among candidates made. A method that uses every row makes one per model."""
        if self.split.request.uses_every_row:
            return self
        return replace(
            self, source=Fitter(self.split, self.source, workspace).settled(self.split.training).source
        )

    def committee(self, workspace: Workspace) -> Committee:
        """Fitted in this process."""
        split, recipe = self.split, self.split.request.model
        if isinstance(recipe, Recipe) and self.needs_no_refits:
            width = len(split.roles.model)
            sample = Fitter(split, self.source, workspace).on_scale(split.training).first(width)
            return leave_each_out(recipe, split.features[:width], sample.rows, sample.targets)
        return self.rotation.committee(self.members(range(self.rotation.fits), workspace))

    def predictor(self, committee: Committee, origin: Origin) -> tuple[Predictor, list[Notice]]:
        split, sample, members = self.split, self.rotation.calibration, self.rotation.members
        scheme = scheme_of(split, committee)
        # The scores come from the compiled models, the same ones that will serve.
        outputs = committee.held_out(sample.rows.first(committee.inputs), members)[:, np.newaxis]
        scheme.rule.check(outputs, sample.positions, compiled=committee.why_not_compiled is None)
        doubts = (
            about_twins(split)
            + about_order(split)
            + (
                about_new_classes(split)
                if split.fitted_here
                else about_own_model(split, scheme.rule, sample, outputs)
            )
        )
        scored = Scored.of(scheme, sample, outputs)
        parts = {
            "target": split.roles.target,
            "features": split.features,
            "committee": committee,
            "origin": origin,
        }
        predictor = Predictor(**parts, calibration=scheme.with_scores(scored.scores, scored.strata, members))
        report, findings = judge(predictor, split, scored)
        warnings = split.warnings + doubts + findings
        report = report.model_copy(update={"warnings": tuple(warnings)})
        return Predictor(**parts, calibration=predictor.calibration, report=report), warnings


class CalibrationPlan(Plan):
    kind: ClassVar[str] = "calibration"
    request: CalibrationRequest
    tables: dict[str, str]
    """The blob of each dataset, by its field in the request."""

    def run_shard(self, index: int, workspace: Workspace) -> bytes:
        work = Work.of(self.request, self.models, _frames(self.tables, workspace.blobs))
        first, last = (work.rotation.fits * end // self.shards for end in (index, index + 1))
        return pack(Models(models=work.members(range(first, last), workspace)))

    def conclude(self, shards: Sequence[bytes], workspace: Workspace) -> Outcome:
        work = Work.of(self.request, self.models, _frames(self.tables, workspace.blobs)).settled(workspace)
        fitted = [model for shard in shards for model in unpack(Models, shard).models]
        committee = work.rotation.committee(fitted) if fitted else work.committee(workspace)
        request = work.split.request
        origin = Origin(
            request=request.model_dump(mode="json", exclude_none=True),
            data_hashes={field: digest_of(blob) for field, blob in self.tables.items()},
        )
        predictor, warnings = work.predictor(committee, origin)
        blob = workspace.blobs.put(workspace.folder, pack(predictor))
        task = predictor.calibration.rule.task
        return Outcome(
            product=NewVersion(name=request.name, task=task, target=predictor.target, blob=blob),
            result={
                "report": predictor.report and predictor.report.as_json(),
                **({"selection": work.source.selection.as_json()} if isinstance(work.source, Chosen) else {}),
                **({"search": [each.as_json() for each in committee.choices]} if committee.choices else {}),
                "seed": request.seed,
                "warnings": [warning.model_dump() for warning in warnings],
            },
        )


def plan_calibration(request: CalibrationRequest, store: Store, upstreams: Upstreams) -> CalibrationPlan:
    if isinstance(request.model, Upstream):
        named_upstream(request.model, upstreams)
    if request.spread_model:
        check_recipe(request.spread_model, "regression")
    tables = {field: datasets.get(store, dataset_id).blob for field, dataset_id in request.datasets.items()}
    named = [request.model.artifact] if isinstance(request.model, Stored) else []
    stored = {model_id: models.get(store, model_id) for model_id in named}
    work = Work.of(request, stored, _frames(tables, store.blobs))
    split = work.split
    work.source.check(split.new_to_model.first(len(split.roles.model)), split.labels)
    _check_recipes(split)
    fits = 1 if work.needs_no_refits else work.rotation.fits
    if fits > MAX_FITS:
        raise Invalid(
            "too_many_fits",
            f"this would fit {fits:,} models, and the limit is {MAX_FITS:,}. Only least squares and ridge "
            'leave each row out without a refit; "cv_plus" or "jackknife_after_bootstrap" promise about as '
            "much",
        )
    size = fits * split.training.rows.values.size + split.calibration.rows.values.size
    if isinstance(work.source, FromSearch):
        size *= _FITS_IN_A_SEARCH
    if isinstance(work.source, FromCandidates):
        width = len(split.roles.model)
        study = work.source.study(split.features[:width], split.labels, split.training.first(width))
        check_sizes(study)
        course = Course(study, study.folds())
        size += fits * work_of(course, course.trials(), fits)
    return CalibrationPlan(
        request=request,
        tables=tables,
        datasets=tuple(request.datasets.values()),
        models=stored,
        size=size,
        shards=0
        if fits == 1 or (_is_linear(split.request) and size < _FEW_CELLS)
        else min(fits, _MOST_SHARDS),
    )


def _check_recipes(split: Split) -> None:
    request, rows, width = split.request, split.training.rows, len(split.roles.model)
    if isinstance(request.model, Recipe):
        check_leaves(request.model, len(rows), len(split.labels or ()))
        check_width(request.model, split.features[:width], rows.first(width))
    if request.spread_model:
        width += len(split.roles.spread)
        check_leaves(request.spread_model, len(rows), 0)
        with_prediction = beside(rows.first(width), np.zeros((len(rows), 1)))
        check_width(request.spread_model, (*split.features[:width], PREDICTION), with_prediction)


def _is_linear(request: CalibrationRequest) -> bool:
    family = isinstance(request.model, Recipe) and CATALOG[request.model.estimator].family
    return family in ("least_squares", "penalised", "generalised") and not request.learns_spread


def _frames(tables: dict[str, str], blobs: Blobs) -> Frames:
    return {field: pl.read_parquet(blobs.path(blob), glob=False) for field, blob in tables.items()}
