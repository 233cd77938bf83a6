"""An addition that kernels may reorder, which lets their sums vectorise."""

import numba


# All other arithmetic keeps its order. This is cached with its callers, who do not notice a change to it.
@numba.njit(fastmath={"reassoc"})
def plus(total: float, term: float) -> float:
    return total + term
