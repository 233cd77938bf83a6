"""GET /predictors/{name}, which a sidecar answers too."""

from typing import Annotated

from fastapi import APIRouter, Query, Request

from service_core.errors import Conflict, NotFound
from service_core.predictors.answers import VersionNumber
from service_core.predictors.description import Description
from service_core.shapes import Asked

from ..predicting import ThePredicting
from ..problems import documented

router = APIRouter(prefix="/predictors", tags=["predictors"])


class Pin(Asked):
    version: VersionNumber | None = None
    """By default, the current one."""


ThePin = Annotated[Pin, Query()]


@router.get("/{name}", responses=documented(NotFound, Conflict))
def get_predictor(name: str, pin: ThePin, predicting: ThePredicting, request: Request) -> Description:
    whole = Description.of(predicting.shelf.fetch(name, pin.version), predicting.shelf.numbers(name))
    if not whole.report or request.app.state.guard.allows_everything(
        request.headers.get("authorization", "")
    ):
        return whole
    # The examples hold true values from the dataset, which this key may not read.
    return whole.model_copy(update={"report": whole.report.model_copy(update={"examples": ()})})
