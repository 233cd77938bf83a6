"""Rows to be judged, each by scores that it had no part in."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ...arrays import Floats, Integers
from ...predictors.calibration import Calibration, Scheme
from ...predictors.observed import Observed
from ...predictors.predictor import Predictor
from ...stats.conformal.runs import Runs, in_strata
from ..samples import Sample

_PARTS = 10
# A score's arrays then stay in the processor's cache, however many rows and classes there are.
_BLOCK_CELLS = 2**16

Block = tuple[Observed, Integers]
"""Some rows, and their places among all."""
Trial = tuple[Runs, Sequence[Floats], Iterable[Block]]
"""Sorted scores, and the rows that they answer for."""


@dataclass(frozen=True)
class Scored:
    """The calibration rows, each as its own member saw it."""

    sample: Sample
    observed: Observed
    scores: Sequence[Floats]
    strata: Integers

    @classmethod
    def of(cls, scheme: Scheme, sample: Sample, outputs: Floats) -> Scored:
        """`outputs` are [rows, 1, outputs]."""
        observed, targets = scheme.observe(sample.rows, outputs), sample.targets
        blocks = [
            scheme.rule.scores(own, targets[at]) for own, at in _blocks(observed, np.arange(len(sample)))
        ]
        strata = targets if scheme.per_class else np.broadcast_to(observed.strata, len(sample))
        return cls(sample, observed, list(np.concatenate(blocks, axis=1)), strata)


def random_parts(count: int, seed: int) -> list[Integers]:
    shuffled = np.random.default_rng([seed, 4]).permutation(count)
    return [np.sort(part) for part in np.array_split(shuffled, min(count, _PARTS))]


def on_test(predictor: Predictor, test: Sample) -> Iterator[Trial]:
    def blocks() -> Iterator[Block]:
        start = 0
        for observed in predictor.observe(test.rows):
            yield observed, np.arange(start, start := start + len(observed))

    yield predictor.calibration.runs, predictor.calibration.scores, blocks()


def in_turn(calibration: Calibration, scored: Scored, parts: list[Integers]) -> Iterator[Trial]:
    """A method with many members is judged as split conformal on its held-out scores, which it is near."""
    part_of = np.empty(len(scored.sample), np.int8)
    for number, part in enumerate(parts):
        part_of[part] = number if len(parts) > 1 else -1
    # Sorted once, the scores stay sorted when a part is taken out. One-sided scores are seldom needed.
    needed, columns = {0, *calibration.rule.columns("both")}, []
    for column, scores in enumerate(scored.scores):
        order = in_strata(scores, scored.strata) if column in needed else np.arange(0)
        columns.append((scores[order], part_of[order]))
    counts = np.bincount(scored.strata, minlength=calibration.stratum_count)
    for number, part in enumerate(parts):
        lost = np.bincount(scored.strata[part], minlength=len(counts)) * (len(parts) > 1)
        others = [scores[owners != number] for scores, owners in columns]
        yield Runs.of_one_member(counts - lost), others, _blocks(scored.observed, part)


def _blocks(observed: Observed, places: Integers) -> Iterator[Block]:
    size = max(_BLOCK_CELLS // observed.outputs[0].size, 1)
    for start in range(0, len(places), size):
        yield observed.take(own := places[start : start + size]), own
