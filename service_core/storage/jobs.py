"""Jobs' records. A job ends once: whichever of success, failure and cancelling comes first stands."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

import sqlalchemy as sa
from pydantic import BaseModel, JsonValue

from ..errors import Conflict, Unavailable, quoted
from . import layout, records
from .database import OUTAGES, lock
from .datasets import NewDataset
from .layout import holds, jobs
from .models import NewModel
from .resources import Failure, Job
from .store import Store
from .versions import NewVersion

UNFINISHED = jobs.c.status.in_(["queued", "running"])


class Outcome(BaseModel):
    """What a job made. The product is published in the transaction that marks the job as succeeded."""

    result: dict[str, JsonValue]
    product: NewVersion | NewModel | NewDataset | None = None


@dataclass(frozen=True)
class Retry:
    """An idempotency key, and the digest of the request that came with it."""

    key: str
    digest: str


def work_folder(job_id: str) -> str:
    """Where a job's shards leave their blobs. Its product goes in the folder named by its id alone."""
    return f"{job_id}.work"


def insert(
    connection: sa.Connection, job_id: str, kind: str, plan: str, total: int, retry: Retry | None
) -> Job:
    connection.execute(
        jobs.insert().values(
            id=job_id,
            created_at=layout.now(),
            kind=kind,
            status="queued",
            plan=plan,
            done=0,
            total=total,
            seconds=0,
            idempotency_key=retry and retry.key,
            request_digest=retry and retry.digest,
        )
    )
    return _as_job(records.find(connection, jobs, job_id))


def hold(connection: sa.Connection, job_id: str, datasets: Iterable[str], models: Iterable[str]) -> None:
    """Keep these from being deleted until the job ends."""
    for table, ids in ((layout.datasets, datasets), (layout.models, models)):
        # In one order, so that two jobs never wait for each other.
        for record_id in sorted(ids):
            records.find(connection, table, record_id, lock=True)
            connection.execute(holds.insert().values({"job": job_id, records.noun(table): record_id}))


def repeated(connection: sa.Connection, retry: Retry | None) -> Job | None:
    """The job that an earlier request with this key started."""
    if retry is None:
        return None
    lock(connection, "idempotency", retry.key)
    record = connection.execute(jobs.select().where(jobs.c.idempotency_key == retry.key)).mappings().first()
    if record and record.request_digest != retry.digest:
        raise Conflict(
            "idempotency_key_reused",
            f"Idempotency-Key {quoted(retry.key)} started {record.id} with another request; use a new key",
        )
    return _as_job(record) if record else None


def get(store: Store, job_id: str) -> Job:
    with store.reading() as connection:
        return _as_job(records.find(connection, jobs, job_id))


def newest(store: Store, limit: int, after: str | None) -> list[Job]:
    with store.reading() as connection:
        return list(map(_as_job, records.newest(connection, jobs, limit, after)))


def count_by_status(store: Store) -> dict[str, int]:
    with store.reading() as connection:
        counts = connection.execute(sa.select(jobs.c.status, sa.func.count()).group_by(jobs.c.status))
        return dict(counts.all())


def start_shard(store: Store, job_id: str) -> sa.Row[str, str, float] | None:
    """Mark the job as running. Gives its kind, its plan and the seconds it has used, unless it has ended."""
    with store.writing() as connection:
        started = _unfinished(job_id).values(status="running")
        return connection.execute(started.returning(jobs.c.kind, jobs.c.plan, jobs.c.seconds)).first()


def count_shard(store: Store, job_id: str, seconds: float) -> None:
    # A shard may run twice, so the count is capped: only success completes it.
    done = sa.case((jobs.c.done + 1 < jobs.c.total, jobs.c.done + 1), else_=jobs.c.done)
    with store.writing() as connection:
        connection.execute(_unfinished(job_id).values(done=done, seconds=jobs.c.seconds + seconds))


def succeed(store: Store, job_id: str, outcome: Outcome) -> None:
    with store.writing() as connection:
        if _end(connection, job_id, status="succeeded", done=jobs.c.total):
            result = (outcome.product.publish(connection) if outcome.product else {}) | outcome.result
            connection.execute(jobs.update().where(jobs.c.id == job_id).values(result=result))


def stop(store: Store, job_id: str, failure: Failure | None) -> None:
    """End the job as failed, or with no `failure` as cancelled."""
    with store.writing() as connection:
        status = "failed" if failure else "cancelled"
        _end(connection, job_id, status=status, error=failure and failure.model_dump())


def sweep(store: Store, job_id: str) -> None:
    """If the job has ended, remove the blobs that nothing will read. After an outage they are collected."""
    with suppress(Unavailable, *OUTAGES):
        with store.reading() as connection:
            status = connection.scalar(sa.select(jobs.c.status).where(jobs.c.id == job_id))
        if status not in ("queued", "running"):
            store.blobs.remove(work_folder(job_id))
        if status in ("failed", "cancelled"):
            store.blobs.remove(job_id)


def delete(store: Store, job_id: str) -> None:
    """Forget an ended job. What it published stays."""
    with store.writing() as connection:
        job = records.find(connection, jobs, job_id)
        if job.ended_at is None:
            raise Conflict("job_not_ended", f"this job is {job.status}; cancel it before deleting it")
        connection.execute(jobs.delete().where(jobs.c.id == job_id))


def _unfinished(job_id: str) -> sa.Update:
    return jobs.update().where(jobs.c.id == job_id, UNFINISHED)


def _end(connection: sa.Connection, job_id: str, **values: object) -> bool:
    connection.execute(holds.delete().where(holds.c.job == job_id))
    return connection.execute(_unfinished(job_id).values(ended_at=layout.now(), **values)).rowcount > 0


def _as_job(record: sa.RowMapping) -> Job:
    return Job.model_validate({**record, "progress": record})
