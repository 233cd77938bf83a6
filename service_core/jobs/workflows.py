"""A job as a durable workflow, and each of its shards as a child workflow. Only ids pass through DBOS."""

import asyncio
import time

import structlog
from dbos import DBOS, SetEnqueueOptions, WorkflowHandleAsync

from ..storage import jobs
from ..storage.jobs import Outcome
from ..storage.resources import Failure
from ..storage.store import Store
from .child import Shard
from .processes import Limits, run_in_process
from .queue import JOB_WORKFLOW

SHARDS_QUEUE = "shards"
# A shard that takes its worker down with it must not do so for ever.
_RECOVERIES = 25
_POLL_SECONDS = 0.1

log = structlog.get_logger()


def register_workflows(store: Store, limits: Limits) -> None:
    @DBOS.workflow(name=JOB_WORKFLOW, max_recovery_attempts=_RECOVERIES)
    async def job(job_id: str, shards: int, priority: int) -> None:
        async def enqueue(index: int | None, earlier: list[str]) -> WorkflowHandleAsync[str | None]:
            with SetEnqueueOptions(priority=priority):
                handle = await DBOS.enqueue_workflow_async(SHARDS_QUEUE, shard, job_id, index, earlier)
            DBOS.wake_queue(SHARDS_QUEUE)
            return handle

        handles = [await enqueue(index, []) for index in range(shards)]
        keys = [await handle.get_result(polling_interval_sec=_POLL_SECONDS) for handle in handles]
        conclusion = await enqueue(None, [key for key in keys if key])
        await conclusion.get_result(polling_interval_sec=_POLL_SECONDS)

    @DBOS.workflow(name="shard", max_recovery_attempts=_RECOVERIES)
    async def shard(job_id: str, index: int | None, earlier: list[str]) -> str | None:
        try:
            return await run(job_id, index, earlier)
        finally:
            # The slot is free only once DBOS has recorded this workflow's end, a moment from now.
            for delay in (0.005, 0.025, 0.1):
                asyncio.get_running_loop().call_later(delay, DBOS.wake_queue, SHARDS_QUEUE)

    @DBOS.step(name="run", preemptible=True, retries_allowed=True, max_attempts=6)
    async def run(job_id: str, index: int | None, earlier: list[str]) -> str | None:
        """Gives the key of the shard's blob, or None once the job has ended."""
        try:
            if not (started := await asyncio.to_thread(jobs.start_shard, store, job_id)):
                return None
            kind, plan, seconds_used = started
            began = time.monotonic()
            work = Shard(job_id, kind, plan, index, earlier, store.blobs, limits.memory_mb, limits.upstreams)
            ending = await run_in_process(work, limits, seconds_used)
            await asyncio.to_thread(_record, store, job_id, ending, time.monotonic() - began)
            return ending if isinstance(ending, str) else None
        finally:
            await asyncio.to_thread(jobs.sweep, store, job_id)


def _record(store: Store, job_id: str, ending: str | Outcome | Failure, seconds: float) -> None:
    match ending:
        case str():
            jobs.count_shard(store, job_id, seconds)
        case Outcome():
            jobs.succeed(store, job_id, ending)
            log.info("job succeeded", job=job_id)
        case Failure():
            jobs.stop(store, job_id, ending)
            log.warning("job failed", job=job_id, code=ending.code)
