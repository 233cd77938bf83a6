"""The database and the blobs of one installation."""

import sqlite3
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from .blobs import Blobs

_BUSY_SECONDS = 30


class Store:
    def __init__(self, data_dir: Path) -> None:
        data_dir = data_dir.resolve()
        data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.blobs = Blobs(data_dir / "blobs")
        self.url = sa.URL.create("sqlite", database=str(data_dir / "giveortake.sqlite")).render_as_string()
        self._engine = sa.create_engine(
            self.url, connect_args={"timeout": _BUSY_SECONDS}, max_overflow=-1, hide_parameters=True
        )
        sa.event.listen(self._engine, "connect", _configure_sqlite)
        self._writer = self._engine.execution_options()
        # A transaction that reads and then writes fails at once on a busy database, unless it locks first.
        sa.event.listen(self._writer, "begin", lambda begun: begun.exec_driver_sql("BEGIN IMMEDIATE"))

    def reading(self) -> sa.Connection:
        return self._engine.connect()

    def writing(self) -> AbstractContextManager[sa.Connection]:
        """A transaction that commits when the block ends without an error."""
        return self._writer.begin()

    def migrate(self) -> None:
        from alembic import command
        from alembic.config import Config

        with self.writing() as connection:
            config = Config(attributes={"connection": connection})
            config.set_main_option("script_location", f"{__package__}:migrations")
            command.upgrade(config, "head")

    def close(self) -> None:
        self._engine.dispose()


def _configure_sqlite(connection: sqlite3.Connection, _: Any) -> None:
    connection.isolation_level = None
    for pragma in ("journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON"):
        connection.execute(f"PRAGMA {pragma}")
