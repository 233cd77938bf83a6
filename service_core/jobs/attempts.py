"""Running one shard and recording how it ended, waiting out a database or a storage that is down."""

import asyncio
import time
from collections.abc import Callable

import structlog

from ..storage import jobs
from ..storage.database import OUTAGES
from ..storage.jobs import Outcome
from ..storage.outages import DOWN
from ..storage.resources import Failure
from ..storage.store import Store
from .child import Ending, Shard
from .processes import Limits, run_in_process

_PAUSE_SECONDS = 2
# A storage that refuses a worker for good must not hold its slots for ever.
_STORAGE_PATIENCE_SECONDS = 900

log = structlog.get_logger()


async def run_to_the_end(
    store: Store, limits: Limits, job_id: str, index: int | None, earlier: list[str]
) -> str | None:
    """Gives the key of the shard's blob, or None once the job has ended."""
    deadline = None
    try:
        while started := await _persist(lambda: jobs.start_shard(store, job_id)):
            kind, plan, seconds_used = started
            began = time.monotonic()
            work = Shard(job_id, kind, plan, index, earlier, store.blobs, limits.memory_mb, limits.upstreams)
            ending = await run_in_process(work, limits, seconds_used)
            if isinstance(ending, Failure) and ending.code == DOWN:
                deadline = deadline or time.monotonic() + _STORAGE_PATIENCE_SECONDS
                if time.monotonic() < deadline:
                    await asyncio.sleep(_PAUSE_SECONDS)
                    continue
            await _record(store, job_id, ending, time.monotonic() - began)
            return ending if isinstance(ending, str) else None
        return None
    finally:
        await asyncio.to_thread(jobs.sweep, store, job_id)


async def _record(store: Store, job_id: str, ending: Ending, seconds: float) -> None:
    match ending:
        case str():
            await _persist(lambda: jobs.count_shard(store, job_id, seconds))
        case Outcome():
            await _persist(lambda: jobs.succeed(store, job_id, ending))
            log.info("job succeeded", job=job_id)
        case Failure():
            await _persist(lambda: jobs.stop(store, job_id, ending))
            log.warning("job failed", job=job_id, code=ending.code)


async def _persist[Result](transaction: Callable[[], Result]) -> Result:
    while True:
        try:
            return await asyncio.to_thread(transaction)
        except OUTAGES:
            await asyncio.sleep(_PAUSE_SECONDS)
