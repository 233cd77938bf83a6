"""Every kind of model that a predictor can hold.

Each has `inputs`, `outputs`, `row_cost`, `compiled`, `why_not_compiled`, and `predict`, from rows to
[rows, outputs]. Importing one imports no library that it runs.
"""

from typing import Annotated

from pydantic import Field

from .blend import Blend
from .given import GivenModel
from .model import CompiledModel, ScikitLearnModel
from .onnx_model import OnnxModel
from .pipeline_model import PipelineModel
from .upstream.model import UpstreamModel

Model = Annotated[
    CompiledModel | ScikitLearnModel | Blend | PipelineModel | OnnxModel | GivenModel | UpstreamModel,
    Field(discriminator="kind"),
]
