"""ONNX files."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ...tables.schema import Feature, Rows
from ..kinds import Model
from ..onnx_model import OnnxModel
from ..onnx_session import Session
from .artifact import Artifact
from .formats import Format
from .signature import Input, Signature


def read(path: Path, form: Format) -> Artifact:
    file = path.read_bytes()
    session = Session(file)
    # A lone input is called X or the like, whatever it holds.
    named = len(session.feeds) > 1 and all(len(feed.columns) == 1 for feed in session.feeds)
    inputs = (
        Input(name=feed.name if named else None, type="category" if feed.dtype == object else "number")
        for feed in session.feeds
        for _ in feed.columns
    )
    labels, outputs = session.labels, session.outputs
    return Artifact(
        library="onnx",
        signature=Signature(
            task="classification" if outputs > 1 else "regression",
            inputs=tuple(inputs),
            outputs=outputs,
            labels=labels if len(labels) == outputs > 1 and labels != tuple(range(outputs)) else None,
        ),
        compiled=None,
        why_not_compiled=OnnxModel.why_not_compiled,
        original=np.frombuffer(file, np.uint8),
    )


def bind(artifact: Artifact, features: Sequence[Feature], rows: Rows) -> Model:
    return OnnxModel.of(artifact.original, features, rows)
