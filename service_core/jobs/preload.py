"""Imported once by the fork server, so that each shard's process starts with everything loaded."""

import gc
import importlib

from sklearn.linear_model import LinearRegression

from ..logs import configure_logs
from ..models.warmup import warm_kernels
from ..stats.bootstrap.aggregated import warm_aggregates
from ..stats.bootstrap.sandwiches import warm_sandwiches
from ..stats.bootstrap.tall_squares import warm_least_squares

for module in (
    "..analyses.kinds",
    "..analyses.bootstrap.estimates",
    "..analyses.bootstrap.formulas",
    "..analyses.bootstrap.model_doubts",
    "..models.fitting",
    "..models.auto.search",
    "..models.auto.tails",
    "..models.artifacts.scikit_learn",
    ".child",
):
    importlib.import_module(module, __package__)
configure_logs()
warm_kernels()
warm_aggregates()
warm_least_squares()
warm_sandwiches()
# A process's first fit searches every installed package for kinds of data frame.
LinearRegression().fit([[0.0], [1.0]], [0.0, 1.0])
# Otherwise a child's first collection touches, and so copies, every page that it shares with this process.
gc.freeze()
