"""Calls Polars in a process that may die. It believes a file's lengths, and aborts if it cannot allocate one.

A process keeps nothing between calls, so any that is idle takes the next, and a death spoils only one.
"""

import os
import pickle
import resource
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from subprocess import DEVNULL, PIPE, Popen
from typing import IO, Any, cast

import polars as pl

from ...errors import Unavailable

_IDLE_SECONDS = 60.0
_PART_BYTES = 2**23
_CRASHES = (signal.SIGABRT, signal.SIGBUS, signal.SIGFPE, signal.SIGILL, signal.SIGSEGV, signal.SIGTRAP)
_turns = threading.BoundedSemaphore(4)
_idle: dict[Popen[bytes], threading.Timer] = {}


def isolated[**Arguments, Result](
    function: Callable[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs
) -> Result:
    """What the call returns or raises, which must pickle, as must the call. A crash is a `ComputeError`."""
    with _turns:
        child = _take()
        try:
            _send(partial(function, *args, **kwargs), cast(IO[bytes], child.stdin))
            outcome: Result | Exception = _receive(cast(IO[bytes], child.stdout))
        except BrokenPipeError, EOFError, pickle.UnpicklingError:
            if -(code := _end(child)) in _CRASHES:
                raise pl.exceptions.ComputeError("it states a size or a place that cannot be right") from None
            raise Unavailable(
                "reader_stopped",
                f"the process that read the file ended with code {code}, which mostly means that the "
                "machine ran out of memory; try again, or send a smaller file",
            ) from None
        except BaseException:
            _end(child)
            raise
        _idle[child] = timer = threading.Timer(_IDLE_SECONDS, _retire, [child])
        timer.daemon = True
        timer.start()
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


def _take() -> Popen[bytes]:
    """The process that was used last, so that spare ones retire. Whoever pops one from `_idle` owns it."""
    with suppress(KeyError):
        while True:
            child, timer = _idle.popitem()
            timer.cancel()
            if child.poll() is None:
                return child
            _end(child)
    # Its own group spares it a Ctrl-C while requests drain. Rust's last words would break the JSON log.
    command = [sys.executable, "-P", "-m", __name__]
    return Popen(command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, process_group=0)


def _retire(child: Popen[bytes]) -> None:
    if _idle.pop(child, None):
        _end(child)


def _end(child: Popen[bytes]) -> int:
    child.communicate()
    return child.returncode


def _send(value: object, pipe: IO[bytes]) -> None:
    """A large frame goes in parts, since pickling makes copies of what it is given at both ends."""
    parts = [value]
    if isinstance(value, pl.DataFrame) and (size := int(value.estimated_size())) > _PART_BYTES:
        parts = list(value.iter_slices(value.height * _PART_BYTES // size + 1))
    for part in (len(parts), *parts):
        pickle.dump(part, pipe, pickle.HIGHEST_PROTOCOL)
    pipe.flush()


def _receive(pipe: IO[bytes]) -> Any:
    parts = [pickle.load(pipe) for _ in range(pickle.load(pipe))]
    return pl.concat(parts) if len(parts) > 1 else parts[0]


def _answer(call: Callable[[], Any]) -> None:
    try:
        _send(call(), sys.stdout.buffer)
    except pl.exceptions.PanicException as panic:  # Which does not pickle.
        _send(pl.exceptions.ComputeError(str(panic)), sys.stdout.buffer)
    except Exception as error:
        _send(error, sys.stdout.buffer)


def _serve() -> None:
    """Calls run in a thread, so that this one sees the pipe close however and whenever the parent ends."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    threading.excepthook = lambda _: os._exit(1)
    try:
        while True:
            threading.Thread(target=_answer, args=[_receive(sys.stdin.buffer)]).start()
    finally:
        os._exit(1)


if __name__ == "__main__":
    _serve()
