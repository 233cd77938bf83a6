"""The API's side of jobs: it writes them down and cancels them, and never runs them."""

from collections.abc import Callable
from contextlib import suppress

import sqlalchemy as sa
from dbos import DBOS, DBOSClient, DBOSPortableJSONSerializer, EnqueueOptions

from ..analyses.plan import Plan
from ..errors import Busy, Conflict, Problem, Unavailable
from ..storage import jobs
from ..storage.jobs import Retry
from ..storage.layout import new_id
from ..storage.resources import Job
from ..storage.store import Store
from .lanes import lane_of, priority_of

APPLICATION = "giveortake"
# DBOS only resumes workflows of its own version, and by default derives that from the source code.
WORKFLOW_VERSION = "1"
JOB_WORKFLOW = "job"


def migrate(store: Store) -> None:
    """Bring our tables and DBOS's up to date. Safe to run from several processes at once."""
    store.migrate()
    DBOS.migrate(store.url)


def _refuse_long_queue(connection: sa.Connection, longest: int) -> None:
    unfinished = sa.select(sa.func.count()).where(jobs.UNFINISHED)
    if connection.execute(unfinished).scalar_one() >= longest:
        raise Busy(
            "queue_full",
            f"the queue is at its limit of {longest:,} jobs; "
            "try again when some have ended, cancel some, or raise --max-queue",
        )


class JobQueue:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._client = DBOSClient(
            system_database_url=store.url,
            application_name=APPLICATION,
            serializer=DBOSPortableJSONSerializer(),
            retry_connection_errors=False,
        )

    def submit(self, make_plan: Callable[[str], Plan], retry: Retry | None, longest_queue: int) -> Job:
        """Plan a job, then record and enqueue it in one transaction. A retry gets the job it started.

        `make_plan` is given a folder for blobs that last as long as the job.
        """
        with self._store.reading() as connection:
            if job := jobs.repeated(connection, retry):
                return job
            _refuse_long_queue(connection, longest_queue)
        folder = jobs.work_folder(job_id := new_id("job"))
        try:
            job = self._enqueue(job_id, make_plan(folder), retry, longest_queue)
        except Problem:
            # Not after any error: a commit whose connection broke may have gone through.
            self._discard(folder)
            raise
        if job.id != job_id:
            self._discard(folder)
        return job

    def _discard(self, folder: str) -> None:
        with suppress(Unavailable):
            self._store.blobs.remove(folder)

    def _enqueue(self, job_id: str, plan: Plan, retry: Retry | None, longest_queue: int) -> Job:
        with self._store.writing() as connection:
            if job := jobs.repeated(connection, retry):
                return job
            _refuse_long_queue(connection, longest_queue)
            job = jobs.insert(connection, job_id, plan.kind, plan.model_dump_json(), plan.shards + 1, retry)
            jobs.hold(connection, job_id, plan.datasets, plan.models)
            priority = priority_of(plan.size)
            queue = lane_of(priority, plan.shards).jobs
            options = EnqueueOptions(
                workflow_name=JOB_WORKFLOW,
                queue_name=queue,
                workflow_id=job.id,
                app_version=WORKFLOW_VERSION,
                priority=priority,
            )
            self._client.enqueue_in_transaction(connection, options, job.id, plan.shards, priority)
        self._store.bells.ring(queue)
        return job

    def cancel(self, job_id: str) -> Job:
        jobs.stop(self._store, job_id, failure=None)
        job = jobs.get(self._store, job_id)
        if job.status != "cancelled":
            raise Conflict("job_ended", f"this job has already {job.status}, so there is nothing to cancel")
        self._client.cancel_workflow(job_id, cancel_children=True)
        jobs.sweep(self._store, job_id)
        return job

    def close(self) -> None:
        self._client.destroy()
