"""Split conformal calibration as a job: fit on some rows, score on the others, store the bundle."""

from collections.abc import Sequence
from typing import ClassVar

import polars as pl

from ...errors import Invalid, quoted
from ...models.choices import Stored, Upstream
from ...models.given import check_outputs
from ...models.upstream.servers import Upstreams
from ...parts import pack
from ...predictors.answers import too_few_rows
from ...predictors.calibrations import Intervals, Sets
from ...predictors.predictor import Origin, Predictor
from ...stats.conformal.rank import scores_needed
from ...storage import datasets, models
from ...storage.blobs import Blobs, digest_of
from ...storage.jobs import Outcome
from ...storage.store import Store
from ...storage.versions import NewVersion
from ..plan import Plan, Workspace
from ..sources.forms import source_of
from ..sources.source import Order, Source
from ..sources.upstream import named_upstream
from .request import CalibrationRequest
from .split import Split, split_rows

_SCORES = {"regression": "absolute", "classification": "lac"}
_REPORTED_CONFIDENCE = 0.9


class CalibrationPlan(Plan):
    kind: ClassVar[str] = "calibration"
    request: CalibrationRequest
    tables: dict[str, str]
    """The blob of each dataset, by its field in the request."""

    def conclude(self, shards: Sequence[bytes], workspace: Workspace) -> Outcome:
        request, source = self.request, source_of(self.request.model, self.models)
        split = _split(request, source, self.tables, workspace.blobs)
        order = Order(split.features, split.labels, request.seed, workspace)
        model = source.model(order, split.training if source.learns else split.calibration)
        # The scores come from the compiled model, the same one that will serve.
        outputs, targets = model.predict(split.calibration.rows), split.calibration.targets
        check_outputs(outputs, split.calibration.positions, compiled=model.compiled)
        calibration = (
            Sets.calibrate(outputs, targets, split.labels)
            if split.labels
            else Intervals.calibrate(outputs, targets)
        )
        origin = Origin(
            request=request.model_dump(mode="json", exclude_none=True),
            data_hashes={field: digest_of(blob) for field, blob in self.tables.items()},
        )
        predictor = Predictor(
            target=split.target, features=split.features, model=model, calibration=calibration, origin=origin
        )
        warnings = list(split.warnings)
        if len(targets) < scores_needed(_REPORTED_CONFIDENCE):
            warnings.append(too_few_rows(len(targets), _REPORTED_CONFIDENCE, calibration.when_unbounded))
        blob = workspace.blobs.put(workspace.folder, pack(predictor))
        return Outcome(
            product=NewVersion(name=request.name, task=split.task, target=split.target, blob=blob),
            result={
                "report": {"training_rows": len(split.training), "calibration_rows": len(targets)},
                "seed": request.seed,
                "warnings": [warning.model_dump() for warning in warnings],
            },
        )


def plan_calibration(request: CalibrationRequest, store: Store, upstreams: Upstreams) -> CalibrationPlan:
    if isinstance(request.model, Upstream):
        named_upstream(request.model, upstreams)
    tables = {field: datasets.get(store, dataset_id).blob for field, dataset_id in request.datasets.items()}
    named = [request.model.artifact] if isinstance(request.model, Stored) else []
    stored = {model_id: models.get(store, model_id) for model_id in named}
    source = source_of(request.model, stored)
    split = _split(request, source, tables, store.blobs)
    source.check(split.calibration, split.labels)
    score = _SCORES[split.task]
    if request.score not in (None, score):
        raise Invalid(
            "invalid_combination",
            f"score: {quoted(request.score)} is not for {split.task}; use {quoted(score)}",
        )
    settled = {"task": split.task, "score": score, "features": [feature.name for feature in split.features]}
    return CalibrationPlan(
        request=request.model_copy(update=settled),
        tables=tables,
        datasets=tuple(request.datasets.values()),
        models=stored,
        size=split.training.rows.values.size + split.calibration.rows.values.size,
    )


def _split(request: CalibrationRequest, source: Source, tables: dict[str, str], blobs: Blobs) -> Split:
    frames = {field: pl.read_parquet(blobs.path(blob), glob=False) for field, blob in tables.items()}
    return split_rows(request, source, frames)
