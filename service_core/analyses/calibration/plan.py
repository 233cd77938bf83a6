"""A calibration as a job: checked, cut into shards that fit its members, and stored."""

import math
from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from ...errors import Invalid
from ...models.catalog import CATALOG, check_recipe
from ...models.choices import Stored, Upstream
from ...models.committees import Models
from ...models.leave_one_out import MAX_FITS
from ...models.recipes import Recipe
from ...models.sizes import check_leaves
from ...models.spread import beside
from ...models.upstream.servers import Upstreams
from ...models.widths import check_width
from ...parts import pack, unpack
from ...predictors.groups import PREDICTION
from ...predictors.origin import Origin
from ...storage import datasets, models
from ...storage.blobs import Blobs, digest_of
from ...storage.jobs import Outcome
from ...storage.store import Store
from ...storage.versions import NewVersion
from ..cross_validation.foreseeing import check_sizes
from ..cross_validation.plan import work_of
from ..cross_validation.trials import Course
from ..plan import Plan, Workspace
from ..sources.upstream import named_upstream
from ..stored_tables import stored_table
from .request import CalibrationRequest
from .searching import FromSearch
from .selecting import Chosen, FromCandidates
from .split import Frames, Split
from .work import Work

_MOST_SHARDS = 20
_FITS_IN_A_SEARCH = 50
# Linear fits to fewer cells than this, added up, take less time than handing them to other processes.
_FEW_CELLS = 5_000_000
# Each shard reads the table, which takes about as long as one such fit.
_QUICK_FITS_IN_A_SHARD = 3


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
    size = _size(work, fits)
    return CalibrationPlan(
        request=request,
        tables=tables,
        datasets=tuple(request.datasets.values()),
        models=stored,
        size=size,
        shards=_shard_count(split.request, fits, size),
    )


def _size(work: Work, fits: int) -> int:
    split = work.split
    size = (fits * len(split.training) + len(split.calibration)) * (
        len(split.features) + len(split.labels or ())
    )
    if isinstance(work.source, FromSearch):
        return size * _FITS_IN_A_SEARCH
    if isinstance(work.source, FromCandidates):
        width = len(split.roles.model)
        study = work.source.study(split.features[:width], split.labels, split.training.first(width))
        check_sizes(study)
        course = Course(study, study.folds())
        size += fits * work_of(course, course.trials(), fits)
    return size


def _shard_count(request: CalibrationRequest, fits: int, size: int) -> int:
    family = (
        isinstance(request.model, Recipe)
        and not request.learns_spread
        and CATALOG[request.model.estimator].family
    )
    if fits == 1 or (family in ("least_squares", "penalised", "generalised") and size < _FEW_CELLS):
        return 0
    if family in ("least_squares", "penalised"):
        fits = min(math.ceil(fits / _QUICK_FITS_IN_A_SHARD), math.ceil(size / _FEW_CELLS))
    return min(fits, _MOST_SHARDS)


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


def _frames(tables: dict[str, str], blobs: Blobs) -> Frames:
    return {field: stored_table(blobs, blob) for field, blob in tables.items()}
