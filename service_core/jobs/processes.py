"""Running a shard in a fresh process that can be timed out and killed."""

import asyncio
import multiprocessing
import os
import signal
import sys
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from importlib.machinery import ModuleSpec

from ..models.upstream.servers import Upstreams
from ..storage.resources import Failure
from .child import Ending, Shard, out_of_memory, run_shard

_ONE_THREAD = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "POLARS_MAX_THREADS")
_PRELOAD = f"{__package__}.preload"
_ATTEMPTS = 5
# 255 stands for any end that the fork server did not live to report.
_KILLED = (-signal.SIGKILL, -signal.SIGTERM, 255)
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
    # Otherwise each child would first run the script that started this process, with all that it imports.
    sys.modules["__main__"].__spec__ = ModuleSpec("__main__", None)
    _FORK_SERVER.set_forkserver_preload([*modules, _PRELOAD])
    # The fork server passes over an import that fails, and every shard would then load the libraries itself.
    first = _FORK_SERVER.Process(target=import_module, args=(_PRELOAD,))
    first.start()
    first.join()
    if first.exitcode:
        raise ImportError(f"{_PRELOAD} cannot be loaded; the cause is above")


async def run_in_process(shard: Shard, limits: Limits, seconds_used: float) -> Ending:
    """Cancelling this coroutine kills the process."""
    for _ in range(_ATTEMPTS):
        try:
            async with asyncio.timeout(limits.job_seconds - seconds_used):
                ending = await _run_once(shard)
        except TimeoutError:
            return Failure(
                code="time_limit",
                detail=f"the job ran for more than {limits.job_seconds:g} seconds. "
                "Use a smaller model or table, or raise --job-seconds",
            )
        if isinstance(ending, Ending):
            return ending
        # Killed from outside, the shard may be blameless, so it runs again.
        if ending not in _KILLED:
            break
    evidence = f"the job's process died with exit code {ending}, which mostly means it ran out of memory"
    return out_of_memory(limits.memory_mb, evidence)


async def _run_once(shard: Shard) -> Ending | int | None:
    """Gives the exit code of a process that died without a word."""
    from_child, to_worker = _FORK_SERVER.Pipe(duplex=False)
    process = _FORK_SERVER.Process(target=run_shard, args=(shard, to_worker), daemon=True)
    with to_worker:
        process.start()
    try:
        await _readable(from_child.fileno())
        ending: Ending = await asyncio.to_thread(from_child.recv)
        return ending
    except EOFError, OSError:
        await _readable(process.sentinel)
        return process.exitcode
    except asyncio.CancelledError:
        # `process.kill` does nothing once the fork server has died, though its children live on.
        if process.pid:
            with suppress(ProcessLookupError):
                os.kill(process.pid, signal.SIGKILL)
        raise


async def _readable(descriptor: int) -> None:
    loop, ready = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(descriptor, ready.set)
    try:
        await ready.wait()
    finally:
        loop.remove_reader(descriptor)
