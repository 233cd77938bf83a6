"""Warnings and errors about rows, which stay right when a table is read in pieces."""

import re
from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from ..errors import Invalid, quoted
from ..shapes import Notice
from .wording import counted


@dataclass(frozen=True)
class Caution:
    """Something doubtful in `count` cells of a column. `row` and `fault` are about the first."""

    code: str
    column: str
    row: int
    fault: str
    count: int

    def notice(self, place: str | None = None) -> Notice:
        place, extent = place or f"row {self.row}", counted(self.count, "row")
        message = f"{place}, column {quoted(self.column)}: {self.fault} ({extent} like this)"
        notice = _CountedNotice(code=self.code, message=message)
        notice._caution = self
        return notice


class _CountedNotice(Notice):
    _caution: Caution


class Tally:
    """The warnings that a table would have got whole. One that is not from a `Caution` is kept once."""

    def __init__(self) -> None:
        self._met: dict[Hashable, Caution | Notice] = {}

    def add(self, warnings: Iterable[Notice], first_row: int) -> None:
        for warning in warnings:
            if not isinstance(warning, _CountedNotice):
                self._met[warning.message] = warning
                continue
            new = warning._caution
            if isinstance(old := self._met.get(key := (new.code, new.column)), Caution):
                self._met[key] = replace(old, count=old.count + new.count)
            else:
                self._met[key] = replace(new, row=first_row + new.row)

    def notices(self) -> list[Notice]:
        return [met.notice() if isinstance(met, Caution) else met for met in self._met.values()]


@contextmanager
def counting_from(first_row: int) -> Iterator[None]:
    """For a block that numbers its rows from 0. An error names its row before it quotes anything."""
    try:
        yield
    except Invalid as problem:
        pattern = r'^([^"]*?\brow )(\d+)'
        detail = re.sub(pattern, lambda found: f"{found[1]}{first_row + int(found[2])}", problem.detail)
        raise type(problem)(problem.code, detail) from None
