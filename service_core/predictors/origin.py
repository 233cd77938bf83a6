"""Where a predictor came from."""

from pydantic import JsonValue

from ..parts import Part


class Recalibration(Part):
    version: int
    """The version whose models these are, and whose feedback gave the scores."""
    rows: int


class Origin(Part):
    """What repeats this predictor."""

    request: dict[str, JsonValue]
    """The calibration request, with its defaults and its seed filled in."""
    data_hashes: dict[str, str]
    """The SHA-256 of each dataset's stored Parquet file, by its field in the request."""
    recalibrated_from: Recalibration | None = None
