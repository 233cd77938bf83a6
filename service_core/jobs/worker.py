"""A worker: it runs queued jobs, says that it lives, and takes over from workers that do not."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import partial

import structlog
from dbos import DBOS, DBOSConfig, DBOSPortableJSONSerializer
from dbos import error as dbos_errors

from ..storage import jobs, workers
from ..storage.chores import repeating
from ..storage.database import OUTAGES
from ..storage.layout import new_id, now
from ..storage.resources import Failure
from ..storage.store import Store
from .lanes import LONG, QUEUES, QUICK
from .processes import Limits, start_fork_server
from .queue import APPLICATION, JOB_WORKFLOW, WORKFLOW_VERSION
from .slots import CEILING, Slots
from .takeover import BEAT_SECONDS, Lookout
from .workflows import register_workflows

_OPEN_JOBS = 16
_CONNECTIONS = 10
# For work that no bell announces: a lost ring, a takeover, or a spare slot that has opened.
_POLL_SECONDS = 0.5
# Long enough for a cancelled shard to see that it was cancelled.
_KEEP_WORKFLOWS = timedelta(minutes=1)

log = structlog.get_logger()


@contextmanager
def working(store: Store, limits: Limits) -> Iterator[Slots]:
    """Run jobs while the block does. The process must end next: what still runs is then another worker's."""
    worker_id, slots, active = new_id("worker"), Slots(limits.slots), set[str]()
    start_fork_server(type(store.blobs).__module__)
    lookout = Lookout(store, worker_id, active)
    lookout.beat()
    with repeating((BEAT_SECONDS, lookout.beat)):
        _configure(store, worker_id)
        register_workflows(store, limits, slots, active)
        logging.getLogger("dbos").addFilter(_is_no_cancelling)
        DBOS.launch()
        slots.ration()
        for lane in (QUICK, LONG):
            for queue, most in ((lane.jobs, _OPEN_JOBS), (lane.shards, CEILING)):
                DBOS.register_queue(queue, worker_concurrency=most, polling_interval_sec=_POLL_SECONDS)
        log.info("worker ready", worker=worker_id, slots=limits.slots)
        with repeating(
            (BEAT_SECONDS, lookout.take_over),
            (2, partial(_close_workflows, store)),
            (1, partial(_answer_bells, store, slots)),
        ):
            yield slots
            slots.closed = True
    with suppress(*OUTAGES):
        workers.leave(store, worker_id)


def drain(slots: Slots, seconds: float) -> None:
    """Take nothing new, and give the shards that run `seconds` to end."""
    slots.closed = True
    log.info("draining", shards=slots.busy)
    deadline = time.monotonic() + seconds
    while slots.busy and time.monotonic() < deadline:
        time.sleep(0.05)


def _configure(store: Store, worker_id: str) -> None:
    DBOS(
        config=DBOSConfig(
            name=APPLICATION,
            application_version=WORKFLOW_VERSION,
            executor_id=worker_id,
            system_database_url=store.url,
            serializer=DBOSPortableJSONSerializer(),
            run_migrations=False,
            max_executor_threads=32,
            sys_db_pool_size=_CONNECTIONS,
            log_level="WARNING",
        )
    )


def _answer_bells(store: Store, slots: Slots) -> None:
    for queue in store.bells.rung(QUEUES, lambda: slots.closed):
        DBOS.wake_queue(queue)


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


def _is_no_cancelling(record: logging.LogRecord) -> bool:
    """DBOS logs a cancelled workflow as a crash."""
    return not (
        record.exc_info and isinstance(record.exc_info[1], dbos_errors.DBOSAwaitedWorkflowCancelledError)
    )
