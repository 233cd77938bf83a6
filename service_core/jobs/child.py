"""What runs inside a shard's process: confine it, do the work, and hand back data, never an exception."""

import multiprocessing
import os
import resource
import signal
import sys
import threading
from dataclasses import dataclass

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


def run_shard(shard: Shard) -> str | Outcome | Failure:
    """A shard gives the key of its blob, and the conclusion gives the job's outcome."""
    from ..analyses.kinds import PLANS
    from ..analyses.plan import Workspace

    _confine(shard.memory_mb)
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
    except Exception as error:
        log_crash(error, job=shard.job_id)
        return Failure(code="internal_error", detail=f"the job met {type(error).__name__}: {error}")


def out_of_memory(memory_mb: int, evidence: str = "the job needed more memory than it may have") -> Failure:
    return Failure(
        code="memory_limit",
        detail=f"{evidence}; the limit is {memory_mb:,} MB. "
        "Use a smaller model or table, or raise --job-memory-mb",
    )


def _confine(memory_mb: int) -> None:
    # pebble's own handler is Python code, which would wait for a fit's C code to return.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_die_with_worker, daemon=True).start()
    os.nice(19)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_DATA, (memory_mb * 2**20,) * 2)


def _die_with_worker() -> None:
    if worker := multiprocessing.parent_process():
        worker.join()
        os._exit(1)
