"""How long the blocks of a series should be."""

import math

import numpy as np

from ...arrays import Floats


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
