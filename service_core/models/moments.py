"""Each column's mean and variance, in one pass each. NumPy would make several, and copy the table."""

import numpy as np

from ..arrays import Floats, Integers
from ..kernels import kernel


@kernel
def counts_and_means(values: Floats) -> tuple[Integers, Floats]:
    """Of the values that each column has; the mean of none is 0.

    That of a constant column is exact, because rounding would pass for variance.
    """
    width = values.shape[1]
    counts, sums = np.zeros(width, np.int64), np.zeros(width)
    least, most = np.full(width, np.inf), np.full(width, -np.inf)
    for row in range(len(values)):
        for column in range(width):
            value = values[row, column]
            present = not np.isnan(value)
            counts[column] += present
            sums[column] += value if present else 0.0
            least[column] = value if value < least[column] else least[column]
            most[column] = value if value > most[column] else most[column]
    for column in range(width):
        if counts[column]:
            sums[column] = sums[column] / counts[column] if least[column] < most[column] else least[column]
    return counts, sums


@kernel
def variances(values: Floats, means: Floats) -> Floats:
    sums = np.zeros(len(means))
    for row in range(len(values)):
        for column in range(len(means)):
            sums[column] += (values[row, column] - means[column]) ** 2
    return sums / len(values)
