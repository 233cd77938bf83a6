"""Workers' heartbeats."""

from datetime import timedelta

import sqlalchemy as sa

from .layout import now, workers
from .store import Store

EXPIRY = timedelta(seconds=6)


def beat(store: Store, worker_id: str, *, leaving: bool = False) -> None:
    """Record that the worker lives; or that it is `leaving`, so that nobody waits to take its work over."""
    seen_at = now() - EXPIRY if leaving else now()
    with store.writing() as connection:
        connection.execute(workers.delete().where(workers.c.id == worker_id))
        connection.execute(workers.insert().values(id=worker_id, seen_at=seen_at))


def expired(store: Store) -> list[str]:
    with store.reading() as connection:
        return list(connection.scalars(sa.select(workers.c.id).where(workers.c.seen_at < now() - EXPIRY)))


def count_alive(store: Store) -> int:
    with store.reading() as connection:
        return connection.execute(
            sa.select(sa.func.count()).where(workers.c.seen_at >= now() - EXPIRY)
        ).scalar_one()


def forget(store: Store, worker_ids: list[str]) -> None:
    with store.writing() as connection:
        connection.execute(workers.delete().where(workers.c.id.in_(worker_ids)))
