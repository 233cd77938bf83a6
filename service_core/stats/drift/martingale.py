"""A conformal test martingale: what a gambler would have who bets that p-values are small.

While they are uniform and independent, the chance that this wealth ever reaches `ALARM` is at most
1 / `ALARM` (Ville's inequality), however often it is looked at. A share 1 / (t (t + 1)) of the first stake
is kept back until row t, so a long quiet time cannot lose it all.
"""

import numpy as np

from ...arrays import Floats

ALARM = 100
# A bet multiplies its stake by k p^(k - 1), whose mean is 1. A low k suits a large change.
POWERS = np.array([0.2, 0.4, 0.6, 0.8, 0.92])
NO_STAKES = np.full(len(POWERS), -np.inf)


def bet(stakes: Floats, rows: int, p_values: Floats) -> tuple[Floats, Floats]:
    """The wealth after each p-value, and each bet's stake after the last; all as logarithms.

    `stakes` are those after the `rows` earlier p-values.
    """
    times = rows + np.arange(1.0, len(p_values) + 1)
    surprise = np.log(np.maximum(p_values, np.finfo(float).tiny))[:, np.newaxis]
    gains = np.log(POWERS) + (POWERS - 1) * surprise
    growth = gains.cumsum(axis=0)
    # Each new stake is discounted to the start of the batch, so that the recursion becomes a running sum.
    joining = -np.log(times * (times + 1))[:, np.newaxis] - (growth - gains)
    staked = growth + np.logaddexp(stakes, np.logaddexp.accumulate(joining, axis=0))
    wealth = np.logaddexp(np.logaddexp.reduce(staked, axis=1) - np.log(len(POWERS)), -np.log(times + 1))
    return wealth, staked[-1]
