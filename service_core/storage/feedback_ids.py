"""The ids that a predictor's feedback has had.

Random ids put straight into a large index would each rewrite a page of it. So they gather in a small table,
and move over together. Callers hold the name's lock.
"""

from collections.abc import Iterable, Sequence

import numpy as np
import sqlalchemy as sa

from ..arrays import Integers
from .database import insert_plainly
from .layout import feedback_ids, recent_ids

SETTLE_ROWS = 100_000
_AT_ONCE = 5000


def fresh(connection: sa.Connection, name: str, version: int | None, ids: Sequence[bytes]) -> Integers:
    """The first row of each id that is new to this version; or with none, to every version."""
    firsts: dict[bytes, int] = {}
    for row, each in enumerate(ids):
        firsts.setdefault(each, row)
    # In order, here and when they are added, random ids visit each page of an index once.
    distinct = sorted(firsts)
    for table in (recent_ids, feedback_ids):
        # Naming no type spares each id a conversion.
        among = sa.column("id").in_(sa.bindparam("some", expanding=True))
        query = sa.select(table.c.id, table.c.version).where(table.c.name == name, among)
        for start in range(0, len(distinct), _AT_ONCE):
            for each, had_by in connection.execute(query, {"some": distinct[start : start + _AT_ONCE]}):
                if version in (None, had_by):
                    firsts.pop(each, None)
    return np.fromiter(firsts.values(), np.int64)


def add(connection: sa.Connection, name: str, version: int, revision: int, ids: Iterable[bytes]) -> None:
    insert_plainly(connection, recent_ids, [(name, each, version, revision) for each in sorted(ids)])


def settle(connection: sa.Connection, name: str) -> None:
    """Move the recent ids to where deleting a batch deletes its own."""
    own = recent_ids.c.name == name
    recent = recent_ids.select().where(own).order_by(recent_ids.c.id)
    connection.execute(feedback_ids.insert().from_select(recent_ids.c.keys(), recent))
    connection.execute(recent_ids.delete().where(own))
