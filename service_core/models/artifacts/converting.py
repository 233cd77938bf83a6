"""From a fitted model in memory, or a pickle of one, to a file that the service takes."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import joblib
import numpy as np
from sklearn.exceptions import InconsistentVersionWarning

from ...errors import Invalid, quoted
from .. import skops_files
from .artifact import Artifact
from .failures import blamed, failing_as, refuse_unknown_version
from .formats import Format, read_artifact


@dataclass(frozen=True)
class ModelFile:
    content: bytes
    form: Format
    suffix: str

    def read(self) -> Artifact:
        """What the service makes of the file, or the `Invalid` that it refuses it with."""
        with TemporaryDirectory() as folder:
            path = Path(folder, f"model{self.suffix}")
            path.write_bytes(self.content)
            return read_artifact(path, self.form)


def file_of(model: Any) -> ModelFile:
    """In XGBoost's or LightGBM's own format if `model` is theirs, and otherwise in skops's."""
    model = getattr(model, "best_estimator_", model)
    libraries = (kind.__module__.partition(".")[0] for kind in type(model).__mro__)
    write = next((_WRITERS[library] for library in libraries if library in _WRITERS), _skops_file)
    with failing_as("unsupported_model", f"the {type(model).__name__} cannot be saved"):
        return write(model)


def read_pickle(path: Path) -> tuple[ModelFile, Artifact]:
    """The pickled model's file, and what the service makes of that. Runs whatever code the pickle holds."""
    with warnings.catch_warnings(record=True, action="always") as noticed:
        try:
            with failing_as("damaged_model", "the pickle does not load"):
                model = _unpickle(path)
            refuse_unknown_version(_writer(noticed))
            file = file_of(model)
            return file, file.read()
        except Invalid as problem:
            raise blamed(problem, _writer(noticed)) from None


def _unpickle(path: Path) -> Any:
    try:
        return joblib.load(path)
    except ModuleNotFoundError as error:
        if str(error.name).startswith("sklearn"):
            raise
        raise Invalid(
            "missing_library",
            f"the pickle needs the module {quoted(error.name)}, which is not installed here. Where the model "
            "was made, run `giveortake convert model.joblib` and send what it writes",
        ) from error


def _writer(noticed: list[warnings.WarningMessage]) -> str | None:
    """The other version of scikit-learn that wrote a pickle, which only a warning tells."""
    changes = (each.message for each in noticed if isinstance(each.message, InconsistentVersionWarning))
    return next((change.original_sklearn_version for change in changes), None)


def _skops_file(model: Any) -> ModelFile:
    return ModelFile(skops_files.dump(model), "skops", ".skops")


def _xgboost_file(model: Any) -> ModelFile:
    missing = getattr(model, "missing", None)
    if missing is not None and not np.isnan(missing):
        raise ValueError(f"XGBoost's format does not record `missing={missing}`; fit it with NaN for that")
    with TemporaryDirectory() as folder:
        model.save_model(path := Path(folder, "model.ubj"))
        return ModelFile(path.read_bytes(), "xgboost_ubj", ".ubj")


def _lightgbm_file(model: Any) -> ModelFile:
    booster = model.booster_ if hasattr(model, "fit") else model
    return ModelFile(booster.model_to_string().encode(), "lightgbm", ".txt")


_WRITERS: dict[str, Callable[[Any], ModelFile]] = {"xgboost": _xgboost_file, "lightgbm": _lightgbm_file}
