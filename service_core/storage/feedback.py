"""Batches of feedback: taking one whole or not at all, reading the latest back, and forgetting old ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

import numpy as np
import sqlalchemy as sa

from ..errors import Invalid, quoted
from ..parts import pack, unpack
from ..predictors.evidence import Evidence
from ..predictors.recalibrating import Scored
from ..predictors.served import Served, Standing
from ..stats.drift.tracking import Position
from . import feedback_ids, layout, watches
from .layout import feedback, now
from .store import Store
from .versions import lock_name

_BATCHES_AT_ONCE = 20


@dataclass(frozen=True)
class Taken:
    accepted: int
    rows: int
    """All that the version has had."""
    standing: Standing


def take(store: Store, served: Served, evidence: Evidence, ids: Sequence[bytes], *, pinned: bool) -> Taken:
    """Advance the version by the rows whose ids are new; with no `ids`, by all.

    An id is new to a `pinned` version even if another has had it. Otherwise a retry that crosses a change of
    the current version would count twice.
    """
    with store.writing() as connection:
        # The name and not the version, since an id may be on its way to two versions at once.
        lock_name(connection, served.name)
        before, watch = watches.find(connection, served)
        within = served.version if pinned else None
        fresh = feedback_ids.fresh(connection, served.name, within, ids) if ids else np.arange(len(evidence))
        if not len(fresh):
            return Taken(0, watch.ledger.rows, before)
        evidence, moment, revision = evidence.take(fresh), now(), before.revision + 1
        watch = watch.after(served.predictor, evidence, moment.timestamp())
        key = {"name": served.name, "version": served.version, "revision": revision}
        batch = {
            "received_at": moment,
            "scored": pack(Scored(scores=evidence.scores, strata=evidence.strata)),
            "replaced": before.position and pack(before.position),
        }
        connection.execute(feedback.insert(), key | batch)
        if ids:
            new = [ids[row] for row in fresh.tolist()]
            feedback_ids.add(connection, served.name, served.version, revision, new)
        if watch.ledger.rows % feedback_ids.SETTLE_ROWS < len(fresh):
            feedback_ids.settle(connection, served.name)
        own = layout.watches.update().where(layout.watches.c.bundle == before.bundle)
        connection.execute(own, {"revision": revision, "state": pack(watch)})
    return Taken(len(fresh), watch.ledger.rows, watch.standing(before.bundle, revision))


def position(store: Store, served: Served, revision: int) -> Position:
    """The thresholds that an adaptive version served at a revision."""
    if served.standing and served.standing.revision == revision:
        return served.standing.position or served.predictor.adapting.start.position
    with store.reading() as connection:
        standing, _ = watches.find(connection, served)
        if standing.position and standing.revision == revision:
            return standing.position
        query = sa.select(feedback.c.replaced).where(_of(served), feedback.c.revision == revision + 1)
        if packed := connection.scalar(query):
            return unpack(Position, packed)
    raise Invalid(
        "expired_state",
        f"state: {quoted(served.state(revision))} is older than the feedback that is kept; leave it out to "
        "have the rows judged by the present thresholds",
    )


def latest(store: Store, served: Served, rows: int, revision: int) -> list[Scored]:
    """Enough batches to hold the last `rows` rows as of a revision, or all that are kept; oldest first."""
    query = sa.select(feedback.c.scored).where(_of(served), feedback.c.revision <= revision)
    batches: list[Scored] = []
    ordered = query.order_by(feedback.c.revision.desc()).execution_options(yield_per=_BATCHES_AT_ONCE)
    with store.reading() as connection, connection.scalars(ordered) as found:
        while rows > 0 and (packed := next(found, None)):
            batches.append(unpack(Scored, packed))
            rows -= len(batches[-1].strata)
    return batches[::-1]


def forget(store: Store, days: float) -> None:
    """Delete the batches that are older, with their ids; a few at a time, so that others get to write."""
    key = feedback.primary_key.columns
    old = sa.select(*key).where(feedback.c.received_at < now() - timedelta(days)).limit(_BATCHES_AT_ONCE)
    while True:
        with store.reading() as connection:
            doomed = [tuple(each) for each in connection.execute(old)]
        if not doomed:
            return
        with store.writing() as connection:
            for values in sorted(doomed):
                lock_name(connection, values[0])
                feedback_ids.settle(connection, values[0])
                matches = (column == value for column, value in zip(key, values, strict=True))
                connection.execute(feedback.delete().where(*matches))


def _of(served: Served) -> sa.ColumnElement[bool]:
    return (feedback.c.name == served.name) & (feedback.c.version == served.version)
