"""The decorator that compiles a loop over arrays to machine code."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, cast

import numba
from numba.core import caching
from numba.core.runtime.nrt import rtsys


# Numba's `cache=True` passes over a folder that it can only read, and raises when none can be written.
class _BesideTheSource(caching.InTreeCacheLocator):
    def ensure_cache_path(self) -> None:
        with suppress(OSError):
            super().ensure_cache_path()  # type: ignore[no-untyped-call]


class _Places(caching.CompileResultCacheImpl):
    _locator_classes = [caching.UserProvidedCacheLocator, _BesideTheSource]  # noqa: RUF012


class _Cache(caching.FunctionCache):
    _impl_class = _Places

    def _guard_against_spurious_io_errors(self) -> Any:
        return suppress(OSError)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # Numba's own first imports its whole compiler and SciPy's BLAS. Cached code needs only the runtime.
        rtsys.initialize(target_context)
        with suppress(OSError):
            return self._load_overload(sig, target_context)  # type: ignore[no-untyped-call]


def kernel[Loop: Callable[..., Any]](loop: Loop) -> Loop:
    """Compile `loop` at its first call, or load it from the cache. It runs on one thread, without the GIL.

    Indices are not checked, and division by zero gives what NumPy gives. A kernel calls only kernels of
    its own file, because the cache does not notice a change to another. One that serves predictions calls
    none of NumPy's reductions or sorts, because loading those from the cache imports SciPy (40 MB).
    """
    compiled: Any = numba.njit(nogil=True, error_model="numpy")(loop)
    compiled._cache = _Cache(loop)  # type: ignore[no-untyped-call]
    return cast(Loop, compiled)
