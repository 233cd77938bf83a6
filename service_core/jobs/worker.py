"""A worker: it runs queued jobs, says that it lives, and takes over from workers that do not."""

import threading
import time
from collections.abc import Callable
from datetime import timedelta

import structlog
from dbos import DBOS, DBOSConfig, DBOSPortableJSONSerializer

from ..logs import log_crash
from ..storage import jobs, workers
from ..storage.layout import new_id, now
from ..storage.resources import Failure
from ..storage.store import Store
from .processes import Limits, start_fork_server
from .queue import APPLICATION, JOB_WORKFLOW, JOBS_QUEUE, WORKFLOW_VERSION
from .workflows import SHARDS_QUEUE, register_workflows

_BEAT_SECONDS = 1.0
_OPEN_JOBS = 16
# Long enough for a cancelled shard to see that it was cancelled.
_KEEP_WORKFLOWS = timedelta(minutes=1)

log = structlog.get_logger()


def work(store: Store, limits: Limits, stop: threading.Event, wanted: Callable[[], bool]) -> None:
    """Run jobs until `stop` is set or the worker is no longer `wanted`."""
    worker_id = new_id("worker")
    start_fork_server()
    workers.beat(store, worker_id)
    _launch(store, limits, worker_id)
    log.info("worker ready", worker=worker_id, slots=limits.slots)
    trusted_from = 0.0
    while not stop.is_set() and wanted():
        try:
            workers.beat(store, worker_id)
            if time.monotonic() >= trusted_from:
                _take_over(store)
            _close_workflows(store)
        except Exception as error:
            log_crash(error, worker=worker_id)
            # If the database was down, nobody could beat: give the others time before calling them dead.
            trusted_from = time.monotonic() + workers.EXPIRY.total_seconds() + _BEAT_SECONDS
        stop.wait(_BEAT_SECONDS)
    DBOS.destroy()
    workers.beat(store, worker_id, leaving=True)


def _launch(store: Store, limits: Limits, worker_id: str) -> None:
    DBOS(
        config=DBOSConfig(
            name=APPLICATION,
            application_version=WORKFLOW_VERSION,
            executor_id=worker_id,
            system_database_url=store.url,
            serializer=DBOSPortableJSONSerializer(),
            run_migrations=False,
            max_executor_threads=32,
            log_level="WARNING",
        )
    )
    register_workflows(store, limits)
    DBOS.launch()
    # Nothing can wake the first queue from another process, so it is polled often; shards wake the second.
    DBOS.register_queue(JOBS_QUEUE, worker_concurrency=_OPEN_JOBS, polling_interval_sec=0.1)
    DBOS.register_queue(SHARDS_QUEUE, worker_concurrency=limits.slots, polling_interval_sec=1.0)


def _take_over(store: Store) -> None:
    if dead := workers.expired(store):
        recovered = DBOS.recover_workflows(dead)
        workers.forget(store, dead)
        DBOS.wake_queue(JOBS_QUEUE)
        log.info("took over", workers=dead, workflows=len(recovered))


def _close_workflows(store: Store) -> None:
    """Fail the jobs that DBOS has given up on, and delete ended workflows: the job's record holds all."""
    ended = DBOS.list_workflows(
        name=JOB_WORKFLOW,
        status=["SUCCESS", "CANCELLED"],
        completed_before=(now() - _KEEP_WORKFLOWS).isoformat(),
        limit=500,
        load_input=False,
        load_output=False,
    )
    abandoned = DBOS.list_workflows(
        name=JOB_WORKFLOW,
        status=["ERROR", "MAX_RECOVERY_ATTEMPTS_EXCEEDED"],
        load_input=False,
        load_output=False,
    )
    for workflow in abandoned:
        failure = Failure(
            code="interrupted", detail="the job was interrupted too often; see the worker's log"
        )
        jobs.stop(store, workflow.workflow_id, failure)
        jobs.sweep(store, workflow.workflow_id)
    if closed := [workflow.workflow_id for workflow in ended + abandoned]:
        DBOS.delete_workflows(closed, delete_children=True)
