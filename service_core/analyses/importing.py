"""Reading a user's model file, as a job: its process can be killed, and is the only one that unpickles."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

from ..models.artifacts.formats import Format, format_of, read_artifact
from ..parts import pack
from ..storage.blobs import Blobs
from ..storage.jobs import Outcome
from ..storage.models import NewModel
from .plan import Plan, Workspace


class ImportPlan(Plan):
    kind: ClassVar[str] = "model"
    file: str
    form: Format

    def conclude(self, shards: Sequence[bytes], workspace: Workspace) -> Outcome:
        artifact = read_artifact(workspace.blobs.path(self.file), self.form)
        model = NewModel(
            library=artifact.library,
            signature=artifact.signature,
            compiled=artifact.compiled is not None,
            why_not_compiled=artifact.why_not_compiled,
            blob=workspace.blobs.put(workspace.folder, pack(artifact)),
        )
        return Outcome(product=model, result={"warnings": []})


def plan_import(file: Path, blobs: Blobs, folder: str, *, pickle_allowed: bool) -> ImportPlan:
    form = format_of(file, pickle_allowed=pickle_allowed)
    copy = blobs.write(folder, lambda draft: shutil.copyfile(file, draft))
    return ImportPlan(file=copy, form=form, size=file.stat().st_size // 8)
