"""Phrases that messages about tables share."""

import difflib
from collections.abc import Iterable

from ..errors import quoted


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def near_miss(name: str, given: Iterable[str]) -> str:
    """An aside for a column that is absent, when one of the `given` names may be a slip for it."""
    nearest = difflib.get_close_matches(name, given, n=1)
    return f" (is {quoted(nearest[0])} meant to be it?)" if nearest else ""
