"""How long the blocks of a series should be, and what cutting it into them loses."""

import math

import numpy as np

from ...arrays import Floats

_MOST_MEMORY = 0.97
_HIGHEST_LEVEL = 1 - 1e-6


def block_length(series: Floats) -> int:
    """For circular blocks, by Politis and White (2004) as corrected by Patton, Politis and White (2009)."""
    count = len(series)
    if count < 10 or not np.ptp(series):
        return 1
    quiet = max(5, math.ceil(math.sqrt(math.log10(count))))
    longest = math.ceil(math.sqrt(count)) + quiet
    spectrum = np.abs(np.fft.rfft(series - series.mean(), 2 * count)) ** 2
    covariances = np.fft.irfft(spectrum)[: longest + quiet + 1]
    faint = np.abs(covariances[1:]) < 2 * math.sqrt(math.log10(count) / count) * covariances[0]
    silences = np.flatnonzero(np.lib.stride_tricks.sliding_window_view(faint, quiet).all(axis=1))
    reach = min(2 * max(int(silences[0]), 1), longest) if len(silences) else longest
    lags = np.arange(1, reach + 1)
    tapered = np.minimum(2 * (1 - lags / reach), 1) * covariances[lags]
    slope, level = 2 * (lags * tapered).sum(), covariances[0] + 2 * tapered.sum()
    most = math.ceil(min(3 * math.sqrt(count), count / 3))
    return int(np.clip(np.ceil((1.5 * slope**2 / level**2 * count) ** (1 / 3)), 1, most)) if level else most


def variance_kept(series: Floats, block: int) -> float:
    """The share of the mean's variance that blocks show, if the series is a first-order autoregression.

    They cut the ties across their ends, as Bartlett's kernel does, and are measured from their own mean.
    """
    count, centred = len(series), series - series.mean()
    if not np.ptp(series) or block >= count:
        return 1
    memory = centred[1:] @ centred[:-1] / (centred @ centred)
    # The sample's autocorrelation is too low by about this much (Marriott and Pope, 1954).
    memory = np.clip(memory + (1 + 4 * memory) / count, 0, _MOST_MEMORY)
    lags = np.arange(1, block)
    shown = 1 + 2 * ((1 - lags / block) * memory**lags).sum()
    return float(shown * (1 - memory) / (1 + memory) * (1 - block / count))


def level_for(confidence: float, kept: Floats, blocks: float) -> Floats:
    """The levels whose intervals make up for the variance lost, and for its being estimated from few blocks.

    Unlike stretching it, this keeps an interval within the values that its statistic can take.
    """
    from scipy.special import ndtr, stdtrit

    # Overlapping blocks give half as many degrees of freedom again as separate ones.
    reach = stdtrit(max(1.5 * blocks - 1, 1), (1 + confidence) / 2) / np.sqrt(kept)
    return np.asarray(np.maximum(np.minimum(2 * ndtr(reach) - 1, _HIGHEST_LEVEL), confidence))
