"""Reading, listing and deleting the records that have an id."""

from typing import Any

import sqlalchemy as sa

from ..errors import Conflict, NotFound, listed, quoted
from . import discards, layout
from .blobs import folder_of
from .store import Store


def find(connection: sa.Connection, table: sa.Table, record_id: str, *, lock: bool = False) -> sa.RowMapping:
    """With `lock`, no other transaction can hold or delete it until this one ends."""
    query = table.select().where(table.c.id == record_id)
    record = connection.execute(query.with_for_update() if lock else query).mappings().first()
    if record is None:
        raise NotFound(f"unknown_{noun(table)}", f"there is no {noun(table)} with the id {quoted(record_id)}")
    return record


def newest(connection: sa.Connection, table: sa.Table, limit: int, after: str | None) -> list[Any]:
    """Up to `limit` records, newest first, from the one that follows the id `after`."""
    query = table.select().order_by(table.c.id.desc()).limit(limit)
    return list(connection.execute(query.where(table.c.id < after) if after else query).mappings())


def delete(store: Store, table: sa.Table, record_id: str) -> None:
    """Delete a record and its blob, unless a job still reads them."""
    with store.writing() as connection:
        folders = [folder_of(find(connection, table, record_id, lock=True).blob)]
        _refuse_if_held(connection, noun(table), record_id)
        connection.execute(table.delete().where(table.c.id == record_id))
        discards.note(connection, folders)
    discards.remove_now(store, folders)


def noun(table: sa.Table) -> str:
    return table.name.removesuffix("s")


def _refuse_if_held(connection: sa.Connection, kind: str, record_id: str) -> None:
    holders = connection.scalars(sa.select(layout.holds.c.job).where(layout.holds.c[kind] == record_id)).all()
    if holders:
        raise Conflict(
            f"{kind}_in_use", f"this {kind} is in use by the job {listed(holders)}; wait for it, or cancel it"
        )
