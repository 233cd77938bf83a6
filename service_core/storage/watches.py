"""Each version's running state, which its feedback advances."""

from collections.abc import Iterator, Mapping
from typing import Any

import sqlalchemy as sa

from ..errors import NotFound, quoted
from ..parts import unpack
from ..predictors.served import Served, Standing
from ..predictors.watch import Watch
from .layout import predictors, watches
from .store import Store


def find(connection: sa.Connection, served: Served) -> tuple[Standing, Watch]:
    # By the bundle, because the name and number may by now be another predictor's.
    query = watches.select().where(watches.c.bundle == (served.standing and served.standing.bundle))
    if (record := connection.execute(query).first()) is None:
        raise NotFound(
            "unknown_version", f"version {served.version} of {quoted(served.name)} has just been deleted"
        )
    watch = unpack(Watch, record.state) if record.state else Watch.start(served.predictor)
    return watch.standing(record.bundle, record.revision), watch


def get(store: Store, served: Served) -> tuple[Standing, Watch]:
    with store.reading() as connection:
        return find(connection, served)


def newer(store: Store, revisions: Mapping[str, int]) -> list[Standing]:
    """The standing of each of these bundles that is past its revision."""
    with store.reading() as connection:
        known = sa.select(watches.c.bundle, watches.c.revision).where(watches.c.bundle.in_(revisions))
        moved = [bundle for bundle, revision in connection.execute(known) if revision > revisions[bundle]]
        records = connection.execute(watches.select().where(watches.c.bundle.in_(moved))) if moved else ()
        return [unpack(Watch, each.state).standing(each.bundle, each.revision) for each in records]


def every(store: Store) -> Iterator[tuple[sa.Row[Any], Watch]]:
    """Those that have had feedback, each after its `name`, its `version` and the name's `current` one."""
    query = sa.select(watches, predictors.c.current).join(predictors, predictors.c.name == watches.c.name)
    with store.reading() as connection:
        for record in connection.execute(query.where(watches.c.revision > 0)):
            yield record, unpack(Watch, record.state)
