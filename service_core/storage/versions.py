"""Predictors' names, their numbered versions, and which one is current."""

from collections.abc import Collection
from typing import Any

import sqlalchemy as sa
from pydantic import BaseModel, JsonValue

from ..errors import Conflict, NotFound, listed, quoted, suggestion
from ..predictors.predictor import Predictor
from . import discards
from .blobs import folder_of
from .database import lock
from .layout import new_id, now, predictors, versions, watches
from .resources import Version
from .store import Store

Pointer = tuple[str, int | None]
"""A name with a version's number, or with None for the current one."""

_IS_CURRENT = (versions.c.name == predictors.c.name) & (versions.c.version == predictors.c.current)


class NewVersion(BaseModel):
    """A bundle that is stored, and has no number yet."""

    name: str
    task: str
    target: str
    blob: str

    def publish(self, connection: sa.Connection) -> dict[str, JsonValue]:
        return {"predictor": self.name, "version": self.number(connection)}

    def number(self, connection: sa.Connection) -> int:
        """Add it under its name and make it current. A number is never used twice while the name lives."""
        lock_name(connection, self.name)
        following = predictors.c.latest + 1
        number = connection.scalar(
            predictors.update()
            .where(predictors.c.name == self.name)
            .values(latest=following, current=following)
            .returning(predictors.c.latest)
        )
        if number is None:
            number = 1
            connection.execute(predictors.insert().values(name=self.name, latest=number, current=number))
        connection.execute(versions.insert().values(**self.model_dump(), version=number, created_at=now()))
        connection.execute(
            watches.insert().values(name=self.name, version=number, bundle=self.blob, revision=0)
        )
        return int(number)


def lock_name(connection: sa.Connection, name: str) -> None:
    """Whatever changes a predictor's versions or feedback takes this first."""
    lock(connection, "predictor", name)


def add(store: Store, name: str, bundle: bytes) -> int:
    """Check a downloaded bundle, and make it the current version under `name`. Gives its number."""
    predictor = Predictor.load(bundle)
    blob = store.blobs.put(new_id("bundle"), bundle)
    version = NewVersion(name=name, task=predictor.calibration.rule.task, target=predictor.target, blob=blob)
    with store.writing() as connection:
        return version.number(connection)


def get(store: Store, name: str, number: int | None = None) -> Version:
    """The version with that number, or else the current one."""
    with store.reading() as connection:
        return _find(connection, name, number)


def pointed_at(store: Store, pointers: Collection[Pointer]) -> dict[Pointer, Version]:
    """What these point to now, if anything."""
    names, numbers = {name for name, _ in pointers}, {number for _, number in pointers if number}
    wanted = versions.c.name.in_(names) & (_IS_CURRENT | versions.c.version.in_(numbers))
    query = sa.select(versions, predictors.c.current).join(predictors).where(wanted)
    found: dict[Pointer, Version] = {}
    with store.reading() as connection:
        for record in connection.execute(query).mappings():
            version = found[record.name, record.version] = Version.model_validate(record)
            if record.version == record.current:
                found[record.name, None] = version
    return {pointer: found[pointer] for pointer in pointers if pointer in found}


def history(store: Store, name: str) -> list[Version]:
    with store.reading() as connection:
        return _select(connection, versions.select().where(versions.c.name == name))


def current(store: Store, limit: int, after: str | None) -> list[Version]:
    """The current version of up to `limit` predictors, by name, from the one that follows `after`."""
    with store.reading() as connection:
        query = versions.select().where(_IS_CURRENT, versions.c.name > (after or "")).limit(limit)
        return _select(connection, query)


def make_current(store: Store, name: str, number: int) -> None:
    with store.writing() as connection:
        lock_name(connection, name)
        _find(connection, name, number)
        connection.execute(predictors.update().where(predictors.c.name == name).values(current=number))


def delete(store: Store, name: str, number: int | None = None) -> None:
    """Delete one version that is not current, or else all of the predictor. Feedback goes too."""
    doomed = versions.delete().where(versions.c.name == name).returning(versions.c.blob)
    with store.writing() as connection:
        lock_name(connection, name)
        if _find(connection, name, number) == _find(connection, name, None) and number is not None:
            raise Conflict(
                "version_is_current",
                f"version {number} is the current one; make another current, or delete the whole predictor",
            )
        if number is None:
            blobs = connection.scalars(doomed).all()
            connection.execute(predictors.delete().where(predictors.c.name == name))
        else:
            blobs = connection.scalars(doomed.where(versions.c.version == number)).all()
        discards.note(connection, folders := list(map(folder_of, blobs)))
    discards.remove_now(store, folders)


def _find(connection: sa.Connection, name: str, number: int | None) -> Version:
    named = versions.select().where(versions.c.name == name)
    wanted = _IS_CURRENT if number is None else versions.c.version == number
    if found := _select(connection, named.where(wanted)):
        return found[0]
    if numbers := [version.version for version in _select(connection, named)]:
        raise NotFound(
            "unknown_version", f"{quoted(name)} has no version {number}; it has {listed(reversed(numbers))}"
        )
    names = connection.scalars(sa.select(predictors.c.name).limit(1000))
    raise NotFound(
        "unknown_predictor", f"there is no predictor named {quoted(name)}; {suggestion(name, names)}"
    )


def _select(connection: sa.Connection, query: sa.Select[*tuple[Any, ...]]) -> list[Version]:
    found = connection.execute(query.order_by(versions.c.name, versions.c.version))
    return list(map(Version.model_validate, found.mappings()))
