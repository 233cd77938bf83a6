"""/predictors"""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Path, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from service_core.analyses.calibration.request import PredictorName
from service_core.errors import Conflict, NotFound, TooLarge
from service_core.predictors.answers import VersionNumber
from service_core.predictors.bundles import stamped
from service_core.predictors.description import Description
from service_core.shapes import Asked
from service_core.storage import versions
from service_core.storage.resources import Version

from ..bodies import FILE_BODY, JsonRoute, uploaded_file
from ..predicting import ThePredicting
from ..problems import Malformed, documented
from ..state import TheService
from .descriptions import Pin, ThePin, get_predictor
from .pages import Page, ThePaging

router = APIRouter(prefix="/predictors", tags=["predictors"], route_class=JsonRoute)


class Current(Asked):
    version: VersionNumber


@router.get("")
def list_predictors(request: Request, paging: ThePaging, service: TheService) -> Page[Version]:
    """Each predictor's current version, by name."""
    return paging.page(request.url.path, partial(versions.current, service.store), lambda found: found.name)


@router.put("/{name}/current", responses=documented(Malformed, NotFound, Conflict, TooLarge))
def set_current_version(
    name: str, current: Current, service: TheService, predicting: ThePredicting, request: Request
) -> Description:
    """Choose the version that answers requests which pin none."""
    # A version that cannot be loaded must not become current.
    service.shelf.fetch(name, current.version)
    versions.make_current(service.store, name, current.version)
    return get_predictor(name, Pin(), predicting, request)


@router.get(
    "/{name}/bundle",
    response_class=Response,
    responses={200: {"content": {"application/zip": {}}}, **documented(NotFound)},
)
def download_bundle(name: str, pin: ThePin, service: TheService) -> Response:
    """A version as one file, for `giveortake serve --bundle` or for another service."""
    found = versions.get(service.store, name, pin.version)
    bundle = stamped(service.store.blobs.get(found.blob), found.name, found.version)
    headers = {"Content-Disposition": f'attachment; filename="{found.name}-{found.version}.zip"'}
    return Response(bundle, media_type="application/zip", headers=headers)


@router.post(
    "/{name}/bundle",
    status_code=201,
    openapi_extra=FILE_BODY,
    responses=documented(Malformed, Conflict, TooLarge),
)
async def import_bundle(
    name: Annotated[PredictorName, Path()], request: Request, service: TheService, predicting: ThePredicting
) -> Description:
    """Add a downloaded bundle under this name, as its current version."""
    async with uploaded_file(request) as file:
        number = await run_in_threadpool(lambda: versions.add(service.store, name, file.read_bytes()))
    await run_in_threadpool(service.shelf.refresh)
    return await run_in_threadpool(get_predictor, name, Pin(version=number), predicting, request)


@router.delete("/{name}", status_code=204, responses=documented(NotFound))
def delete_predictor(name: str, _: Annotated[Asked, Query()], service: TheService) -> None:
    """Delete every version."""
    versions.delete(service.store, name)
    service.shelf.refresh()


@router.get("/{name}/versions/{version}", responses=documented(NotFound, Conflict))
def get_version(
    name: str, version: Annotated[VersionNumber, Path()], predicting: ThePredicting, request: Request
) -> Description:
    return get_predictor(name, Pin(version=version), predicting, request)


@router.delete("/{name}/versions/{version}", status_code=204, responses=documented(NotFound, Conflict))
def delete_version(name: str, version: Annotated[VersionNumber, Path()], service: TheService) -> None:
    """Delete a version that is not the current one."""
    versions.delete(service.store, name, version)
    service.shelf.refresh()
