"""The time and memory of a call, whichever of this process's descendants do its work. Linux only."""

import re
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

_MOST_RUNS = 7
_ENOUGH_SECONDS = 1


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float


def family():
    return [own := psutil.Process(), *own.children(recursive=True)]


def processor_time():
    """Of this process and its descendants, those that have ended too."""
    seconds = time.process_time() + sum(psutil.Process().cpu_times()[2:4])
    for process in family()[1:]:
        with suppress(psutil.Error):
            seconds += sum(process.cpu_times()[:4])
    return seconds


class Growth:
    """The most by which any one process grows within the block. A fork starts at its parent's size."""

    def __enter__(self):
        self.megabytes, self._sizes, self._done = 0, {}, threading.Event()
        for process in family():
            with suppress(OSError, psutil.Error):
                # This sets the process's peak back to its present size.
                Path(f"/proc/{process.pid}/clear_refs").write_text("5")
                self._sizes[process.pid] = process.memory_info().rss
        self._watcher = threading.Thread(target=self._watch)
        self._watcher.start()
        return self

    def __exit__(self, *_):
        self._done.set()
        self._watcher.join()
        self._look()

    def _watch(self):
        while not self._done.wait(0.1):
            self._look()

    def _look(self):
        for process in family():
            with suppress(OSError, psutil.Error):
                status = Path(f"/proc/{process.pid}/status").read_text()
                if process.pid not in self._sizes:
                    forked = process.cmdline() == (parent := process.parent()).cmdline()
                    self._sizes[process.pid] = self._sizes.get(parent.pid, 0) * forked
                if peak := re.search(r"VmHWM:\s+(\d+)", status):
                    grown = int(peak[1]) * 1024 - self._sizes[process.pid]
                    self.megabytes = max(self.megabytes, grown / 1e6)


def measure(work, clock, *, cold):
    """What `work` gives, and its cost in the quickest of a few runs. A `cold` one gets at least two."""
    seconds, megabytes = [], 0
    while len(seconds) <= cold or (len(seconds) < _MOST_RUNS and sum(seconds) < _ENOUGH_SECONDS):
        with Growth() as growth:
            began = clock()
            result = work()
            seconds.append(clock() - began)
        megabytes = max(megabytes, growth.megabytes) if len(seconds) > cold else 0
    return result, Cost(min(seconds), megabytes)
