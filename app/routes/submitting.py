"""What the routes that start or show a job share: waiting, and safe retries."""

import asyncio
import hashlib
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Depends, Header, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import Field

from service_core.analyses.plan import Plan
from service_core.errors import Busy, Conflict, NotFound, TooLarge
from service_core.shapes import Asked
from service_core.storage import jobs
from service_core.storage.jobs import Retry
from service_core.storage.resources import Job

from ..problems import Malformed, documented
from ..state import Service, TheService

STARTS_A_JOB: dict[str, Any] = {
    "status_code": 202,
    "response_description": "The job is queued or running; `Location` is its address.",
    "responses": {
        200: {"model": Job, "description": "The job has ended, in success or not."},
        **documented(Malformed, NotFound, Conflict, TooLarge, Busy),
    },
}


class Waiting(Asked):
    wait: Annotated[float, Field(ge=0, le=86_400)] = 0
    """Hold the answer for up to this many seconds, until the job ends."""


TheWaiting = Annotated[Waiting, Query()]


async def await_job(request: Request, service: Service, job: Job, seconds: float) -> Job:
    began = time.monotonic()
    while not job.ended_at and (waited := time.monotonic() - began) < seconds:
        if await request.is_disconnected():
            break
        # The longer a job has run, the less a late answer matters.
        await asyncio.sleep(min(0.01 + waited / 50, 0.5, seconds - waited))
        job = await run_in_threadpool(jobs.get, service.store, job.id)
    if job.status == "succeeded":
        # Whoever hears of a new version must be answered by it next.
        await run_in_threadpool(service.shelf.refresh)
    return job


@dataclass(frozen=True)
class Submission:
    request: Request
    response: Response
    service: TheService
    idempotency_key: Annotated[
        str | None,
        Header(min_length=1, max_length=255, description="A retry with the same key gets the same job."),
    ] = None

    async def start(self, waiting: Waiting, asked: str, make_plan: Callable[[str], Plan]) -> Job:
        """`asked` is the same for the same request. `make_plan` runs in a thread, and not for a retry."""
        digest = hashlib.sha256(f"{self.request.url.path} {asked}".encode()).hexdigest()
        retry = Retry(self.idempotency_key, digest) if self.idempotency_key else None
        job = await run_in_threadpool(
            self.service.queue.submit, make_plan, retry, self.service.settings.max_queue
        )
        job = await await_job(self.request, self.service, job, waiting.wait)
        self.response.status_code = 200 if job.ended_at else 202
        self.response.headers["Location"] = self.request.app.url_path_for("get_job", job_id=job.id)
        return job


TheSubmission = Annotated[Submission, Depends()]
