"""Ways to cut rows into folds. Each gives `Folds`."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...arrays import Integers


@dataclass(frozen=True)
class Folds:
    tested_in: Integers
    """[repeats, rows]: the fold of its repeat that tests each row, from 0; or -1 if it only trains."""
    forward: bool = False
    """Whether a fold trains on the earlier folds alone, and not on all the others."""

    @cached_property
    def per_repeat(self) -> int:
        return int(self.tested_in.max()) + 1

    @property
    def count(self) -> int:
        return len(self.tested_in) * self.per_repeat

    @property
    def leaves_one_out(self) -> bool:
        return self.per_repeat == self.tested_in.size

    def split(self, fold: int) -> tuple[Integers, Integers]:
        """The rows that train, and those that test. Folds are numbered on through the repeats."""
        repeat, own = divmod(fold, self.per_repeat)
        places = self.tested_in[repeat]
        return np.flatnonzero(places < own if self.forward else places != own), np.flatnonzero(places == own)


def k_fold(strata: Integers, k: int, repeats: int, generator: np.random.Generator) -> Folds:
    """Shuffled rows are dealt by strata, so folds differ by one row at most, in each and in all."""
    tested_in = np.empty((repeats, len(strata)), np.int64)
    for places in tested_in:
        places[_shuffled_within(strata, generator)] = np.arange(len(strata)) % k
    return Folds(tested_in)


def holdout(strata: Integers, fraction: float, repeats: int, generator: np.random.Generator) -> Folds:
    """One fold in each repeat, with its share of each stratum."""
    count = min(max(round(fraction * len(strata)), 1), len(strata) - 1)
    spaced = ((np.arange(count) + 0.5) * len(strata) / count).astype(int)
    tested_in = np.full((repeats, len(strata)), -1)
    for places in tested_in:
        places[_shuffled_within(strata, generator)[spaced]] = 0
    return Folds(tested_in)


def by_group(groups: Integers, k: int, repeats: int, generator: np.random.Generator) -> Folds:
    """Whole groups, numbered from 0, are dealt to and fro in order of size, to even the folds."""
    sizes = np.bincount(groups)
    turns = np.arange(len(sizes)) % (2 * k)
    tested_in = np.empty((repeats, len(sizes)), np.int64)
    for places in tested_in:
        # A little noise in the sizes makes each repeat another partition.
        order = np.argsort(-sizes * generator.uniform(1, 1.5, len(sizes)))
        places[order] = np.minimum(turns, 2 * k - 1 - turns)
    return Folds(tested_in[:, groups])


def forward_in_time(times: Integers, k: int) -> Folds:
    """`k` + 1 periods of about equal rows, of which the first only trains. A moment is never cut in two.

    `times` count the distinct moments from 0. Ties may leave fewer periods.
    """
    ends = np.sort(times)[len(times) - np.arange(k, 0, -1) * (len(times) // (k + 1))]
    return Folds(np.searchsorted(np.unique(ends[ends > 0]), times, "right")[np.newaxis] - 1, forward=True)


def _shuffled_within(strata: Integers, generator: np.random.Generator) -> Integers:
    shuffled = generator.permutation(len(strata))
    return shuffled[strata[shuffled].argsort(kind="stable")]
