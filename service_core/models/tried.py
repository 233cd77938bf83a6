"""What a search tried, and what it chose."""

from typing import Literal

from ..shapes import Told

Subject = Literal["transform", "model", "tails"]


class Tried(Told):
    option: str
    score: float | None
    """Alone, on rows that it did not see: the Winkler score, or the mean size of a set. Less is better."""
    weight: float | None = None
    """Its part in the winner, if that is a mixture."""


class Choice(Told):
    of: Subject
    winner: str
    reason: str
    tried: tuple[Tried, ...]
