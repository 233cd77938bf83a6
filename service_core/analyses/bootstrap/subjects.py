"""What a bootstrap is about: some statistics, or a model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from ...arrays import Floats, Integers
from ...errors import listed
from ...shapes import Notice
from ...stats.bootstrap.estimands import Estimand
from ...stats.bootstrap.resampling import Resampler
from ...tables.schema import Label
from .result import AtRow, BootstrapEstimate


@dataclass(frozen=True)
class Reading:
    estimates: list[BootstrapEstimate]
    at: list[AtRow] = field(default_factory=list)
    warnings: list[Notice] = field(default_factory=list)
    modelled_class: Label | None = None


def about_undefined(estimates: Sequence[BootstrapEstimate], reason: str) -> list[Notice]:
    names = listed(each.name for each in estimates if each.estimate is None)
    return (
        [Notice(code="undefined_estimate", message=f"there is no estimate of {names}: {reason}")]
        if names
        else []
    )


class Subject(Protocol):
    """Made from a request and its table, which raises for all that can be seen to be wrong.

    The API process makes one too, and asks only for `positions` and `cost`, so those are quick.
    """

    @property
    def positions(self) -> Integers:
        """The dataset's rows that are used."""

    @property
    def cost(self) -> tuple[int, int]:
        """About how many nanoseconds a replicate takes, and how many numbers it gives."""

    @property
    def names(self) -> list[str]:
        """Of the estimand's first columns. Any further ones are for `read` alone."""

    def influences(self) -> Iterator[Floats]:
        """For each name, [parts, rows]: the rows' pulls on its parts, which show a series' memory."""

    def estimand(self, resampler: Resampler) -> Estimand: ...

    def read(self, estimates: list[BootstrapEstimate], replicates: Floats, resampler: Resampler) -> Reading:
        """Complete the `estimates`, one for each name, with what only this subject knows."""
