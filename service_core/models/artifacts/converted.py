"""The service's own model file, which `giveortake convert` writes when no library's format would do."""

from pathlib import Path

from ...errors import Invalid
from ...parts import pack, unpack
from .artifact import Artifact
from .formats import CONVERTED_OPENING, Format


def dump(artifact: Artifact) -> bytes:
    return CONVERTED_OPENING + pack(artifact)


def read(path: Path, form: Format) -> Artifact:
    try:
        artifact = unpack(Artifact, path.read_bytes().removeprefix(CONVERTED_OPENING))
    except Invalid as problem:
        raise _damaged(problem.detail.partition("(")[2].removesuffix(")")) from None
    if not _is_whole(artifact):
        raise _damaged("its parts do not fit together")
    return artifact


def _is_whole(artifact: Artifact) -> bool:
    model, signature, footprint = artifact.compiled, artifact.signature, artifact.footprint
    return (
        model is not None
        and artifact.library in ("xgboost", "lightgbm")
        and (model.inputs, model.outputs) == (len(signature.inputs), signature.outputs)
        and (signature.task == "classification") == (model.outputs > 1)
        and (signature.labels is None or len(signature.labels) == model.outputs)
        and (footprint is None or footprint.finder.inputs == model.inputs)
    )


def _damaged(cause: str) -> Invalid:
    return Invalid(
        "damaged_model",
        f"the converted file is damaged, cut short or from another version ({cause}); "
        "run this version's `giveortake convert` again",
    )
