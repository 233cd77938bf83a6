"""A bootstrap as a job: shards draw batches of replicates, and the conclusion makes the intervals."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
import polars as pl

from ...errors import Invalid
from ...parts import Matrix, Part, pack, unpack
from ...stats.bootstrap.estimands import Estimand, Replicates, stacked
from ...stats.bootstrap.resampling import Resampler
from ...storage import datasets
from ...storage.datasets import NewDataset
from ...storage.jobs import Outcome
from ...storage.store import Store
from ..plan import Plan, Workspace
from ..stored_tables import stored_table
from .coefficients import Coefficients
from .request import BootstrapRequest
from .result import Bootstrap
from .schemes import about_resampling, check_resampling, levels_of, resampler_of
from .statistics import Statistics
from .subjects import Subject

MAX_VALUES = 50_000_000
MAX_SECONDS = 10_000
_MOST_SHARDS = 20
_SECONDS_PER_SHARD = 0.5
# A matrix product rounds by its shape, so batches must not depend on how many shards there are.
_BATCH = 100


class Drawn(Part):
    values: Matrix
    variances: Matrix


@dataclass(frozen=True)
class Work:
    request: BootstrapRequest
    table: pl.DataFrame

    @cached_property
    def subject(self) -> Subject:
        return (Statistics if self.request.statistics else Coefficients)(self.request, self.table)

    @cached_property
    def resampler(self) -> Resampler:
        return resampler_of(self.request.resampling, self.table, self.subject, self.request.seed)

    @cached_property
    def estimand(self) -> Estimand:
        return self.subject.estimand(self.resampler)

    def draw(self, share: int = 0, shares: int = 1) -> Drawn:
        """A run of whole batches."""
        count = self.request.replicates
        starts = np.array_split(np.arange(0, count, _BATCH), shares)[share].tolist()
        batches = (range(start, min(start + _BATCH, count)) for start in starts)
        values, variances = stacked(map(self.estimand.replicates, batches))
        return Drawn(values=values, variances=variances)

    def result(self, replicates: Replicates) -> Bootstrap:
        from .estimates import summarise

        request, resampling = self.request, self.request.resampling
        levels, widened = levels_of(request, self.subject, self.resampler)
        estimates, warnings = summarise(
            self.subject.names, self.estimand, replicates, request.confidence, levels
        )
        reading = self.subject.read(estimates, replicates.values, self.resampler)
        if resampling.scheme == "blocks":
            resampling = resampling.model_copy(update={"block_length": self.resampler.block})
        return Bootstrap(
            rows=len(self.subject.positions),
            replicates=request.replicates,
            confidence=request.confidence,
            resampling=resampling,
            estimates=reading.estimates,
            modelled_class=reading.modelled_class,
            at=reading.at,
            seed=request.seed,
            warnings=[*reading.warnings, *about_resampling(resampling, self.resampler), *widened, *warnings],
        )


def joined(parts: Sequence[Drawn]) -> Replicates:
    return stacked(Replicates(part.values, part.variances) for part in parts)


class BootstrapPlan(Plan):
    kind: ClassVar[str] = "bootstrap"
    request: BootstrapRequest
    table: str

    def run_shard(self, index: int, workspace: Workspace) -> bytes:
        return pack(Work(self.request, stored_table(workspace.blobs, self.table)).draw(index, self.shards))

    def conclude(self, shards: Sequence[bytes], workspace: Workspace) -> Outcome:
        work = Work(self.request, stored_table(workspace.blobs, self.table))
        replicates = joined([unpack(Drawn, shard) for shard in shards] or [work.draw()])
        product = None
        if self.request.keep_replicates:
            columns = dict(zip(work.subject.names, replicates.values.T, strict=False))
            product = NewDataset.write([pl.DataFrame(columns)], workspace.blobs, workspace.folder)
        return Outcome(product=product, result=work.result(replicates).as_json())


def plan_bootstrap(request: BootstrapRequest, store: Store) -> BootstrapPlan:
    dataset = datasets.get(store, request.dataset)
    work = Work(request, stored_table(store.blobs, dataset.blob))
    check_resampling(request.resampling, work.table, work.subject)
    nanoseconds, values = work.subject.cost
    if request.replicates > (most := min(MAX_VALUES // values, MAX_SECONDS * 10**9 // nanoseconds)):
        raise Invalid(
            "too_many_replicates",
            f"replicates: for {len(work.subject.positions):,} rows and {values:,} estimates the limit is "
            f"{most:,}, not {request.replicates:,}",
        )
    seconds = request.replicates * nanoseconds / 1e9
    shards = min(int(seconds / _SECONDS_PER_SHARD), request.replicates // _BATCH, _MOST_SHARDS)
    return BootstrapPlan(
        request=request,
        table=dataset.blob,
        datasets=(dataset.id,),
        size=int(seconds * 2e7),
        shards=shards if shards > 1 else 0,
    )
