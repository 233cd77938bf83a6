"""The names of the scores, apart from their kernels, so that a request loads no Numba."""

from typing import Literal

IntervalScoreName = Literal["absolute", "signed", "normalized", "quantile", "auto"]


SetScoreName = Literal["lac", "aps", "raps", "top_k", "auto"]
