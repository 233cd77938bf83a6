"""What can go wrong, by whose move it is next. The ways in choose the HTTP status."""

import difflib
import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

_LONGEST_QUOTE = 60
_MOST_LISTED = 12


class Problem(Exception):
    """A stable `code`, and a `detail` that names the field, the rule, the value and the remedy."""

    def __init__(self, code: str, detail: str) -> None:
        super().__init__(code, detail)
        self.code = code
        self.detail = detail

    def __str__(self) -> str:
        return self.detail


class Invalid(Problem):
    """The caller's request, file or row is wrong."""


class NotFound(Problem):
    """The caller named something that does not exist."""


class Conflict(Problem):
    """The request is sound, but the present state forbids it."""


class TooLarge(Problem):
    """The input is past a stated limit of size."""


class Busy(Problem):
    """Too much work is waiting. The same request may be taken later."""


class Unavailable(Problem):
    """Nothing is wrong with the request; the operator has to act, or time has to pass."""


class UpstreamFailed(Problem):
    """The model server cannot be reached, or its answer cannot be used."""


class UpstreamSlow(Problem):
    """The model server did not answer in time."""


@contextmanager
def concerning(subject: str) -> Iterator[None]:
    """Say which of several inputs an error inside the block is about."""
    try:
        yield
    except Problem as problem:
        raise type(problem)(problem.code, f"{subject}: {problem.detail}") from None


def quoted(value: object) -> str:
    """A user's value as it appears in a message: spelled as JSON, and cut when long."""
    text = json.dumps(value, ensure_ascii=False, default=str)
    return text if len(text) <= _LONGEST_QUOTE else f"{text[:_LONGEST_QUOTE]}…"


def listed(values: Iterable[object]) -> str:
    """The first few of `values`, quoted, and how many more there are."""
    every = list(values)
    shown = ", ".join(quoted(value) for value in every[:_MOST_LISTED])
    return shown if len(every) <= _MOST_LISTED else f"{shown} and {len(every) - _MOST_LISTED} more"


def suggestion(name: str, known: Iterable[str]) -> str:
    """The end of a sentence about an unknown `name`: the nearest known one, or else all of them."""
    spellings = {choice.casefold(): choice for choice in known}
    if nearest := difflib.get_close_matches(name.casefold()[:200], spellings, n=1):
        return f"did you mean {quoted(spellings[nearest[0]])}?"
    return f"choose from {listed(spellings.values())}" if spellings else "there are none"
