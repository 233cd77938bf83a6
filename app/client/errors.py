"""What the client raises, and how it passes on the service's warnings."""

import inspect
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from service_core.errors import Problem
from service_core.shapes import Notice


class ServiceError(Problem):
    """A refusal, with the service's `code` and `detail`. `status` is None if no HTTP answer carried it."""

    def __init__(self, code: str, detail: str, status: int | None = None) -> None:
        super().__init__(code, detail)
        self.status = status

    def __str__(self) -> str:
        return f"{self.detail} [{self.code}]"


class JobFailed(ServiceError):
    """A job failed, or someone else cancelled it."""


class Unreachable(ServiceError):
    """No answer came."""


class ServiceWarning(UserWarning):
    """The answer stands, and the caller should know this about it."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return f"{self.message} [{self.code}]"


def warn(notice: Notice) -> None:
    """As a Python warning, from the line that called the client."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    warnings.warn(ServiceWarning(notice.code, notice.message), stacklevel=level)


@contextmanager
def as_the_service_would() -> Iterator[None]:
    """Where the service's own code runs here, its refusals are caught like any other."""
    try:
        yield
    except Problem as problem:
        raise ServiceError(problem.code, problem.detail) from None
