"""Signs that a model's own account of its errors is wrong."""

import numpy as np
from scipy.special import chdtr, ndtr

from ...arrays import Booleans, Floats, Integers
from .bases import pieces
from .regressions import Regression

_FALSE_ALARMS = 0.005
# In a large table, a difference that matters to no one is still beyond chance.
_LEAST_RATIO = 1.3


def overdispersion(model: Regression) -> float | None:
    """Pearson's dispersion of counts, if Dean and Lawless's score test finds it above 1."""
    means, squares, freedom = model.means, model.residuals**2, len(model.targets) - model.basis.rank
    with np.errstate(all="ignore"):
        dispersion = float(np.nansum(squares / means) / freedom)
        score = (squares - model.targets).sum() / np.sqrt(2 * (means**2).sum())
    return dispersion if freedom and dispersion > _LEAST_RATIO and ndtr(-score) < _FALSE_ALARMS else None


def disagreements(model: Regression, units: Integers, bootstrap: Floats, sandwich: Floats) -> Booleans:
    """For each coefficient, whether two variances, given as ratios to the model's, are both far from 1.

    If the model is right, the sandwich's ratio is about a chi-square over its degrees of freedom, which are
    fewer where a few units pull hard or the noise has long tails. It vouches for the bootstrap's ratio,
    which carries Monte Carlo error too.
    """
    variances, freedoms = model.response.variance(model.means), np.empty(len(bootstrap))
    breads = model.basis.contrasts[: len(bootstrap)] @ model.whole.inverses[0]
    with np.errstate(all="ignore"):
        squares = np.nan_to_num(model.residuals**2 / variances)
        tails = max((np.mean(squares**2) / np.mean(squares) ** 2 - 1) / 2, 1)
        for piece in pieces(len(breads), len(units)):
            pulls = (breads[piece] @ model.basis.values.T) ** 2 * variances
            shares = np.array([np.bincount(units, own) for own in pulls])
            freedoms[piece] = shares.sum(axis=1) ** 2 / (shares**2).sum(axis=1) / tails
        below, level = chdtr(freedoms, freedoms * sandwich), _FALSE_ALARMS / len(bootstrap)
    wider = (below > 1 - level) & (bootstrap > _LEAST_RATIO)
    return np.asarray(wider | ((below < level) & (bootstrap < 1 / _LEAST_RATIO)))
