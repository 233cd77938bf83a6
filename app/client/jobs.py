"""Starting a job exactly once, waiting for it, and cancelling it at Ctrl-C."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from uuid import uuid4

from pydantic import BaseModel

from service_core.shapes import Notice
from service_core.storage.resources import Job

from .asking import address
from .connection import Connection
from .errors import JobFailed, ServiceError, Unreachable
from .resources import Records

_HOLD_SECONDS = 1


class Jobs(Records[Job]):
    _route, _item = "jobs", Job

    def __init__(self, connection: Connection, progress: bool) -> None:
        super().__init__(connection)
        self._progress = progress

    def cancel(self, key: str, /) -> Job:
        return self._connection.read(Job, "POST", address("jobs", key, "cancel"), repeatable=True)

    def wait(self, key: str, /) -> Job:
        """The job once it has ended, however it did. Ctrl-C stops only the waiting."""
        job = self.get(key)
        with _bar(job.kind.replace("_", "-"), self._progress) as show:
            while not job.ended_at:
                show(job)
                job = self._connection.read(Job, "GET", address("jobs", key), query={"wait": _HOLD_SECONDS})
        return job

    def run[Shown: BaseModel](self, shape: type[Shown], route: str, body: bytes | Path) -> Shown:
        """The result of a new job, which is cancelled if the caller is interrupted."""
        headers, job = {"Idempotency-Key": uuid4().hex}, None
        start = partial(
            self._connection.read, Job, "POST", route, body=body, headers=headers, repeatable=True
        )
        try:
            job = start()
            job = self.wait(job.id)
        except KeyboardInterrupt:
            # If its id never arrived, the same key finds the job.
            with suppress(ServiceError):
                self._abandon(job or start())
            raise
        except Unreachable as error:
            if job is None:
                raise
            raise Unreachable(
                error.code, f"{error.detail}. The job {job.id} was accepted, and goes on"
            ) from None
        if job.error:
            raise JobFailed(job.error.code, job.error.detail)
        if job.status == "cancelled":
            raise JobFailed("cancelled", f"the job {job.id} was cancelled")
        result = shape.model_validate({**(job.result or {}), "job": job.id})
        self._connection.tell(getattr(result, "warnings", ()))
        return result

    def _abandon(self, job: Job) -> None:
        try:
            self.cancel(job.id)
        except ServiceError as error:
            self._connection.on_warning(Notice(code="not_cancelled", message=f"{job.id}: {error.detail}"))


@contextmanager
def _bar(title: str, wanted: bool) -> Iterator[Callable[[Job], None]]:
    if not (wanted and sys.stderr and sys.stderr.isatty()):
        yield lambda _: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn

    columns = ("{task.description}", BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(title, total=None)

        def show(job: Job) -> None:
            # Until a step is done there is no share to show, and the bar pulses.
            done, total = job.progress.done, job.progress.total
            bar.update(
                task, description=f"{title} {job.status}", completed=done, total=total if done else None
            )

        yield show
