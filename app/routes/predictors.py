"""/predictors"""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Path, Query, Request

from service_core.errors import Conflict, NotFound, TooLarge
from service_core.predictors.answers import VersionNumber
from service_core.predictors.description import Description
from service_core.shapes import Asked
from service_core.storage import versions
from service_core.storage.versions import Version

from ..bodies import JsonRoute
from ..problems import Malformed, documented
from ..state import TheService
from .pages import Page, ThePaging

router = APIRouter(prefix="/predictors", tags=["predictors"], route_class=JsonRoute)


class Pin(Asked):
    version: VersionNumber | None = None
    """By default, the current one."""


class Current(Asked):
    version: VersionNumber


@router.get("")
def list_predictors(request: Request, paging: ThePaging, service: TheService) -> Page[Version]:
    """Each predictor's current version, by name."""
    return paging.page(request.url.path, partial(versions.current, service.store), lambda found: found.name)


@router.get("/{name}", responses=documented(NotFound, Conflict))
def get_predictor(name: str, pin: Annotated[Pin, Query()], service: TheService) -> Description:
    served = service.shelf.fetch(name, pin.version)
    return Description.of(served, [found.version for found in versions.history(service.store, name)])


@router.put("/{name}/current", responses=documented(Malformed, NotFound, Conflict, TooLarge))
def set_current_version(name: str, current: Current, service: TheService) -> Description:
    """Choose the version that answers requests which pin none."""
    # A version that cannot be loaded must not become current.
    service.shelf.fetch(name, current.version)
    versions.make_current(service.store, name, current.version)
    return get_predictor(name, Pin(), service)


@router.delete("/{name}", status_code=204, responses=documented(NotFound))
def delete_predictor(name: str, _: Annotated[Asked, Query()], service: TheService) -> None:
    """Delete every version."""
    versions.delete(service.store, name)
    service.shelf.refresh()


@router.delete("/{name}/versions/{version}", status_code=204, responses=documented(NotFound, Conflict))
def delete_version(name: str, version: Annotated[VersionNumber, Path()], service: TheService) -> None:
    """Delete a version that is not the current one."""
    versions.delete(service.store, name, version)
    service.shelf.refresh()
