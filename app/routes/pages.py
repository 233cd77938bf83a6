"""Lists, a page at a time."""

from collections.abc import Callable, Sequence
from typing import Annotated
from urllib.parse import urlencode

from fastapi import Query
from pydantic import Field

from service_core.shapes import Asked, Told


class Page[Item](Told):
    items: list[Item]
    next: str | None
    """The address of the next page; null on the last."""


class Paging(Asked):
    limit: Annotated[int, Field(ge=1, le=1000)] = 100
    after: str | None = None
    """Where the page starts. `next` fills this in."""

    def page[Item](
        self, path: str, fetch: Callable[[int, str | None], Sequence[Item]], cursor: Callable[[Item], str]
    ) -> Page[Item]:
        found = fetch(self.limit + 1, self.after)
        items = list(found[: self.limit])
        if len(found) == len(items):
            return Page(items=items, next=None)
        return Page(
            items=items, next=f"{path}?{urlencode({'limit': self.limit, 'after': cursor(items[-1])})}"
        )


ThePaging = Annotated[Paging, Query()]
