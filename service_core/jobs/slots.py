"""How many shards a worker takes: its slots, and a spare one so that a small job waits for no long one."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from dbos._dbos import _get_dbos_instance

from .lanes import LONG, QUICK

# The shard queues' stored limit, which all workers share. `Slots` counts down from it.
CEILING = 4096
_LONG_SECONDS = 1.0
# A shard that was claimed and has not started by then was cancelled, or lost with a connection.
_CLAIM_SECONDS = 15.0


class Slots:
    def __init__(self, count: int) -> None:
        self.count = count
        self.closed = False
        """Once set, nothing new is taken, from any queue."""
        self._claimed: dict[str, float] = {}
        self._running: dict[str, float] = {}
        self._lock = threading.Lock()

    def free(self, queue: str) -> int:
        now = time.monotonic()
        for workflow, since in self._claimed.copy().items():
            if now - since > _CLAIM_SECONDS:
                self._claimed.pop(workflow, None)
        taken = self._claimed.copy() | self._running.copy()
        if queue == QUICK.shards and len(taken) == self.count:
            return int(now - max(taken.values()) > _LONG_SECONDS)
        return max(self.count - len(taken), 0)

    @property
    def busy(self) -> int:
        return len(self._running)

    @contextmanager
    def holding(self, workflow: str) -> Iterator[None]:
        self._running[workflow] = time.monotonic()
        try:
            yield
        finally:
            self._claimed.pop(workflow, None)
            self._running.pop(workflow, None)

    def ration(self) -> None:
        """Have the launched DBOS claim no more than is free.

        It has no public way: a queue's limit is stored once for all workers, whose sizes differ.
        """
        database: Any = _get_dbos_instance()._sys_db
        claim = database.start_queued_workflows

        def rationed(
            queue: Any, worker: str, version: str, partition: None, running: int, **rest: Any
        ) -> Any:
            if self.closed:
                return [], None
            if queue.name not in (QUICK.shards, LONG.shards):
                return claim(queue, worker, version, partition, running, **rest)
            with self._lock:
                claimed, why = claim(
                    queue, worker, version, partition, CEILING - self.free(queue.name), **rest
                )
                self._claimed.update(dict.fromkeys(claimed, time.monotonic()))
            return claimed, why

        database.start_queued_workflows = rationed
