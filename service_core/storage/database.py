"""All that differs between SQLite and PostgreSQL."""

import hashlib
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import batched
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from ..errors import Invalid, Unavailable
from .outages import DOWN

OUTAGES = (sa.exc.OperationalError, sa.exc.InterfaceError, sa.exc.InternalError, sa.exc.TimeoutError)
_BUSY_SECONDS = 30
_ROWS_IN_A_STATEMENT = 500
# Without these, a connection to a machine that has vanished hangs for many minutes.
_PATIENCE = {
    "connect_timeout": "3",
    "tcp_user_timeout": "10000",
    "keepalives_idle": "5",
    "keepalives_interval": "2",
    "client_encoding": "utf8",
}


def sqlite_engines(file: Path) -> tuple[sa.Engine, sa.Engine]:
    """One for reading and one for writing."""
    url = sa.URL.create("sqlite", database=str(file))
    reader = sa.create_engine(
        url, connect_args={"timeout": _BUSY_SECONDS}, max_overflow=-1, hide_parameters=True
    )
    sa.event.listen(reader, "connect", _configure_sqlite)
    writer = reader.execution_options()
    # A transaction that reads and then writes fails at once on a busy database, unless it locks first.
    sa.event.listen(writer, "begin", lambda begun: begun.exec_driver_sql("BEGIN IMMEDIATE"))
    return reader, writer


def postgres_engines(url: str) -> tuple[sa.Engine, sa.Engine]:
    engine = sa.create_engine(
        _postgres_url(url),
        # Whoever has waited for a lock must see what its last holder wrote.
        isolation_level="READ COMMITTED",
        pool_pre_ping=True,
        pool_size=5,
        max_overflow=10,
        pool_timeout=10,
        hide_parameters=True,
    )
    sa.event.listen(engine, "connect", _configure_postgres)
    return engine, engine


@contextmanager
def as_refusal() -> Iterator[None]:
    """At start, quote the driver, whose words then hold no user's data, and never a password."""
    try:
        yield
    except sa.exc.DBAPIError as error:
        cause = str(error.orig).partition("\n")[0]
        raise Unavailable(DOWN, f"the database cannot be used: {cause}") from None


def lock(connection: sa.Connection, *subject: str) -> None:
    """Be the only writer about `subject` until this transaction ends. On SQLite every writer is."""
    if connection.dialect.name == "postgresql":
        digest = hashlib.sha256(ascii(subject).encode()).digest()
        number = sa.literal(int.from_bytes(digest[:8], signed=True), sa.BigInteger)
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(number)))


def insert_alike(connection: sa.Connection, column: sa.Column[Any], cells: list[Any], **same: Any) -> None:
    """A row for each of `cells`, straight to the driver: the columns' types convert nothing."""
    mark = "%s" if connection.dialect.name == "postgresql" else "?"
    names, marks = ", ".join([*same, column.name]), f"{mark}, " * len(same)
    insert = f"INSERT INTO {column.table.name} ({names}) SELECT {marks}column1"
    for some in batched(cells, _ROWS_IN_A_STATEMENT, strict=False):
        rows = ",".join([f"({mark})"] * len(some))
        connection.exec_driver_sql(f"{insert} FROM (VALUES {rows}) AS given", (*same.values(), *some))


def clock(connection: sa.Connection) -> float:
    """Seconds since 1970 by the database's clock, the only one that all machines share."""
    if connection.dialect.name == "postgresql":
        return float(connection.exec_driver_sql("SELECT extract(epoch FROM clock_timestamp())").scalar_one())
    return time.time()


def _postgres_url(text: str) -> sa.URL:
    with suppress(sa.exc.ArgumentError, ValueError):
        url = sa.make_url(text)
        # After a second "@", the rest of a password would be taken for the host, which errors do quote.
        if url.get_backend_name() in ("postgres", "postgresql") and url.database and text.count("@") <= 1:
            return url.set(drivername="postgresql+psycopg", query=_PATIENCE | dict(url.query))
    raise Invalid(
        "invalid_database_url",
        "--database-url: write postgresql://USER:PASSWORD@HOST:PORT/DATABASE, with the password's "
        "punctuation percent-encoded",
    )


def _configure_postgres(connection: Any, _: Any) -> None:
    # A frozen machine must not keep its locks.
    connection.execute("SET idle_in_transaction_session_timeout = '2min'")
    connection.commit()


def _configure_sqlite(connection: sqlite3.Connection, _: Any) -> None:
    connection.isolation_level = None
    deadline = time.monotonic() + _BUSY_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            break
        except sqlite3.OperationalError as error:
            # When two processes switch a new file at once, SQLite fails one without waiting.
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.05)
    for pragma in ("synchronous = FULL", "foreign_keys = ON"):
        connection.execute(f"PRAGMA {pragma}")
