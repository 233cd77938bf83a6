"""/datasets"""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import Field, JsonValue

from service_core.errors import Conflict, NotFound, TooLarge
from service_core.shapes import Asked, Told
from service_core.storage import datasets
from service_core.storage.resources import Dataset
from service_core.tables.options import ReadOptions

from ..bodies import FILE_BODY, uploaded_table
from ..downloads import FILE_CONTENT, accepted, file_response
from ..problems import Malformed, documented
from ..state import TheService
from .pages import Page, ThePaging

router = APIRouter(prefix="/datasets", tags=["datasets"])

_ENDINGS = {"csv": "csv", "parquet": "parquet", "arrow": "arrow", "arrow_stream": "arrows"}


class Window(Asked):
    offset: Annotated[int, Field(ge=0, lt=2**31)] = 0
    limit: Annotated[int, Field(ge=0, le=10_000)] = 10


class Download(Asked):
    format: Literal["csv", "parquet", "arrow", "arrow_stream"] | None = None
    """By default the one that `Accept` names, or else CSV."""


class DatasetRows(Told):
    rows: list[dict[str, JsonValue]]


@router.post("", status_code=201, openapi_extra=FILE_BODY, responses=documented(Malformed, TooLarge))
async def upload_dataset(
    request: Request, response: Response, options: Annotated[ReadOptions, Query()], service: TheService
) -> Dataset:
    """Store a table, and fix its columns' types."""
    async with uploaded_table(request) as file:
        dataset = await run_in_threadpool(datasets.add, service.store, file, options)
    response.headers["Location"] = request.app.url_path_for("get_dataset", dataset_id=dataset.id)
    return dataset


@router.get("")
def list_datasets(request: Request, paging: ThePaging, service: TheService) -> Page[Dataset]:
    """Newest first."""
    return paging.page(request.url.path, partial(datasets.newest, service.store), lambda dataset: dataset.id)


@router.get("/{dataset_id}", responses=documented(NotFound))
def get_dataset(dataset_id: str, service: TheService) -> Dataset:
    return datasets.get(service.store, dataset_id)


@router.get("/{dataset_id}/rows", responses=documented(NotFound))
def get_dataset_rows(dataset_id: str, window: Annotated[Window, Query()], service: TheService) -> DatasetRows:
    """Rows as they were understood."""
    return DatasetRows(rows=datasets.rows(service.store, dataset_id, window.offset, window.limit))


@router.get(
    "/{dataset_id}/file",
    response_class=Response,
    responses={200: {"content": FILE_CONTENT}, **documented(NotFound)},
)
def download_dataset(
    dataset_id: str, asked: Annotated[Download, Query()], request: Request, service: TheService
) -> Response:
    """Every row, as one file."""
    preferred = accepted(request.headers.get("accept", ""))
    form = asked.format or (preferred if preferred and preferred in _ENDINGS else "csv")
    with TemporaryDirectory(dir=service.store.scratch) as folder:
        datasets.export(service.store, dataset_id, form, path := Path(folder, "table"))
        disposition = f'attachment; filename="{dataset_id}.{_ENDINGS[form]}"'
        return file_response(path, form, {"Content-Disposition": disposition})


@router.delete("/{dataset_id}", status_code=204, responses=documented(NotFound, Conflict))
def delete_dataset(dataset_id: str, service: TheService) -> None:
    """Delete the rows. Predictors that were made from them go on answering."""
    datasets.delete(service.store, dataset_id)
