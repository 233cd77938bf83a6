"""Lines, tables and JSON. A user's text is shown as text: it is never markup, and never moves the cursor."""

import json
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any

# Control characters, and those that break a line or reverse the direction of what follows.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_UNLIMITED_WIDTH = 100_000


def say(line: str) -> None:
    print(_harmless(line))


def complain(kind: str, code: str, words: str) -> None:
    print(_harmless(f"{kind}: {words} [{code}]"), file=sys.stderr)


def as_json(result: Any) -> None:
    print(json.dumps(result, default=lambda told: told.as_json()))


def table(heads: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    every, grid = list(rows), Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for position, head in enumerate(heads):
        numbers = any(type(row[position]) in (int, float) for row in every)
        grid.add_column(Text(_harmless(head)), justify="right" if numbers else "left", overflow="fold")
    for row in every:
        grid.add_row(*(Text(_harmless(cell(value))) for value in row))
    Console(width=None if sys.stdout.isatty() else _UNLIMITED_WIDTH).print(grid)


def facts(named: Mapping[str, Any]) -> None:
    width = max(map(len, named))
    for name, value in named.items():
        if value is not None:
            say(f"{name:{width}}  {cell(value)}")


def cell(value: Any) -> str:
    match value:
        case None:
            return ""
        case float():
            return f"{value:,.0f}" if 1e4 <= abs(value) < 1e15 else f"{value:.5g}"
        case datetime():
            return f"{value:%Y-%m-%d %H:%M}"
        case list() | tuple():
            return ", ".join(map(cell, value))
        case dict():
            return ", ".join(f"{name}={cell(each)}" for name, each in value.items())
    return str(value)


def percent(share: float | None) -> str:
    return "" if share is None else f"{100 * share:.4g}%"


def _harmless(text: str) -> str:
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)
