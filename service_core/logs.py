"""Logs: one JSON object a line, on standard error, never with users' rows."""

import logging
import sys
import traceback
from collections.abc import Mapping
from datetime import UTC, datetime

import msgspec
import structlog


def configure_logs(level: str = "info") -> None:
    structlog.configure(
        processors=[_as_line],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.BytesLoggerFactory(sys.stderr.buffer),
        cache_logger_on_first_use=True,
    )
    logging.basicConfig(handlers=[_LibraryLogs()], level=logging.WARNING, force=True)
    # DBOS adds a handler of its own to a logger that has none.
    logging.getLogger("dbos").handlers = [logging.NullHandler()]
    logging.captureWarnings(True)


def _as_line(_: object, level: str, event: Mapping[str, object]) -> bytes:
    return msgspec.json.encode({**event, "level": level, "time": datetime.now(UTC)})


def log_crash(error: BaseException, **context: object) -> None:
    """Log where `error` came from. Its message is left out, since it may quote a row."""
    stack = "".join(traceback.format_tb(error.__traceback__))
    structlog.get_logger().error("unexpected error", error=type(error).__name__, stack=stack, **context)


class _LibraryLogs(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if record.exc_info and record.exc_info[1]:
            log_crash(record.exc_info[1], library=record.name)
        elif record.levelno >= logging.WARNING:
            structlog.get_logger().warning(record.getMessage(), library=record.name)
