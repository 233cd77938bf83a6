"""Removing what nothing will read again, while other machines write."""

import os
import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

import sqlalchemy as sa

from . import discards, layout
from .blobs import SCRATCH, folder_of, remove_tree
from .database import clock, lock
from .jobs import UNFINISHED, work_folder
from .store import Store

# A blob is written before its record. No writer takes this long between the two.
GRACE_SECONDS = 6 * 3600.0
# Whoever was given a cached file's path has opened it by then.
_IN_USE_SECONDS = 30.0
_AT_ONCE = 500


def note_strays(store: Store, grace: float = GRACE_SECONDS) -> None:
    """Give each folder that has no owner `grace` seconds to get one, by the database's clock."""
    strays = set(filter(layout.OWNER.fullmatch, store.blobs.folders())) - _owned(store)
    with store.writing() as connection:
        lock(connection, "strays")
        if new := strays - set(connection.scalars(sa.select(layout.discards.c.folder))):
            due_at = clock(connection) + grace
            connection.execute(layout.discards.insert(), [{"folder": each, "due_at": due_at} for each in new])


def remove_due(store: Store) -> None:
    table = layout.discards
    with store.reading() as connection:
        is_due = table.c.due_at <= clock(connection)
        due = set(connection.scalars(sa.select(table.c.folder).where(is_due).limit(_AT_ONCE)))
    if not due:
        return
    if spared := due & _owned(store):
        with store.writing() as connection:
            # Not a deletion that has been noted since.
            connection.execute(table.delete().where(table.c.folder.in_(spared), table.c.due_at > 0))
    for folder in due - spared:
        discards.remove(store, folder)


def forget_jobs(store: Store, days: float) -> None:
    """What they published stays."""
    jobs = layout.jobs
    old = sa.select(jobs.c.id).where(jobs.c.ended_at < layout.now() - timedelta(days)).limit(_AT_ONCE)
    while True:
        with store.writing() as connection:
            lock(connection, "old jobs")
            if not connection.execute(jobs.delete().where(jobs.c.id.in_(old))).rowcount:
                return


def clear_scratch(store: Store, grace: float = GRACE_SECONDS) -> None:
    """Remove what killed processes left half written."""
    for folder in {store.scratch, store.blobs.root / SCRATCH}:
        with suppress(FileNotFoundError):
            # A shared folder's times come from its server's clock.
            os.utime(folder)
            now = folder.stat().st_mtime
            for entry in folder.iterdir():
                changes = [found.st_mtime for _, found in _stats([entry, *entry.rglob("*")])]
                if now - max(changes, default=now) >= grace:
                    remove_tree(entry)


def trim_cache(store: Store, max_bytes: int, in_use: float = _IN_USE_SECONDS) -> None:
    """Drop this machine's copies of deleted blobs, and then the least recently used."""
    copies = dict(_stats(list(store.cache.glob("*_*/*"))))
    if not copies:
        return
    owned = _owned(store, [f"{path.parent.name}/{path.name}" for path in copies])
    room = max_bytes
    for path, found in sorted(copies.items(), key=lambda copy: -copy[1].st_mtime):
        if path.parent.name in owned:
            room -= found.st_size
            if room >= 0 or time.time() - found.st_mtime < in_use:
                continue
        remove_tree(path.parent)


def _owned(store: Store, among: Collection[str] | None = None) -> set[str]:
    """The folders of unfinished jobs, and of the blobs on record; of those, only `among` these keys."""
    with store.reading() as connection:
        # Jobs first: one that ends meanwhile has then published its product.
        running = connection.scalars(sa.select(layout.jobs.c.id).where(UNFINISHED)).all()
        folders = {*running, *map(work_folder, running)}
        for table in (layout.datasets, layout.models, layout.versions):
            query = sa.select(table.c.blob)
            if among is not None and len(among) <= _AT_ONCE:
                query = query.where(table.c.blob.in_(among))
            folders.update(map(folder_of, connection.scalars(query)))
    return folders


def _stats(paths: list[Path]) -> Iterator[tuple[Path, os.stat_result]]:
    for path in paths:
        with suppress(FileNotFoundError):
            yield path, path.stat()
