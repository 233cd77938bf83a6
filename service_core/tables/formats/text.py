"""Opening a file as text."""

import codecs
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO

from ...errors import Invalid


def is_utf8(encoding: str) -> bool:
    return codecs.lookup(encoding).name in {"utf-8", "utf-8-sig"}


@contextmanager
def open_text(path: Path, encoding: str) -> Iterator[TextIO]:
    """The file's text, without a byte-order mark and with every kind of line end as `\\n`."""
    try:
        with path.open(encoding="utf-8-sig" if is_utf8(encoding) else encoding) as file:
            yield file
    except UnicodeError:
        raise Invalid(
            "wrong_encoding",
            f"the file is not {encoding.upper()} text; save it as UTF-8, or name its encoding, "
            f"such as encoding=windows-1252 or encoding=utf-16{_first_fault(path, encoding)}",
        ) from None


def _first_fault(path: Path, encoding: str) -> str:
    with suppress(UnicodeError), path.open(encoding=encoding, errors="replace") as file:
        for number, line in enumerate(file, 1):
            if "\ufffd" in line:
                return f" (see line {number})"
    return ""
