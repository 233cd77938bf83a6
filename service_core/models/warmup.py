"""Compiling the predictors' kernels ahead of the first request."""

import numpy as np

from ..stats.conformal.runs import Runs
from ..stats.conformal.set_scores import uniform_draws
from ..stats.selection.lasso_path import descend
from ..stats.warp import Warp
from ..tables.schema import Rows
from .committees import LeftOut
from .leaf_masks import sums_by_masks
from .linear import Linear
from .links import LINKS
from .moments import counts_and_means, variances
from .nearness import Nearness
from .steps import Bend, Calendar, Indicate, Lookup, Multiply, Rescale
from .trees import NODE, Trees


def warm_kernels() -> None:
    """Call every kernel once, which loads it from the cache or compiles it. Needs no scikit-learn."""
    index, number, row = np.zeros(1, np.int64), np.zeros(1), np.zeros((1, 1))
    one = np.ones(1)
    one_leaf = Trees(
        inputs=1,
        columns=index,
        fills=number,
        level_counts=index,
        nodes=np.zeros(1, NODE),
        roots=index,
        tables=np.zeros(0, np.uint32),
        sides=np.zeros(0, np.uint8),
        leaves=row,
        first_margins=index,
        baseline=number,
        divisor=1,
    )
    stages = (
        Rescale.of(1, index),
        Lookup(
            inputs=1, columns=index, bounds=np.arange(2), keys=number, replacements=number, otherwise=number
        ),
        Indicate(inputs=1, columns=index, levels=number),
        Multiply(inputs=1, left=index, right=index),
        Linear(weights=row, intercepts=number),
        Bend(corners=row, heights=row),
        Calendar(inputs=1, columns=index, grains=one, periods=one, starts=number, harmonics=one),
        Nearness(centres=row, weights=row, intercepts=number),
        one_leaf,
    )
    for stage in stages:
        stage.apply(row)
    sums_by_masks(one_leaf, row, np.zeros((1, 1), np.uint32))
    for link in LINKS.values():
        link(row)
    none = index[:0]
    LeftOut(
        inputs=1,
        steps=(),
        weights=np.zeros((2, 1)),
        complete=none,
        means=row[:, :0],
        refitted=none,
        refits=None,
    ).predict(Rows(row, {}))
    variances(row, counts_and_means(row)[1])
    uniform_draws(row, 0)
    warp = Warp.of(number, "none")
    warp.inverse(warp.apply(number))
    descend(row, number, number, number, 0.0)
    # Only a long run is searched by a kernel.
    scores = np.zeros(1_000)
    runs = Runs(starts=np.array([0, len(scores)]), members=index, strata=np.arange(2))
    runs.kth_smallest(scores, row, 1.0, 0, index + 1)
    runs.count_below(scores, row[np.newaxis], 0)
