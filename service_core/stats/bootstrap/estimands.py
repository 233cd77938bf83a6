"""What the bootstrap needs from a thing that is estimated."""

from collections.abc import Iterable
from typing import NamedTuple, Protocol

import numpy as np

from ...arrays import Floats
from .jackknife import Jackknife


class Replicates(NamedTuple):
    """Each is [replicates, estimates]."""

    values: Floats
    """Not finite where an estimate does not exist."""
    variances: Floats
    """As each resample alone estimates them, to studentize by. NaN where there is no formula."""


def stacked(parts: Iterable[Replicates]) -> Replicates:
    return Replicates(*map(np.vstack, zip(*parts, strict=True)))


class Estimand(Protocol):
    """Some estimates, tied to their rows and to a `Resampler` of those rows."""

    def whole(self) -> Replicates:
        """One replicate, in which each row is drawn once."""

    def replicates(self, numbers: range) -> Replicates:
        """The same `numbers` give the same bits. Memory does not grow with their count times the rows."""

    def jackknife(self) -> Jackknife: ...
