"""Users' scikit-learn models, from skops files and, where the operator allows them, pickles."""

import warnings
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from sklearn.base import BaseEstimator, is_classifier, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from ...errors import Conflict, Invalid
from ...tables.schema import Feature, Label, Rows
from .. import skops_files
from ..compiling import trees_of
from ..kinds import Model
from ..model import CompiledModel
from ..saved_estimator import Estimator, library_versions, model_changed
from ..tree_reading import NotCompilable
from .artifact import Artifact
from .converting import read_pickle
from .failures import blamed, failing_as, refuse_unknown_version
from .footprint import Footprint
from .formats import Format
from .pipeline_inputs import feed_of, inputs_of
from .pipeline_parts import adapt, stages
from .pipelines import Trial, model_of_pipeline
from .signature import Signature


def read(path: Path, form: Format) -> Artifact:
    if form == "pickle":
        return read_pickle(path)[1]
    file = path.read_bytes()
    with failing_as("damaged_model", "the skops file is damaged or cut short"):
        writer = skops_files.writer_of(file)
    refuse_unknown_version(writer)
    try:
        with warnings.catch_warnings(action="ignore"):
            with failing_as("damaged_model", "the skops file does not hold a sound model"):
                estimator = skops_files.load(file)
            with failing_as("unsupported_model", "the model cannot predict"):
                return _artifact_of(estimator)
    except Invalid as problem:
        raise blamed(problem, writer) from None


def bind(artifact: Artifact, features: Sequence[Feature], rows: Rows) -> Model:
    try:
        estimator = load_original(artifact)
    except Conflict:
        if artifact.compiled is None:
            raise
        return artifact.compiled
    feed = feed_of(estimator)
    if artifact.compiled is not None and Trial(estimator, feed, rows).is_passed_by(artifact.compiled):
        return artifact.compiled
    return model_of_pipeline(estimator, feed, rows, artifact.signature.labels)


def load_original(artifact: Artifact) -> Estimator:
    """The user's estimator, which takes the tables of `feed_of`. After an upgrade, perhaps `Conflict`."""
    try:
        with warnings.catch_warnings(action="ignore"):
            estimator = skops_files.load(artifact.original.tobytes())
        Trial(estimator, feed_of(estimator))
    except Exception as error:  # Another version's objects can fail in any way.
        raise model_changed(artifact.versions, f"does not load ({error})", "fit it again") from error
    return estimator


def _artifact_of(estimator: Estimator) -> Artifact:
    labels = _labels_of(estimator)
    adapt(estimator)
    feed = feed_of(estimator)
    answers = Trial(estimator, feed).answers
    # With many labels to a row, each has a probability of its own.
    if answers.shape[1] != len(labels or [0]) or (labels and not np.allclose(answers.sum(axis=1), 1, 0.01)):
        raise _many_targets()
    try:
        model = model_of_pipeline(estimator, feed, None, labels)
    except Conflict as error:
        raise Invalid("unsupported_model", "the model does not give the same answers twice") from error
    compiled = model if isinstance(model, CompiledModel) else None
    return Artifact(
        library="scikit_learn",
        signature=Signature(
            task="regression" if labels is None else "classification",
            inputs=inputs_of(estimator),
            outputs=model.outputs,
            labels=labels,
        ),
        compiled=compiled,
        why_not_compiled=model.why_not_compiled,
        original=np.frombuffer(skops_files.dump(estimator), np.uint8),
        versions=library_versions(),
        footprint=compiled and _footprint_of(stages(estimator)[-1], compiled),
    )


def _labels_of(estimator: Estimator) -> tuple[Label, ...] | None:
    """None for a regressor. Refuses whatever is neither that nor a classifier with probabilities."""
    last = (stages(estimator) or [estimator])[-1]
    name = type(last).__name__
    if not (isinstance(last, BaseEstimator) and (is_classifier(last) or is_regressor(last))):
        raise Invalid(
            "not_an_estimator",
            f"the file holds a {name}, which is neither a regressor nor a classifier; "
            "save the fitted estimator itself, or a pipeline that ends in it",
        )
    try:
        check_is_fitted(last)
    except NotFittedError:
        raise Invalid(
            "not_fitted",
            f"the {name} is not fitted; call `fit` before saving it, with `refit` on in a search",
        ) from None
    if is_regressor(last):
        return None
    if not hasattr(last, "predict_proba"):
        raise Invalid(
            "no_probabilities",
            f"this {name} has no `predict_proba`, and sets are made from probabilities; "
            "wrap it in CalibratedClassifierCV",
        )
    if isinstance(last.classes_, list):
        raise _many_targets()
    if len(last.classes_) < 2:
        raise Invalid("unsupported_model", f"the {name} was fitted to one class; fit it to two or more")
    return tuple(label.item() if isinstance(label, np.generic) else label for label in last.classes_)


def _many_targets() -> Invalid:
    return Invalid("multi_output", "the model predicts several targets at once; send a model for each")


def _footprint_of(last: Estimator, compiled: CompiledModel) -> Footprint | None:
    with suppress(NotCompilable):
        trees, precision = trees_of(last)
        return Footprint.of(trees, compiled.steps, precision=precision)
    return None
