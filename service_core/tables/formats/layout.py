"""Where the table lies in a delimited file: its separator, its header, and the titles above it."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from ...errors import Invalid, listed, quoted
from ...shapes import Notice
from ..cells import tidy
from ..limits import check_size
from ..options import SEPARATORS, ReadOptions
from ..wording import counted
from .text import open_text

_HEAD_CHARACTERS = 2**20
_SAMPLE_RECORDS = 200
_FIGURE = re.compile(r"[+-]?[.,]?\d[\d.,:/ T+-]*([eE][+-]?\d+)?")


class Record(NamedTuple):
    """One row of the file, which takes several lines when a quoted cell holds a line break."""

    first_line: int
    last_line: int
    cells: list[str]

    @property
    def filled(self) -> set[int]:
        return {position for position, cell in enumerate(self.cells) if tidy(cell)}

    @property
    def figures(self) -> list[str]:
        """The cells that hold a number or a date."""
        return list(filter(is_figure, self.cells))


@dataclass(frozen=True)
class Layout:
    separator: str
    header: Record
    sample: list[Record]
    """The first rows below the header that are not empty."""
    warnings: tuple[Notice, ...]

    @cached_property
    def named(self) -> int:
        """How many columns there are up to the last that has a name."""
        return max(self.header.filled) + 1


def is_figure(cell: str) -> bool:
    return _FIGURE.fullmatch(tidy(cell)) is not None


def records(
    lines: Iterable[str], separator: str, *, strict: bool, start: int = 1, trim: bool = True
) -> Iterator[Record]:
    """`start` is the first line's number. With `trim`, spaces before a cell are dropped."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=trim, strict=strict)
    line = start
    try:
        for cells in reader:
            yield Record(line, start + reader.line_num - 1, cells)
            line = start + reader.line_num
    except csv.Error as error:
        raise Invalid(
            "invalid_csv",
            f"line {line} has a quoted cell that does not end where it should ({error}); "
            'a quotation mark inside a cell is written ""',
        ) from None


def fitted_cells(record: Record, layout: Layout) -> list[str]:
    """A cell for each column. Only empty cells are added or dropped."""
    cells, header = record.cells, layout.header
    if len(cells) == (width := len(header.cells)):
        return cells
    if any(map(tidy, cells if len(cells) < layout.named else cells[width:])):
        raise Invalid(
            "ragged_row",
            f"line {record.first_line} has {counted(len(cells), 'cell')}, but the header on line "
            f"{header.first_line} has {layout.named}: {quoted(layout.separator.join(cells))}; a cell that "
            f"holds {quoted(layout.separator)} needs quotes, and an empty cell needs its separator",
        )
    return cells[:width] + [""] * (width - len(cells))


def read_layout(path: Path, options: ReadOptions) -> tuple[Layout, bool]:
    """The layout that the first lines show, and whether Polars would misread them without complaint."""
    with open_text(path, options.encoding) as file:
        head = file.readlines(_HEAD_CHARACTERS)
        line_ends = file.newlines or ()
    layout = _find_layout(head, options)
    check_size(0, len(layout.header.cells))
    return layout, "\r" in line_ends or has_padded_quote("".join(head), layout.separator)


def has_padded_quote(text: str, separator: str) -> bool:
    """Whether spaces stand before some cell's opening quotation mark."""
    return '"' in text and re.search(f'(?m)(^|[{separator}]) +"', text) is not None


def _find_layout(lines: Sequence[str], options: ReadOptions) -> Layout:
    choices = [SEPARATORS[options.separator]] if options.separator else SEPARATORS.values()
    # All that the lines lack would split them alike, so the first stands for the rest.
    needless = [each for each in choices if not any(each in line for line in lines)][1:]
    kept = [each for each in choices if each not in needless]
    samples = {separator: _sample(lines, separator, options.header_line or 1) for separator in kept}
    separator = max(samples, key=lambda separator: _regularity(samples[separator]))
    if not (sample := samples[separator]):
        raise Invalid("empty_table", "the file has no line of column names")
    position = 0 if options.header_line else _header_position(sample)
    header = sample[position]
    if not options.header_line:
        _refuse_data_as_header(header)
    warnings = (_titles_skipped(header),) if position else ()
    return Layout(separator, header, sample[position + 1 :], warnings)


def _sample(lines: Sequence[str], separator: str, first_line: int) -> list[Record]:
    sample: list[Record] = []
    every = records(lines, separator, strict=False)
    used = (record for record in every if record.first_line >= first_line and any(map(tidy, record.cells)))
    # Under the wrong separator, a wide line is one cell too long to parse.
    with suppress(Invalid):
        sample.extend(islice(used, _SAMPLE_RECORDS))
    return sample


def _usual_width(sample: list[Record]) -> tuple[int, int]:
    """The number of cells that most records have, and how many records have it."""
    widths = Counter(len(record.cells) for record in sample)
    return max(widths.items(), key=lambda item: (item[1], item[0]), default=(0, 0))


def _regularity(sample: list[Record]) -> tuple[bool, int, int]:
    """The true separator splits the most lines alike; decimal commas do not split the header."""
    width, count = _usual_width(sample)
    return width > 1, count, width


def _header_position(sample: list[Record]) -> int:
    """A header names every column that holds something, which titles and group names above it do not."""
    width, _ = _usual_width(sample)
    used = {at for at in range(width) if any(any(map(tidy, each.cells[at : at + 1])) for each in sample)}
    # pandas and R leave their column of row labels unnamed.
    complete = next((position for position, each in enumerate(sample) if used - {0} <= each.filled), None)
    if complete is not None and not sample[complete].figures:
        return complete
    half = len(used | {0}) / 2
    return next((position for position, each in enumerate(sample) if len(each.filled | {0}) > half), 0)


def _refuse_data_as_header(header: Record) -> None:
    figures = [tidy(figure) for figure in header.figures]
    if 2 * len(figures) >= len(header.filled) and not _is_numbering(figures):
        raise Invalid(
            "no_header",
            f"line {header.first_line} holds {listed(header.cells)}, which look like values; add a line of "
            f"column names, set header_line={header.first_line} if these are the names, or set separator",
        )


def _is_numbering(figures: list[str]) -> bool:
    """Whether these count up by one, as years and the columns of an array do."""
    start = int(figures[0]) if len(figures) > 1 and re.fullmatch(r"\d{1,4}", figures[0]) else 0
    return figures == [str(start + step) for step in range(len(figures))]


def _titles_skipped(header: Record) -> Notice:
    return Notice(
        code="rows_dropped",
        message=f"the column names were found on line {header.first_line}, and the text above it was "
        "skipped; set header_line if they are elsewhere",
    )
