"""Reads a predictor's features from a file's pieces. Their types are known, so none is inferred."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from ..errors import Invalid, listed, quoted
from ..shapes import Notice
from .cautions import Caution, counting_from
from .columns import widen
from .dates import parse_dates, proved_order, serial_dates
from .frames import frame_rows, own_names
from .grid import Grid, column_names, tidy_names
from .limits import check_size
from .numbers import DecimalHabit, common_unit, plain_number_type, proved_mark, shows_mark
from .options import DateOrder, DecimalMark, ReadOptions
from .pieces import Pieces
from .reading import noticing_damage
from .schema import Feature, Rows, find_column
from .spellings import Spellings

_FEW_CELLS = 20


@dataclass(frozen=True)
class Piece:
    rows: Rows
    kept: pl.DataFrame
    """The columns that are only passed on, as the file has them."""
    warnings: Sequence[Notice] = ()


def read_features(
    pieces: Pieces, features: Sequence[Feature], keep: Sequence[str], options: ReadOptions
) -> Iterator[Piece]:
    """Names are checked at once, and cells as they are reached."""
    names = tidy_names(pieces.names)
    own = own_names(list(dict.fromkeys(names)), features)
    kept = list(dict.fromkeys(find_column(name, names) for name in keep))
    wanted = {*own, *kept}
    positions = [position for position, name in enumerate(names) if name in wanted]
    chosen = column_names([names[position] for position in positions])
    options = options.model_copy(update={"decimal": options.decimal or pieces.decimal})
    reader = _Reader(dict(zip(own, features, strict=True)), names, pieces.sample, options)

    def read() -> Iterator[Piece]:
        first_row, grids = 0, pieces.read(positions)
        while True:
            with noticing_damage(first_row):
                if (grid := next(grids, None)) is None:
                    return
                grid.frame.columns = chosen
                frame, warnings = reader.settle(grid)
            with counting_from(first_row):
                rows = frame_rows(frame, features)
            passed = pl.DataFrame([_passed_on(grid.frame[name]) for name in kept])
            yield Piece(rows, passed, [*pieces.warnings, *grid.warnings, *warnings])
            check_size(first_row := first_row + len(rows), 1)

    return read()


def _passed_on(column: pl.Series) -> pl.Series:
    if isinstance(column.dtype, pl.BaseExtension):
        column = column.ext.storage()
    if column.dtype.is_nested():
        raise Invalid("nested_value", f"keep: column {quoted(column.name)} is nested, so it cannot be kept")
    # Each piece would have a dictionary of its own, which an Arrow file cannot hold.
    return column.cast(pl.String) if column.dtype in (pl.Categorical, pl.Enum) else column


class _Reader:
    """Reads text by an upload's rules. What one piece shows of a column's notation holds for the rest."""

    def __init__(
        self,
        features: dict[str, Feature],
        names: list[str],
        sample: Sequence[Sequence[str]],
        options: ReadOptions,
    ) -> None:
        self._features, self._sample, self._options = features, sample, options
        named = {find_column(name, names): kind for name, kind in options.column_types.items()}
        self._lenient = named.keys() & features.keys()
        if wrong := sorted(name for name in self._lenient if named[name] != features[name].type):
            raise Invalid("invalid_request", f"types: the predictor has another type for {listed(wrong)}")
        self._proved: dict[str, DecimalMark] = {}
        self._used: dict[str, DecimalMark] = {}
        self._units: dict[str, str | None] = {}
        self._orders: dict[str, DateOrder | None] = {}

    def settle(self, grid: Grid) -> tuple[pl.DataFrame, list[Notice]]:
        columns = {name: widen(grid.frame[name]) for name in self._features}
        texts = {}
        for name, column in columns.items():
            if column.dtype == pl.String and self._features[name].type != "category":
                if (numbers := self._plain_numbers(column)) is None:
                    texts[name] = Spellings(column, grid)
                else:
                    columns[name] = numbers
        for name, spellings in texts.items():
            if name not in self._proved and (mark := proved_mark(spellings.values)):
                self._proved[name] = mark
        warnings = []
        for name, spellings in texts.items():
            is_number = self._features[name].type == "number"
            values = self._numbers(spellings, grid) if is_number else self._dates(spellings)
            warnings += self._strays(spellings, values, "number" if is_number else "date")
            columns[name] = spellings.spread(values)
        return pl.DataFrame(columns), warnings

    def _plain_numbers(self, column: pl.Series) -> pl.Series | None:
        """Most columns need no closer look."""
        if self._features[column.name].type != "number":
            return None
        name, proves = column.name, False
        if not (mark := self._options.decimal or self._proved.get(name)):
            proves = plain_number_type(column.head(_FEW_CELLS).to_list(), None) == pl.Float64
        numbers = column.cast(pl.Float64 if proves or mark == "point" else pl.Int64, strict=False)
        if numbers.null_count() > column.null_count():
            return None
        if proves:
            self._proved[name] = "point"
            self._used.setdefault(name, "point")
        return numbers

    def _numbers(self, spellings: Spellings, grid: Grid) -> pl.Series:
        name, texts = spellings.name, spellings.values
        if name in self._lenient:
            self._units[name] = self._units.get(name) or common_unit(texts)
        known, unit = self._options.decimal or self._proved.get(name), self._units.get(name)
        if not (marked := shows_mark(texts)).any():
            return DecimalHabit("point", frozenset(), doubts_points=False).parse(spellings, unit)
        proved = frozenset() if known else self._sampled_marks | set(self._proved.values())
        habit = DecimalHabit(known, proved, grid.suggests_decimal_comma)
        mark = habit.mark(spellings, unit) or "point"
        if (used := self._used.setdefault(name, mark)) != mark:
            raise Invalid(
                "ambiguous_number",
                f"{spellings.first_cell(marked)} seems to have a decimal {mark}, and the rows far above it a "
                f"decimal {used}; set decimal=point or decimal=comma",
            )
        return habit.parse(spellings, unit)

    @cached_property
    def _sampled_marks(self) -> frozenset[DecimalMark]:
        columns = (pl.Series(cells).str.strip_chars() for cells in zip(*self._sample, strict=False))
        return frozenset(mark for cells in columns if (mark := proved_mark(cells.filter(cells != ""))))

    def _dates(self, spellings: Spellings) -> pl.Series:
        name = spellings.name
        self._orders[name] = self._options.date_order or self._orders.get(name) or proved_order(spellings)
        moments = parse_dates(spellings, self._orders[name])
        return moments.fill_null(serial_dates(spellings.values)) if name in self._lenient else moments

    def _strays(self, spellings: Spellings, values: pl.Series, noun: str) -> list[Notice]:
        name = spellings.name
        if not (strays := spellings.strays(values)).any():
            return []
        if name not in self._lenient:
            raise Invalid(
                "invalid_value",
                f"{spellings.first_cell(strays)} is not a {noun}; correct it, or set "
                f"types={name}:{self._features[name].type} to read the column as an upload with that option",
            )
        fault = f"{quoted(spellings.texts.filter(strays)[0])} is not a {noun}, and was read as missing"
        caution = Caution("read_as_missing", name, spellings.first_row(strays), fault, spellings.rows(strays))
        return [caution.notice()]
