"""What the job system needs from an analysis."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar

from pydantic import BaseModel, ConfigDict

from ..models.upstream.servers import Upstreams
from ..storage.blobs import Blobs
from ..storage.jobs import Outcome
from ..storage.models import StoredModel


@dataclass(frozen=True)
class Workspace:
    """All that a running shard can reach. It has no database."""

    blobs: Blobs
    folder: str
    """Where the job's product goes."""
    upstreams: Upstreams = field(default_factory=dict)


class Plan(BaseModel):
    """A checked request with every choice made: `shards` pieces that run side by side, then a conclusion.

    Each runs in a process of its own, at least once, and must give the same answer every time.
    """

    model_config = ConfigDict(frozen=True)

    kind: ClassVar[str]
    datasets: tuple[str, ...] = ()
    """The datasets that must outlive the job."""
    models: dict[str, StoredModel] = {}
    """The stored models that must, by id."""
    size: int
    """About how many cells the job goes through. Smaller jobs go first."""
    shards: int = 0

    def run_shard(self, index: int, workspace: Workspace) -> bytes:
        raise IndexError(f"a {self.kind} has no shard {index}")

    @abstractmethod
    def conclude(self, shards: Sequence[bytes], workspace: Workspace) -> Outcome: ...
