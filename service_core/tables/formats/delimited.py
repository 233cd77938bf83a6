"""CSV, TSV and their kin.

Polars reads a well-formed file directly. Any other is first rewritten by the `csv` module, which is
slower, but takes more of what people save and can say on which line a fault lies.
"""

import csv
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from ..dates import plain_date_format, plain_dates
from ..grid import Grid, column_names
from ..limits import check_size, most_rows
from ..numbers import plain_number_type
from ..options import ReadOptions
from ..schema import loose_name
from .layout import Layout, fitted_cells, read_layout, records
from .margins import trim_margins
from .text import is_utf8, open_text


def read_delimited(path: Path, options: ReadOptions) -> Grid:
    layout, quirky = read_layout(path, options)
    names = column_names(layout.header.cells)
    frame = None
    if is_utf8(options.encoding) and not quirky:
        frame = _read_if_well_formed(path, layout, names, options)
    if frame is None:
        # The system's temporary folder may be memory, or read-only.
        with TemporaryDirectory(dir=path.parent) as folder:
            _rewrite(path, rewritten := Path(folder, "table.csv"), layout, options.encoding)
            frame = _read(rewritten, layout, names, options)
    return trim_margins(_grid(frame, layout), layout)


def _read_if_well_formed(
    path: Path, layout: Layout, names: list[str], options: ReadOptions
) -> pl.DataFrame | None:
    with suppress(pl.exceptions.PolarsError, OSError):
        frame = _read(path, layout, names, options)
        # Polars finds no rows at all when the first has a lone quotation mark, as in `5" pipe`. And it
        # pads a short row with nulls, so only a null in the last column can hide one.
        if frame.height and not (frame[names[-1]].has_nulls() and _has_short_line(path, layout)):
            return frame
    return None


def _read(path: Path, layout: Layout, names: list[str], options: ReadOptions) -> pl.DataFrame:
    """A row for each record, even an empty one. Plain numbers and dates come as such, the rest as text."""
    hints = _hints(layout, names, options)
    # Polars' own parser is the quickest, but gives up on the file at one stray cell.
    if floats := {position for position, hint in hints.items() if hint == pl.Float64}:
        with suppress(pl.exceptions.ComputeError):
            others = {position: hint for position, hint in hints.items() if position not in floats}
            return _converted(_scan(path, layout, names, floats), names, others)
    return _converted(_scan(path, layout, names, set()), names, hints)


def _scan(path: Path, layout: Layout, names: list[str], floats: set[int]) -> pl.LazyFrame:
    return pl.scan_csv(
        path,
        glob=False,
        separator=layout.separator,
        has_header=False,
        skip_lines=layout.header.last_line,
        schema={name: pl.Float64 if position in floats else pl.String for position, name in enumerate(names)},
        null_values={names[position]: _missing_word(position) for position in floats} or None,
        raise_if_empty=False,
    ).head(most_rows(len(names)) + 1)


def _converted(cells: pl.LazyFrame, names: list[str], hints: dict[int, pl.DataType | str]) -> pl.DataFrame:
    # Converting as the text streams by keeps it out of memory. The first rows are only a hint: a column
    # in which any cell proves otherwise is read again, as text.
    # Columns go by position, because Polars takes names like `*` for patterns.
    attempts = [_attempt(position, hint).alias(names[position]) for position, hint in hints.items()]
    columns = cells.with_columns(attempts).collect(engine="streaming").get_columns()
    check_size(len(columns[0]), len(columns))
    failed = []
    for position in hints:
        values, faults = columns[position].struct.unnest()
        columns[position] = values.alias(names[position])
        if faults.any():
            failed.append(position)
    if failed:
        for position, text in zip(failed, cells.select(pl.nth(failed)).collect(), strict=True):
            columns[position] = text
    return pl.DataFrame(columns)


def _missing_word(position: int) -> str:
    # R writes NA; rarer spellings can afford the second read. So can the first column, in which NA has to
    # stay text for a line of nothing else not to pass for an empty one.
    return "NA" if position else ""


def _hints(layout: Layout, names: list[str], options: ReadOptions) -> dict[int, pl.DataType | str]:
    """By position, the type of a column's numbers or the format of its dates."""
    chosen = {loose_name(name) for name in options.column_types}
    columns = zip(names, *(r.cells for r in layout.sample if len(r.cells) >= len(names)), strict=False)
    return {
        position: hint
        for position, (name, *cells) in enumerate(columns)
        if loose_name(name) not in chosen
        if (hint := plain_number_type(cells, options.decimal) or plain_date_format(set(cells)))
    }


def _attempt(position: int, hint: pl.DataType | str) -> pl.Expr:
    text = pl.nth(position)
    value = plain_dates(text, hint) if isinstance(hint, str) else text.cast(hint, strict=False)
    failed = value.is_null() & (text != _missing_word(position))
    if hint == pl.Int64:
        # A leading zero makes a code.
        failed |= text.str.starts_with("0") & (text != "0")
    return pl.struct(value=value, failed=failed)


def _has_short_line(path: Path, layout: Layout) -> bool:
    line = pl.first()
    separators = line.str.replace_all('"[^"]*"', "").str.count_matches(layout.separator, literal=True)
    short = (separators < len(layout.header.cells) - 1) & (line != "")
    lines = pl.scan_lines(path, glob=False).slice(layout.header.last_line)
    return bool(lines.select(short.any()).collect(engine="streaming").item())


def _rewrite(path: Path, target: Path, layout: Layout, encoding: str) -> None:
    """Write the file again as strict UTF-8 CSV, with every record on the line where it was."""
    header = layout.header
    with open_text(path, encoding) as lines, target.open("w", encoding="utf-8", newline="") as file:
        file.write("\n" * header.last_line)
        writer = csv.writer(file, delimiter=layout.separator, lineterminator="\n")
        for record in records(lines, layout.separator, strict=True):
            if record.first_line > header.last_line:
                check_size(record.first_line - header.last_line, len(header.cells))
                writer.writerow(fitted_cells(record, layout))


def _grid(frame: pl.DataFrame, layout: Layout) -> Grid:
    def locate(row: int) -> str:
        breaks = frame.head(row).select(pl.col(pl.String).str.count_matches("\n").sum())
        return f"line {layout.header.last_line + 1 + row + sum(column.item() for column in breaks)}"

    return Grid(frame, locate, layout.warnings, suggests_decimal_comma=layout.separator == ";")
