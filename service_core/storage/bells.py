"""Telling other processes at once that there is work. A ring may be lost, so listeners also poll."""

import time
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import sqlalchemy as sa

from .database import OUTAGES

_GLANCE_SECONDS = 0.01
_LISTEN_SECONDS = 0.2
_CHANNEL = "giveortake"


class Bells(Protocol):
    def ring(self, name: str) -> None:
        """Never fails."""

    def rung(self, names: Collection[str], stopped: Callable[[], bool]) -> Iterator[str]:
        """Each of `names` as it rings, until `stopped`."""


@dataclass(frozen=True)
class FileBells:
    """For SQLite, whose processes share a folder: a ring changes a file's time."""

    folder: Path

    def ring(self, name: str) -> None:
        with suppress(OSError):
            self.folder.mkdir(exist_ok=True)
            (self.folder / name).touch()

    def rung(self, names: Collection[str], stopped: Callable[[], bool]) -> Iterator[str]:
        files = {name: self.folder / name for name in names}
        heard = dict.fromkeys(names, 0)
        while not stopped():
            for name, file in files.items():
                with suppress(FileNotFoundError):
                    if (moment := file.stat().st_mtime_ns) != heard[name]:
                        heard[name] = moment
                        yield name
            time.sleep(_GLANCE_SECONDS)


@dataclass(frozen=True)
class PostgresBells:
    engine: sa.Engine

    def ring(self, name: str) -> None:
        with suppress(*OUTAGES), self.engine.begin() as connection:
            connection.execute(sa.select(sa.func.pg_notify(_CHANNEL, name)))

    def rung(self, names: Collection[str], stopped: Callable[[], bool]) -> Iterator[str]:
        with self.engine.connect() as connection:
            driver: Any = connection.connection.driver_connection
            # Back in the pool, it would gather notices that nobody reads.
            connection.detach()
            connection.exec_driver_sql(f"LISTEN {_CHANNEL}")
            connection.commit()
            while not stopped():
                # Read to its end first: until then it holds the lock that closing the connection needs.
                notices = list(driver.notifies(timeout=_LISTEN_SECONDS, stop_after=1))
                yield from (notice.payload for notice in notices if notice.payload in names)
