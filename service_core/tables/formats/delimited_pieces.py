"""A delimited file, a block of lines at a time. Cells stay text.

Polars reads a block in which each line is one whole record, and the `csv` module reads any other.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from io import StringIO
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

import polars as pl

from ..grid import Grid
from ..options import ReadOptions
from ..pieces import Pieces
from .layout import Layout, fitted_cells, has_padded_quote, read_layout, records
from .margins import trim_piece
from .text import open_text

_BLOCK_CHARACTERS = 2**21
# Each column of a block takes about as long as 10,000 characters, so a wide file has larger blocks.
_COLUMNS_IN_A_BLOCK, _MOST_BLOCKS = 200, 8


def open_delimited(path: Path, options: ReadOptions) -> Pieces:
    layout, _ = read_layout(path, options)
    size = _BLOCK_CHARACTERS * min(len(layout.header.cells) // _COLUMNS_IN_A_BLOCK + 1, _MOST_BLOCKS)

    def read(positions: Sequence[int]) -> Iterator[Grid]:
        with open_text(path, options.encoding) as file:
            line = sum(1 for _ in islice(file, layout.header.last_line)) + 1
            first, ahead = True, ""
            while block := ahead + file.read(max(size - len(ahead), 0)) + file.readline():
                frame, lines, line = _plain(block, line, layout) or _by_record(block, file, line, layout)
                ahead = _up_to_text(file)
                grid = trim_piece(_grid(frame, lines, layout), layout, first=first, last=not ahead.strip())
                first = first and frame.is_empty()
                yield _only(grid, positions)
        yield _only(_grid(pl.DataFrame(schema=_schema(layout)), [], layout), positions)

    return Pieces(layout.header.cells, read, layout.warnings, [record.cells for record in layout.sample])


# The cells, the line on which each row starts, and the line that comes next.
_Block = tuple[pl.DataFrame, Sequence[int], int]


def _plain(block: str, first_line: int, layout: Layout) -> _Block | None:
    content, separator = block.encode(), layout.separator
    marks = content.translate(None, bytes({*range(256)} - {*f'{separator}"\n'.encode()}))
    if '"' in block:
        cell = f'("([^"]|"")*"|[^"{separator}]*)'
        if not pl.read_lines(content).to_series().str.contains(f"^{cell}([{separator}]{cell})*$").all():
            return None
        marks = b"".join(marks.split(b'"')[::2])
    marks += b"" if block.endswith("\n") else b"\n"
    line = f"{separator * (len(layout.header.cells) - 1)}\n".encode()
    if len(marks) != marks.count(line) * len(line):
        return None
    # Polars would skip empty lines at the start, and take some first characters for a compressed file.
    header = separator.join(schema := _schema(layout)).encode()
    frame = pl.read_csv(b"%b\n%b" % (header, content), separator=separator, schema=schema, null_values="")
    return frame, range(first_line, first_line + frame.height), first_line + frame.height


def _by_record(block: str, file: TextIO, first_line: int, layout: Layout) -> _Block:
    """Reads on into `file` if the block ends inside a quoted cell."""
    own = StringIO(block).readlines()
    padded = has_padded_quote(block, layout.separator)
    rows, lines = [], []
    for record in records(chain(own, file), layout.separator, strict=True, start=first_line, trim=padded):
        # In a file of one column, an empty line is how a missing value is written.
        if len(record.cells) > 1 or record.filled or len(layout.header.cells) == 1:
            rows.append([cell or None for cell in fitted_cells(record, layout)])
            lines.append(record.first_line)
        if record.last_line >= first_line + len(own) - 1:
            break
    return pl.DataFrame(rows, _schema(layout), orient="row"), lines, record.last_line + 1


def _schema(layout: Layout) -> dict[str, pl.DataType]:
    return {str(position): pl.String() for position in range(len(layout.header.cells))}


def _up_to_text(file: TextIO) -> str:
    """Any empty lines, and the line after them."""
    lines = [file.readline()]
    while lines[-1] == "\n" and len(lines) < _BLOCK_CHARACTERS:
        lines.append(file.readline())
    return "".join(lines)


def _only(grid: Grid, positions: Sequence[int]) -> Grid:
    return replace(grid, frame=grid.frame[:, list(positions)])


def _grid(frame: pl.DataFrame, lines: Sequence[int], layout: Layout) -> Grid:
    return Grid(frame, lambda row: f"line {lines[row]}", suggests_decimal_comma=layout.separator == ";")
