"""The kinds of model file, told by their content, and the module that knows each library."""

import importlib
import re
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Protocol, cast

from ...errors import Invalid
from ...parts import refuse_huge_archive
from ...tables.schema import Feature, Rows
from ..kinds import Model

if TYPE_CHECKING:
    from .artifact import Artifact

Format = Literal["skops", "pickle", "xgboost_json", "xgboost_ubj", "lightgbm", "onnx", "converted"]

CONVERTED_OPENING = b"giveortake model\n"

_OPENINGS: dict[Format, bytes] = {
    "skops": rb"PK\x03\x04",
    # Protocols 2 and up, protocols 0 and 1, and the compressions that joblib offers.
    "pickle": rb"\x80[\x02-\x05]|c[\w.]+\n\w+\n|\([dlc]|[\]}]q|\x78[\x01\x5e\x9c\xda]|\x1f\x8b|BZh|\xfd7zXZ"
    rb"|\x5d\x00|\x04\x22\x4d\x18",
    "xgboost_json": rb'(\xef\xbb\xbf)?\s*\{\s*"',
    "xgboost_ubj": rb"\{[iUIlL#$]",
    "lightgbm": rb"(\xef\xbb\xbf)?tree\r?\n",
    "onnx": rb"\x08[\x01-\x1f]",
    "converted": CONVERTED_OPENING,
}
_READERS: dict[Format, str] = {
    "skops": "scikit_learn",
    "pickle": "scikit_learn",
    "xgboost_json": "xgboost",
    "xgboost_ubj": "xgboost",
    "lightgbm": "lightgbm",
    "onnx": "onnx",
    "converted": "converted",
}


class _Reader(Protocol):
    """What the module named after a library holds. It is imported only in a job's process."""

    def read(self, path: Path, form: Format) -> Artifact: ...

    def bind(self, artifact: Artifact, features: Sequence[Feature], rows: Rows) -> Model: ...


def format_of(path: Path, *, pickle_allowed: bool) -> Format:
    """Loads nothing from the file."""
    with path.open("rb") as file:
        opening = file.read(256)
    form = next((form for form, pattern in _OPENINGS.items() if re.match(pattern, opening)), None)
    if form == "skops":
        _check_archive(path)
    if form == "pickle" and not pickle_allowed:
        raise Invalid(
            "pickle_refused",
            "the file is a pickle or a joblib file, or is compressed like one, and loading those runs code. "
            "Where the model was made, run `giveortake convert model.joblib` and send what it writes",
        )
    if form is None:
        raise Invalid(
            "unsupported_format",
            f"the file is {'not a model' if opening else 'empty'}; "
            "send skops, XGBoost JSON or UBJ, LightGBM text, ONNX, or what `giveortake convert` writes",
        )
    return form


def read_artifact(path: Path, form: Format) -> Artifact:
    return _reader(_READERS[form]).read(path, form)


def bind(artifact: Artifact, features: Sequence[Feature], rows: Rows) -> Model:
    """The model that serves `artifact` for these features, one for each input, checked on real `rows`."""
    return _reader(artifact.library).bind(artifact, features, rows)


def _reader(module: str) -> _Reader:
    return cast(_Reader, importlib.import_module(f".{module}", __package__))


def _check_archive(path: Path) -> None:
    try:
        with zipfile.ZipFile(path) as archive:
            refuse_huge_archive(archive)
            members = archive.namelist()
    except (zipfile.BadZipFile, RuntimeError, ValueError) as error:
        raise Invalid("damaged_model", f"the skops file is damaged or cut short ({error})") from None
    if "schema.json" not in members:
        raise Invalid(
            "unsupported_format",
            "the file is a zip archive but not a skops file. Export a neural network to ONNX, "
            "and send a predictor's bundle to POST /predictors/{name}/bundle",
        )
