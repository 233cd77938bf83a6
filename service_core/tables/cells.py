"""What one cell means. Rows of JSON and columns of files both come through here, so they agree."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Hashable, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta

EPOCH = datetime(1970, 1, 1)
MISSING_WORDS = frozenset({"NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NaT", "NULL", "null", r"\N"})
"""What programs write for no value, even among other words. `None` is too often a real category."""
SPREADSHEET_ERRORS = frozenset(
    {"#N/A", "#DIV/0!", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!", "#SPILL!", "#CALC!", "#UNKNOWN!"}
)

_TRUTHS = {"true": True, "false": False, "yes": True, "no": False}
_PADDING = " \t\r\n\0\u200b\u3000\ufeff"
# Possessive, or a long run of digits and then a letter would take the square of its length to refuse.
_NUMERAL = re.compile(r"[+-]?(\d++\.?\d*+|\.\d++)([eE][+-]?\d++)?", re.ASCII)
_ISO_DAY = re.compile(r"\d{4}-\d\d-\d\d")


class BadCell(ValueError):
    """Its text ends a sentence that begins with the cell's value."""


def tidy(text: str) -> str:
    """`text` without the differences that a reader cannot see."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", text).replace("\xa0", " ").replace("\u202f", " ")
    return text.strip(_PADDING)


def number(cell: object) -> float:
    """A finite number, or NaN for a missing one."""
    # This runs for every number served, so the two usual cases come first and call nothing.
    if type(cell) is float and cell - cell == 0.0:
        return cell + 0.0  # Not every format keeps the sign of a zero.
    if type(cell) is int and -1e308 < cell < 1e308:
        return cell + 0.0
    if _is_blank(cell):
        return math.nan
    if isinstance(cell, bool) or not isinstance(cell, str | int | float):
        raise BadCell("is not a number")
    if _NUMERAL.fullmatch(text := tidy(str(cell))) and math.isfinite(value := float(text)):
        return value + 0.0
    raise BadCell(f"is not a {'' if isinstance(cell, str) else 'finite '}number; null means missing")


def seconds(cell: object) -> float:
    """An ISO date or time as seconds since 1970 in UTC, or NaN for a missing one."""
    if _is_blank(cell):
        return math.nan
    moment = _moment(tidy(cell)) if isinstance(cell, str) else cell
    if not isinstance(moment, datetime):
        raise BadCell('is not an ISO date or time, such as "2024-01-31" or "2024-01-31T09:30:00Z"')
    return (moment - EPOCH) // timedelta(microseconds=1) / 1e6


def spelling(cell: object) -> str:
    """The one way that a value is written as a category: 1.0 as `1`, and true as `true`."""
    match cell:
        case str():
            return tidy(cell)
        case bool():
            return str(cell).lower()
        case int():
            return str(cell)
        case float() if math.isfinite(cell):
            return str(int(cell) if cell.is_integer() else cell)
        case datetime():
            return cell.isoformat().removesuffix("T00:00:00")
    raise BadCell("is not a category, which is text, a finite number, true or false")


Unseen = dict[Hashable, tuple[float, str]]
"""The values met outside a category's levels: by meaning, the code given and the first spelling."""


class Levels:
    """Finds a category's code however a format spelled the value: 20 is `020`, unless `20` is a level."""

    def __init__(self, levels: Sequence[str]) -> None:
        meanings = [_meaning(level) for level in levels]
        uses = Counter(meanings)
        self._count = len(levels)
        self.codes: dict[object, float] = {
            None: math.nan,
            **{meaning: float(code) for code, meaning in enumerate(meanings) if uses[meaning] == 1},
            **{level: float(code) for code, level in enumerate(levels)},
        }

    def code(self, cell: object, unseen: Unseen) -> float:
        """The code of `cell`, or NaN for a missing one. A new value is added to `unseen`."""
        if _is_blank(cell):
            return math.nan
        if (text := spelling(cell)) in self.codes:
            return self.codes[text]
        if text in MISSING_WORDS:
            return math.nan
        if (meaning := _meaning(text)) in self.codes:
            return self.codes[meaning]
        return unseen.setdefault(meaning, (float(self._count + len(unseen)), text))[0]


def _is_blank(cell: object) -> bool:
    return cell is None or (isinstance(cell, str) and not tidy(cell))


def _meaning(text: str) -> Hashable:
    """The value that a format with types would hold for `text`."""
    if _NUMERAL.fullmatch(text):
        # Long codes differ in digits that a float would lose.
        with suppress(ValueError):
            return int(text)
        return value if math.isfinite(value := float(text)) else text
    return _moment(text) or _TRUTHS.get(text.lower(), text)


def _moment(text: str) -> datetime | None:
    if _ISO_DAY.match(text):
        with suppress(ValueError, OverflowError):
            moment = datetime.fromisoformat(text)
            return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
    return None


def shown(value: float, kind: str, digits: int = 12) -> str:
    """A number, or the seconds of a `datetime`, as a message writes it."""
    if kind == "datetime":
        # The last moment of 9999, which databases write for "never", would round up out of range.
        value = min(max(value, seconds("0001-01-01T00:00:00")), seconds("9999-12-31T23:59:59"))
        return spelling(EPOCH + timedelta(seconds=value))
    return spelling(float(f"{value:.{digits}g}")) if abs(value) < 1e15 else f"{value:.{digits}g}"
