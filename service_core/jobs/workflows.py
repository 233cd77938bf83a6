"""A job as a durable workflow, and each of its shards as a child workflow. Only ids pass through DBOS."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from dbos import DBOS, SetEnqueueOptions, WorkflowHandleAsync

from ..storage.store import Store
from .attempts import run_to_the_end
from .lanes import LONG, QUICK, Lane, lane_of
from .processes import Limits
from .queue import JOB_WORKFLOW
from .slots import Slots

# A shard that takes its worker down with it must not do so for ever.
_RECOVERIES = 25
_POLL_SECONDS = 0.1
_SPARE_SECONDS = 10
_NOT_SMALL = "not small"

_Handle = WorkflowHandleAsync[str | None]
_Keys = dict[int | None, str | None]


def register_workflows(store: Store, limits: Limits, slots: Slots, active: set[str]) -> None:
    """`active` is kept holding the ids of the workflows that run in this process."""

    @DBOS.workflow(name=JOB_WORKFLOW, max_recovery_attempts=_RECOVERIES)
    async def job(job_id: str, shards: int, priority: int) -> None:
        async def enqueue(lane: Lane, index: int | None, earlier: list[str]) -> _Handle:
            with SetEnqueueOptions(priority=priority):
                handle = await DBOS.enqueue_workflow_async(
                    lane.shards, shard, job_id, index, earlier, lane == QUICK
                )
            DBOS.wake_queue(lane.shards)
            await asyncio.to_thread(store.bells.ring, lane.shards)
            return handle

        async def finish(lane: Lane, indices: list[int | None], earlier: list[str]) -> _Keys:
            handles = {index: await enqueue(lane, index, earlier) for index in indices}
            keys = {
                index: await handle.get_result(polling_interval_sec=_POLL_SECONDS)
                for index, handle in handles.items()
            }
            again = [index for index in indices if keys[index] == _NOT_SMALL]
            return keys | await finish(LONG, again, earlier) if again else keys

        with _listed(active):
            keys = await finish(lane := lane_of(priority, shards), [*range(shards)], [])
            await finish(lane, [None], [key for key in keys.values() if key])

    @DBOS.workflow(name="shard", max_recovery_attempts=_RECOVERIES)
    async def shard(job_id: str, index: int | None, earlier: list[str], quick: bool) -> str | None:
        try:
            with _listed(active) as workflow, slots.holding(workflow):
                return await run(job_id, index, earlier, quick)
        finally:
            DBOS.wake_queue(QUICK.shards)
            DBOS.wake_queue(LONG.shards)

    @DBOS.step(name="run", preemptible=True, retries_allowed=True, max_attempts=6)
    async def run(job_id: str, index: int | None, earlier: list[str], quick: bool) -> str | None:
        """Gives the key of the shard's blob, None once the job has ended, or `_NOT_SMALL`."""
        in_spare_slot = quick and slots.busy > slots.count
        work = asyncio.create_task(run_to_the_end(store, limits, job_id, index, earlier))
        try:
            if in_spare_slot:
                await asyncio.wait([work], timeout=_SPARE_SECONDS)
                # A job's size is only a guess. A wrong one must not keep the spare slot from the next.
                if not work.done() and slots.busy > slots.count:
                    return _NOT_SMALL
            return await work
        finally:
            work.cancel()


@contextmanager
def _listed(active: set[str]) -> Iterator[str]:
    active.add(workflow := str(DBOS.workflow_id))
    try:
        yield workflow
    finally:
        active.discard(workflow)
