"""What passes between a predictor's models and its scores."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..arrays import Booleans, Floats, Integers
from ..stats.conformal.runs import Strata


@dataclass(frozen=True)
class Observed:
    """All that can be known of some rows without their targets."""

    outputs: Floats
    """[rows, members, outputs]"""
    strata: Strata
    draws: Floats | None = None
    """For a randomised score."""

    def __len__(self) -> int:
        return len(self.outputs)

    def take(self, chosen: Integers) -> Observed:
        strata = self.strata if isinstance(self.strata, int) else self.strata[chosen]
        return Observed(self.outputs[chosen], strata, None if self.draws is None else self.draws[chosen])


class Verdicts(NamedTuple):
    """How each row's interval or set did."""

    covered: Booleans
    sizes: Floats
    """Widths, or numbers of labels."""
    misses: Floats
    """How far the target was outside an interval; NaN for a set."""

    @classmethod
    def empty(cls, rows: int) -> Verdicts:
        return cls(np.empty(rows, bool), np.empty(rows), np.empty(rows))

    def fill(self, places: Integers, part: Verdicts) -> None:
        self.covered[places], self.sizes[places], self.misses[places] = part

    def take(self, chosen: Integers) -> Verdicts:
        return Verdicts(self.covered[chosen], self.sizes[chosen], self.misses[chosen])


def over_members(outputs: Floats) -> Floats:
    """The mean along the members' axis."""
    return outputs[:, 0] if outputs.shape[1] == 1 else outputs.mean(axis=1)
