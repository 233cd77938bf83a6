"""/jobs"""

from functools import partial

from fastapi import APIRouter, Request
from fastapi.concurrency import run_in_threadpool

from service_core.errors import Conflict, NotFound
from service_core.storage import jobs
from service_core.storage.resources import Job

from ..problems import documented
from ..state import TheService
from .pages import Page, ThePaging
from .submitting import TheWaiting, await_job

router = APIRouter(prefix="/jobs", tags=["jobs"])


@router.get("")
def list_jobs(request: Request, paging: ThePaging, service: TheService) -> Page[Job]:
    """Newest first."""
    return paging.page(request.url.path, partial(jobs.newest, service.store), lambda job: job.id)


@router.get("/{job_id}", responses=documented(NotFound))
async def get_job(job_id: str, request: Request, waiting: TheWaiting, service: TheService) -> Job:
    job = await run_in_threadpool(jobs.get, service.store, job_id)
    return await await_job(request, service, job, waiting.wait)


@router.post("/{job_id}/cancel", responses=documented(NotFound, Conflict))
def cancel_job(job_id: str, service: TheService) -> Job:
    """Stop a job, even in the middle of a fit. It publishes nothing."""
    return service.queue.cancel(job_id)


@router.delete("/{job_id}", status_code=204, responses=documented(NotFound, Conflict))
def delete_job(job_id: str, service: TheService) -> None:
    """Forget an ended job. What it published stays."""
    jobs.delete(service.store, job_id)
