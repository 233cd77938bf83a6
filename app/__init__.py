"""Honest error bars on any model."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .client import Client, JobFailed, ServiceError, ServiceWarning, Unreachable

__all__ = ["Client", "JobFailed", "ServiceError", "ServiceWarning", "Unreachable"]


def __getattr__(name: str) -> Any:
    # The server and `--help` pass through this file too, and have no use for the client.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from . import client

    return getattr(client, name)
