"""/models"""

from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Query, Request
from fastapi.concurrency import run_in_threadpool

from service_core.analyses.importing import plan_import
from service_core.errors import Conflict, NotFound, quoted, suggestion
from service_core.storage import models
from service_core.storage.blobs import file_digest
from service_core.storage.resources import Job, ModelRecord

from ..bodies import FILE_BODY, uploaded_file
from ..problems import documented
from ..state import TheService
from .pages import Page, ThePaging
from .submitting import STARTS_A_JOB, TheSubmission, Waiting

router = APIRouter(prefix="/models", tags=["models"])


class Importing(Waiting):
    trusted: str | None = None
    """In place of a body: the name of a file in the operator's trusted folder, which may be a pickle."""


@router.post(
    "", **STARTS_A_JOB, openapi_extra={"requestBody": FILE_BODY["requestBody"] | {"required": False}}
)
async def upload_model(
    request: Request, asked: Annotated[Importing, Query()], submission: TheSubmission, service: TheService
) -> Job:
    """Store a skops, XGBoost, LightGBM or ONNX file, and compile it if it can be."""
    settings = service.settings
    trusted = _trusted_file(settings.trusted_models, asked.trusted) if asked.trusted else None
    async with nullcontext(trusted) if trusted else uploaded_file(request) as file:
        allowed = settings.allow_pickle or bool(trusted)
        make_plan = partial(plan_import, file, service.store.blobs, pickle_allowed=allowed)
        return await submission.start(asked, await run_in_threadpool(file_digest, file), make_plan)


@router.get("")
def list_models(request: Request, paging: ThePaging, service: TheService) -> Page[ModelRecord]:
    """Newest first."""
    return paging.page(request.url.path, partial(models.newest, service.store), lambda model: model.id)


@router.get("/{model_id}", responses=documented(NotFound))
def get_model(model_id: str, service: TheService) -> ModelRecord:
    return models.get(service.store, model_id)


@router.delete("/{model_id}", status_code=204, responses=documented(NotFound, Conflict))
def delete_model(model_id: str, service: TheService) -> None:
    """Predictors that were made from it go on answering."""
    models.delete(service.store, model_id)


def _trusted_file(folder: Path | None, name: str) -> Path:
    """The name is only compared with the folder's own, and never made into a path."""
    if folder is None:
        raise NotFound(
            "unknown_file", "there is no trusted folder; the operator names one with --trusted-models"
        )
    files = {file.name: file for file in folder.iterdir() if file.is_file()}
    if name not in files:
        raise NotFound("unknown_file", f"the trusted folder has no {quoted(name)}; {suggestion(name, files)}")
    return files[name]
