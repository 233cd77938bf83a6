"""Running a shard in a fresh process that can be timed out and killed."""

import asyncio
import multiprocessing
import os
import signal
from dataclasses import dataclass

from pebble import ProcessExpired, concurrent

from ..models.upstream.servers import Upstreams
from ..storage.jobs import Outcome
from ..storage.resources import Failure
from .child import Shard, out_of_memory, run_shard

_ONE_THREAD = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "POLARS_MAX_THREADS")
_ATTEMPTS = 5
_FORK_SERVER = multiprocessing.get_context("forkserver")


@dataclass(frozen=True)
class Limits:
    slots: int
    """How many shards this worker runs at once."""
    job_seconds: float
    """How long a job's shards may run, added up. Waiting and downtime do not count."""
    memory_mb: int
    """For each shard's process."""
    upstreams: Upstreams
    """The only servers that a shard calls."""


def start_fork_server(*modules: str) -> None:
    """Returns when these and the libraries are loaded, so that their loading counts against no job's time."""
    os.environ.update(dict.fromkeys(_ONE_THREAD, "1"))
    _FORK_SERVER.set_forkserver_preload([*modules, f"{__package__}.preload"])
    first = _FORK_SERVER.Process()
    first.start()
    first.join()


async def run_in_process(shard: Shard, limits: Limits, seconds_used: float) -> str | Outcome | Failure:
    """Cancelling this coroutine kills the process."""
    seconds_left = max(limits.job_seconds - seconds_used, 0.001)
    start = concurrent.process(context=_FORK_SERVER, timeout=seconds_left)(run_shard)  # type: ignore[call-overload]
    for _ in range(_ATTEMPTS):
        try:
            ending: str | Outcome | Failure = await asyncio.wrap_future(start(shard))
            return ending
        except TimeoutError:
            return Failure(
                code="time_limit",
                detail=f"the job ran for more than {limits.job_seconds:g} seconds. "
                "Use a smaller model or table, or raise --job-seconds",
            )
        except ProcessExpired as death:
            exit_code = death.exitcode
            # Killed from outside, the shard may be blameless, so it runs again.
            if exit_code not in (-signal.SIGKILL, -signal.SIGTERM, 255, None):
                break
    evidence = f"the job's process died with exit code {exit_code}, which mostly means it ran out of memory"
    return out_of_memory(limits.memory_mb, evidence)
