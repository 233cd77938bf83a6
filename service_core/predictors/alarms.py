"""The drift alarm of a static predictor."""

import math
from typing import Annotated, Self

import numpy as np

from ..arrays import Integers
from ..parts import Part, Stored, Vector
from ..stats.drift.martingale import ALARM, NO_STAKES, bet
from ..stats.drift.ranking import p_values
from .evidence import Evidence
from .predictor import Predictor

# Ranking holds a copy of the urn for each row.
_BLOCK_ROWS = 4096


class Alarm(Part):
    urn: Annotated[Integers, Stored(np.int64, 2)]
    stakes: Vector
    log_wealth: float = 0
    fired: tuple[int, int] | None = None
    """How many rows had come before, and by the end of, the batch that set it off. It then stays on."""

    @classmethod
    def start(cls, predictor: Predictor) -> Self:
        return cls(urn=predictor.ladder.urn, stakes=NO_STAKES)

    def after(self, predictor: Predictor, evidence: Evidence, rows: int) -> Self:
        """`rows` came before. Each score is ranked in its own stratum, so their mix is free to change."""
        calibration = predictor.calibration
        generator = np.random.default_rng([calibration.seed, 1, rows])
        # The order within a batch is the sender's, who may have sorted it.
        order = generator.permutation(len(evidence))
        scores, strata = evidence.scores[order, calibration.alarm_column], evidence.strata[order]
        bins = predictor.ladder.bins(scores, strata, generator)
        draws, urn, stakes, fired = generator.random(len(bins)), self.urn, self.stakes, self.fired
        for start in range(0, len(bins), _BLOCK_ROWS):
            block = slice(start, start + _BLOCK_ROWS)
            shares, urn = p_values(urn, bins[block], strata[block], draws[block])
            if calibration.rule.tails("both") == 2:
                shares = 2 * np.minimum(shares, 1 - shares)
            wealth, stakes = bet(stakes, rows + start, shares)
            if not fired and wealth.max() >= math.log(ALARM):
                fired = rows, rows + len(bins)
        return type(self)(urn=urn, stakes=stakes, log_wealth=wealth[-1], fired=fired)
