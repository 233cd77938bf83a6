"""Folders of blobs that are to go. They are on record, so that neither a crash nor an outage saves one."""

from collections.abc import Collection
from contextlib import suppress

import sqlalchemy as sa

from ..errors import Unavailable
from .database import OUTAGES
from .layout import discards
from .store import Store


def note(connection: sa.Connection, folders: Collection[str]) -> None:
    """Call this in the transaction that deletes their owners, and `remove_now` after it."""
    connection.execute(discards.insert(), [{"folder": folder, "due_at": 0} for folder in folders])


def remove(store: Store, folder: str) -> None:
    store.blobs.remove(folder)
    with store.writing() as connection:
        connection.execute(discards.delete().where(discards.c.folder == folder))


def remove_now(store: Store, folders: Collection[str]) -> None:
    """The deletion stands even if this fails: a worker then finishes it."""
    with suppress(Unavailable, *OUTAGES):
        for folder in folders:
            remove(store, folder)
