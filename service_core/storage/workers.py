"""Workers' heartbeats, by the database's clock."""

import sqlalchemy as sa

from .database import clock
from .layout import workers
from .store import Store

EXPIRY_SECONDS = 6.0


def beat(store: Store, worker_id: str) -> None:
    with store.writing() as connection:
        now = clock(connection)
        if not connection.execute(
            workers.update().where(workers.c.id == worker_id).values(seen_at=now)
        ).rowcount:
            connection.execute(workers.insert().values(id=worker_id, seen_at=now))


def leave(store: Store, worker_id: str) -> None:
    """So that nobody waits to take its work over. Those that expired go too."""
    with store.writing() as connection:
        gone = (workers.c.id == worker_id) | (workers.c.seen_at < clock(connection) - EXPIRY_SECONDS)
        connection.execute(workers.delete().where(gone))


def alive(store: Store) -> set[str]:
    with store.reading() as connection:
        fresh = workers.c.seen_at >= clock(connection) - EXPIRY_SECONDS
        return set(connection.scalars(sa.select(workers.c.id).where(fresh)))
