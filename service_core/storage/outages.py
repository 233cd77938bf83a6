"""Telling a full disk and a store that is down from our own faults."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager

import structlog

from ..errors import Problem, Unavailable

DOWN = "storage_unavailable"
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def is_disk_full(error: BaseException) -> bool:
    # Libraries written in Rust keep only the text of the system's error.
    return any(os.strerror(code) in str(error) for code in _NO_ROOM)


@contextmanager
def as_outage(*kinds: type[Exception]) -> Iterator[None]:
    """Raise `Unavailable` for a full disk, and for these `kinds` of error."""
    try:
        yield
    except Problem:
        raise
    except Exception as error:
        if is_disk_full(error):
            raise Unavailable(
                "storage_full", "the service's disk is full; try again once it has room"
            ) from error
        if not isinstance(error, kinds):
            raise
        # The message may quote an address with its signature, so only the kind is told.
        cause = type(error).__name__
        structlog.get_logger().warning("storage failed", error=cause)
        raise Unavailable(DOWN, f"the storage is down or refuses us ({cause}); try again shortly") from error
