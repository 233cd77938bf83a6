"""What runs inside a shard's process: confine it, do the work, and hand back data, never an exception."""

import multiprocessing
import os
import resource
import signal
import sys
import threading
from dataclasses import dataclass
from multiprocessing.connection import Connection

from ..errors import Problem
from ..logs import log_crash
from ..models.upstream.servers import Upstreams
from ..storage.blobs import Blobs
from ..storage.jobs import Outcome, work_folder
from ..storage.resources import Failure


@dataclass(frozen=True)
class Shard:
    job_id: str
    kind: str
    plan: str
    index: int | None
    """None for the conclusion."""
    earlier: list[str]
    """For the conclusion, the blobs that the other shards wrote."""
    blobs: Blobs
    memory_mb: int
    upstreams: Upstreams


Ending = str | Outcome | Failure
"""A shard gives the key of its blob, and the conclusion gives the job's outcome."""


def run_shard(shard: Shard, to_worker: Connection) -> None:
    _confine(shard.memory_mb)
    to_worker.send(_ending(shard))
    # An orderly exit would wait for any thread that a library has left.
    os._exit(0)


def _ending(shard: Shard) -> Ending:
    from ..analyses.kinds import PLANS
    from ..analyses.plan import Workspace

    try:
        plan = PLANS[shard.kind].model_validate_json(shard.plan)
        workspace = Workspace(shard.blobs, shard.job_id, shard.upstreams)
        if shard.index is None:
            return plan.conclude([shard.blobs.get(key) for key in shard.earlier], workspace)
        return shard.blobs.put(work_folder(shard.job_id), plan.run_shard(shard.index, workspace))
    except Problem as problem:
        return Failure(code=problem.code, detail=problem.detail)
    except MemoryError:
        return out_of_memory(shard.memory_mb)
    # A panic in a library written in Rust is no `Exception`.
    except BaseException as error:
        log_crash(error, job=shard.job_id)
        return Failure(code="internal_error", detail=f"the job met {type(error).__name__}: {error}")


def out_of_memory(memory_mb: int, evidence: str = "the job needed more memory than it may have") -> Failure:
    return Failure(
        code="memory_limit",
        detail=f"{evidence}; the limit is {memory_mb:,} MB. "
        "Use a smaller model or table, or raise --job-memory-mb",
    )


def _confine(memory_mb: int) -> None:
    # Ctrl-C reaches the whole process group, and is the worker's to answer.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_die_with_worker, daemon=True).start()
    os.nice(19)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_DATA, (memory_mb * 2**20,) * 2)


def _die_with_worker() -> None:
    if worker := multiprocessing.parent_process():
        worker.join()
        os._exit(1)
