"""Work that a process repeats in the background, through any failure."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ..logs import log_crash

_PARTING_SECONDS = 2


@contextmanager
def repeating(*chores: tuple[float, Callable[[], object]]) -> Iterator[None]:
    """Do each chore at once and then every so many seconds, in a thread of its own."""
    stop = threading.Event()
    threads = [threading.Thread(target=_repeat, args=(*chore, stop), daemon=True) for chore in chores]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stop.set()
        for thread in threads:
            thread.join(_PARTING_SECONDS / len(threads))


def _repeat(seconds: float, chore: Callable[[], object], stop: threading.Event) -> None:
    failing = False
    while not stop.is_set():
        try:
            chore()
            failing = False
        except Exception as error:
            # Once for each outage.
            if not failing:
                log_crash(error)
            failing = True
        stop.wait(seconds)
