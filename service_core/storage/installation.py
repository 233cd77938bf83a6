"""What is checked before a process uses a database and a storage: their release, and that they are a pair."""

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from ..errors import Conflict, Unavailable, quoted
from .blobs import Blobs
from .layout import OWNER, installation, new_id
from .outages import DOWN

_MARK = "installation"


def upgrade(connection: sa.Connection) -> None:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", f"{__package__}:migrations")
    known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
    if (found := MigrationContext.configure(connection).get_current_revision()) and found not in known:
        raise Conflict(
            "newer_data",
            f"the database has layout {quoted(found)}, from a newer release, and was left as it is; "
            "upgrade giveortake",
        )
    command.upgrade(config, "head")


def pair(connection: sa.Connection, blobs: Blobs) -> None:
    """Mark a new storage as this database's, and refuse any other.

    With the wrong database, every blob would look unreferenced, and be collected.
    """
    if mark := connection.scalar(sa.select(installation.c.mark)):
        try:
            blobs.get(mark)
        except Unavailable as problem:
            raise (
                problem if problem.code == DOWN else _mismatch("is not the one this database was used with")
            ) from None
        return
    blobs.create()
    if any(map(OWNER.fullmatch, blobs.folders())):
        raise _mismatch("holds the files of another database")
    blobs.remove(_MARK)
    connection.execute(installation.insert().values(mark=blobs.put(_MARK, new_id(_MARK).encode())))


def _mismatch(fact: str) -> Conflict:
    return Conflict(
        "wrong_storage",
        f"the storage {fact}; give every process the same --database-url and --storage-url, or restore both "
        "from one backup",
    )
