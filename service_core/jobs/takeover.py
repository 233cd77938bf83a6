"""Finding the workflows that nobody runs, and handing them to a worker that lives."""

import time
from dataclasses import dataclass, field

import structlog
from dbos import DBOS

from ..storage import workers
from ..storage.store import Store

BEAT_SECONDS = 1.0
_LOST_SECONDS = 20

log = structlog.get_logger()


@dataclass
class Lookout:
    store: Store
    worker_id: str
    active: set[str]
    """The workflows that run in this process."""
    _trusted_from: float = 0.0
    _unseen_since: dict[str, float] = field(default_factory=dict)

    def beat(self) -> None:
        try:
            workers.beat(self.store, self.worker_id)
        except Exception:
            # If the database was down, nobody could beat: give the others time before calling them dead.
            self._trusted_from = time.monotonic() + workers.EXPIRY_SECONDS + 2 * BEAT_SECONDS
            raise

    def take_over(self) -> None:
        # In this order, since a worker beats before it takes anything.
        pending = DBOS.list_workflows(status="PENDING", load_input=False, load_output=False)
        alive = workers.alive(self.store)
        now = time.monotonic()
        if self.worker_id not in alive or now < self._trusted_from:
            return
        if dead := sorted({str(each.executor_id) for each in pending} - alive):
            log.info("took over", workers=dead, workflows=len(DBOS.recover_workflows(dead)))
        # A connection that breaks as a workflow is claimed leaves it ours, and not started.
        own = [each for each in pending if each.executor_id == self.worker_id]
        unseen = {each.workflow_id: each.queue_name for each in own if each.workflow_id not in self.active}
        self._unseen_since = {each: self._unseen_since.get(each, now) for each in unseen}
        for workflow, queue in unseen.items():
            if now - self._unseen_since[workflow] > _LOST_SECONDS:
                DBOS.resume_workflow(workflow, queue_name=queue)
                log.warning("resumed a lost workflow", workflow=workflow)
