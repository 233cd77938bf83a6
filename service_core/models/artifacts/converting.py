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
from ..tree_reading import NotCompilable
from . import converted
from .artifact import Artifact
from .booster_pipelines import behind
from .failures import blamed, failing_as, refuse_unknown_version
from .formats import Format, read_artifact
from .pipeline_parts import stages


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
    """In skops's format, unless `model` is XGBoost's or LightGBM's, or a pipeline that ends in theirs."""
    model = _best(model)
    *transformers, last = map(_best, stages(model) or [model])
    libraries = (kind.__module__.partition(".")[0] for kind in type(last).__mro__)
    write = next((_WRITERS[library] for library in libraries if library in _WRITERS), None)
    with failing_as("unsupported_model", f"the {type(model).__name__} cannot be saved"):
        return _skops_file(model) if write is None else _completed(write(last), transformers, last)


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


def _best(model: Any) -> Any:
    return getattr(model, "best_estimator_", model)


def _completed(file: ModelFile, transformers: list[Any], booster: Any) -> ModelFile:
    """The booster's own `file`; or the service's, to hold the transformers or labels that that one lacks."""
    classes = np.asarray(getattr(booster, "classes_", ())).tolist()
    labels = None if classes == list(range(len(classes))) else tuple(classes)
    if not (transformers or labels):
        return file
    artifact = file.read()
    try:
        artifact = behind(transformers, booster, artifact) if transformers else artifact
    except NotCompilable as reason:
        raise Invalid(
            "unsupported_model",
            f"a pipeline that ends in {type(booster).__name__} is served only if it compiles, and {reason}. "
            "Change that part, do it before the rows are sent, or calibrate on the pipeline's predictions",
        ) from None
    signature = artifact.signature.model_copy(update={"labels": labels})
    content = converted.dump(artifact.model_copy(update={"signature": signature}))
    return ModelFile(content, "converted", ".giveortake")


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
