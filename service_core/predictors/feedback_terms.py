"""What feedback and recalibration take and answer. The client reads these, so none loads Numba."""

from typing import Annotated

from pydantic import Field

from ..shapes import Asked, Notice, Told
from ..tables.options import ReadOptions
from .answers import VersionNumber
from .description import Description
from .live_coverage import Status


class FileOptions(ReadOptions):
    """For a file, in the query string."""

    version: VersionNumber | None = None
    state: str | None = None
    state_column: str | None = None
    """In place of `state`, the column that has each row's."""
    id_column: str | None = None


class Receipt(Told):
    predictor: str
    version: int
    accepted: int
    duplicates: int
    """Rows that were passed over, because their ids had come before."""
    rows: int
    """All that this version has accepted."""
    status: Status
    warnings: list[Notice]


MOST_RECALIBRATION_ROWS = 1_000_000


class RecalibrationRequest(Asked):
    version: VersionNumber | None = None
    """Whose models and feedback to use; by default the current one's."""
    rows: Annotated[int, Field(ge=1, le=MOST_RECALIBRATION_ROWS)] | None = None
    """How many of the latest rows. By default as many as calibrated it, or 1,000 if that is more; but none
    from before the batch that set off the alarm."""


class Recalibrated(Description):
    predictor: str
    warnings: list[Notice]
