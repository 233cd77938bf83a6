"""A pipeline that ends in XGBoost or LightGBM, as one compiled model that needs neither library."""

import warnings

import numpy as np
from scipy import sparse
from sklearn.pipeline import make_pipeline

from ...arrays import Floats
from ...errors import listed
from .. import skops_files
from ..model import CompiledModel
from ..saved_estimator import Estimator
from ..tree_reading import NotCompilable
from .artifact import Artifact
from .pipeline_inputs import feed_of, inputs_of
from .pipeline_parts import adapt, stages
from .pipeline_steps import steps_of
from .pipelines import Trial


def behind(transformers: list[Estimator], booster: Estimator, alone: Artifact) -> Artifact:
    """The booster's artifact, `alone`, made to take the rows of `transformers`; or `NotCompilable`."""
    assert alone.compiled is not None
    if raw := [each.name for each in alone.signature.inputs if each.levels]:
        raise NotCompilable(f"{listed(raw)} must be encoded before the last step, as by an OrdinalEncoder")
    # A copy, just as the service would load it.
    front = skops_files.load(skops_files.dump(make_pipeline(*transformers)))
    adapt(front)
    pipeline = make_pipeline(front, booster)
    feed = feed_of(pipeline)
    trial = Trial(pipeline, feed)
    with warnings.catch_warnings(action="ignore"):
        steps, encoded = steps_of(stages(front), feed), front.transform(feed.table(trial.answered))
    # To XGBoost, the zeros that a sparse matrix leaves out are missing values.
    drops_zeros = alone.library == "xgboost" and sparse.issparse(encoded)
    zeros = {"zero_is_missing": np.arange(alone.compiled.inputs)} if drops_zeros else {}

    def joined(model: CompiledModel) -> CompiledModel:
        head = type(model.head)(**dict(model.head) | zeros)
        changes = {"inputs": len(feed.columns), "steps": steps + model.steps, "head": head}
        return CompiledModel(**dict(model) | changes)

    compiled, footprint = joined(alone.compiled), alone.footprint
    trial.require(compiled, _agree_in_single_precision)
    return Artifact(
        library=alone.library,
        signature=alone.signature.model_copy(update={"inputs": inputs_of(pipeline)}),
        compiled=compiled,
        footprint=footprint and footprint.model_copy(update={"finder": joined(footprint.finder)}),
    )


def _agree_in_single_precision(answers: Floats, expected: Floats) -> bool:
    """XGBoost rounds its sum after each tree."""
    return np.allclose(answers, expected, rtol=0, atol=1e-4 * np.abs(expected).max())
