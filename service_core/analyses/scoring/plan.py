"""Scoring as a job: a piece of the dataset is read, answered and written before the next."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import ClassVar

from ...errors import Unavailable
from ...parts import pack, unpack
from ...predictors.batches import Batch, check_kept
from ...predictors.predictor import Predictor
from ...predictors.served import Served, Standing
from ...storage import datasets, versions
from ...storage.datasets import NewDataset
from ...storage.jobs import Outcome
from ...storage.shelf import Shelf
from ...storage.store import Store
from ...tables.features import Piece, read_features
from ...tables.formats.columnar import open_parquet
from ...tables.options import ReadOptions
from ..plan import Plan, Workspace
from .request import ScoringRequest


class ScoringPlan(Plan):
    kind: ClassVar[str] = "scoring"
    request: ScoringRequest
    version: int
    bundle: str
    """The job's own copy, which outlives the predictor."""
    standing: str
    """What feedback had made of the version when the job was asked for."""
    table: str

    def conclude(self, shards: Sequence[bytes], workspace: Workspace) -> Outcome:
        request, blobs = self.request, workspace.blobs
        predictor = Predictor.load(blobs.get(self.bundle), workspace.upstreams)
        served = Served(
            request.predictor, self.version, predictor, unpack(Standing, blobs.get(self.standing))
        )
        batch = Batch(served, request, lambda rows: served.answer(rows, request))
        pieces = batch.cut(_pieces(blobs.path(self.table), predictor, request))
        scored = NewDataset.write(map(batch.score, pieces), blobs, workspace.folder)
        summary = batch.summary()
        return Outcome(
            product=scored.model_copy(update={"warnings": summary.warnings}),
            result=summary.model_dump(mode="json"),
        )


def plan_scoring(request: ScoringRequest, store: Store, shelf: Shelf, folder: str) -> ScoringPlan:
    dataset = datasets.get(store, request.dataset)
    version = versions.get(store, request.predictor, request.version)
    try:
        bundle = store.blobs.put(folder, store.blobs.get(version.blob))
        served = shelf.fetch(version.name, version.version)
    except Unavailable, FileNotFoundError:
        # If it has just been deleted, say that.
        versions.get(store, version.name, version.version)
        raise
    predictor = served.predictor
    predictor.upstream()
    served.cut_for(request)
    first = next(_pieces(store.blobs.path(dataset.blob), predictor, request))
    check_kept(first.kept.columns, predictor.example(request))
    return ScoringPlan(
        request=request,
        version=version.version,
        bundle=bundle,
        standing=store.blobs.put(folder, pack(served.standing or Standing(bundle=version.blob))),
        table=dataset.blob,
        datasets=(dataset.id,),
        size=dataset.rows * len(predictor.features),
    )


def _pieces(file: Path, predictor: Predictor, request: ScoringRequest) -> Iterator[Piece]:
    return read_features(open_parquet(file), predictor.features, request.keep, ReadOptions())
