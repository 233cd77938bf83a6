"""The ids that a predictor's feedback has had.

Ids scattered straight into a large index would each rewrite a page of it. So they gather in a small table,
and move over together. Callers hold the name's lock.
"""

from collections.abc import Iterable, Sequence
from itertools import batched

import numpy as np
import sqlalchemy as sa

from ..arrays import Integers
from .database import insert_alike
from .layout import feedback_ids, recent_ids

SETTLE_ROWS = 100_000
_AT_ONCE = 5000
# So few are found as soon as their range is.
_FEW = 50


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
        for some in batched(distinct, _AT_ONCE, strict=False):
            if len(some) < _FEW or _any_between(connection, table, name, some):
                for each, had_by in connection.execute(query, {"some": some}):
                    if version in (None, had_by):
                        firsts.pop(each, None)
    return np.fromiter(firsts.values(), np.int64)


def add(connection: sa.Connection, name: str, version: int, revision: int, ids: Iterable[bytes]) -> None:
    ordered = sorted(ids)
    together = len(ordered) >= _AT_ONCE and not _any_between(connection, feedback_ids, name, ordered)
    table = feedback_ids if together or len(ordered) >= SETTLE_ROWS else recent_ids
    insert_alike(connection, table.c.id, ordered, name=name, version=version, revision=revision)


def settle(connection: sa.Connection, name: str) -> None:
    """Move the recent ids to where deleting a batch deletes its own."""
    own = recent_ids.c.name == name
    recent = recent_ids.select().where(own).order_by(recent_ids.c.id)
    connection.execute(feedback_ids.insert().from_select(recent_ids.c.keys(), recent))
    connection.execute(recent_ids.delete().where(own))


def _any_between(connection: sa.Connection, table: sa.Table, name: str, ordered: Sequence[bytes]) -> bool:
    """No stored id lies among new ones that rise, or that share a new prefix."""
    within = sa.exists().where(table.c.name == name, table.c.id.between(ordered[0], ordered[-1]))
    return bool(connection.scalar(sa.select(within)))
