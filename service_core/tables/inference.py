"""Decides from all of its rows whether a column of text holds numbers, times, truths or categories."""

import math
from dataclasses import dataclass, field

import polars as pl

from ..errors import Invalid, quoted
from ..shapes import Notice
from .cells import MISSING_WORDS, spelling
from .dates import parse_dates, serial_dates
from .numbers import DecimalHabit, are_codes, common_unit, have_unit
from .options import DateOrder
from .schema import ColumnType
from .spellings import Spellings, all_differ, only
from .wording import counted

_NOUNS: dict[ColumnType, str] = {"number": "number", "datetime": "date"}
# Up to this many cells, or this share of them, are slips in a column of numbers or dates.
_FEW_CELLS, _FEW_SHARE = 2, 0.1
# With this share of numbers or dates, a column of categories may not be what its owner thinks.
_SUSPECT_SHARE = 0.25
# Fewer values than this, like `36 months` and `60 months`, serve as well as categories.
_MANY_AMOUNTS = 5
_MANY_LEVELS = 1_000
_CASES = (r"\p{Ll}", r"[\p{Lu}\p{Lt}]")
# How every number, date and amount begins. Names and most identifiers need no closer look.
_MAYBE_MEASURE = r"(?i)^\P{L}*([0-9]|inf|[a-z]{3,9} [+-]?[0-9])"


@dataclass
class TextReader:
    """Reads the text columns of one file, and gathers the warnings about them."""

    decimal: DecimalHabit
    date_order: DateOrder | None
    warnings: list[Notice] = field(default_factory=list)

    def infer(self, spellings: Spellings) -> pl.Series:
        if spellings.texts.is_in({"", *MISSING_WORDS}).all():
            return self.convert(spellings, "number")
        if _are_truths(spellings):
            return spellings.spread(spellings.values.str.to_lowercase() == "true")
        if spellings.values.str.contains(_MAYBE_MEASURE).any() and not are_codes(spellings.values):
            self._refuse_serials(spellings)
            for kind in _NOUNS:
                if self._holds(spellings, kind, values := self._parse(spellings, kind)):
                    return spellings.spread(_with_nans(spellings, values))
            _refuse_amounts(spellings)
        return self._categories(spellings, missing=MISSING_WORDS)

    def convert(self, spellings: Spellings, kind: ColumnType) -> pl.Series:
        """The column as the type that the user chose."""
        if kind == "category":
            return self._categories(spellings, missing=frozenset())
        values = self._parse(spellings, kind, common_unit(spellings.values))
        if kind == "datetime":
            values = values.fill_null(serial_dates(spellings.values))
        if (strays := spellings.strays(values)).any():
            fault = f"{spellings.first_cell(strays)} is not a {_NOUNS[kind]}"
            if not values.count():
                raise Invalid("invalid_value", f"{fault}, nor is any other value of the column")
            extent = counted(spellings.rows(strays), "row")
            self._warn("read_as_missing", f"{fault}, and was read as missing ({extent} like this)")
        return spellings.spread(_with_nans(spellings, values))

    def _parse(self, spellings: Spellings, kind: ColumnType, unit: str | None = None) -> pl.Series:
        if kind == "number":
            return self.decimal.parse(spellings, unit)
        return parse_dates(spellings, self.date_order)

    def _holds(self, spellings: Spellings, kind: ColumnType, values: pl.Series) -> bool:
        """Whether every cell is of this kind. A near miss is an error, and a farther one a warning."""
        if not values.count():
            return False
        if not (strays := spellings.strays(values)).any():
            return True
        good, bad = spellings.rows(values.is_not_null()), spellings.rows(strays)
        name, noun = spellings.name, _NOUNS[kind]
        cell = spellings.first_cell(strays)
        fault = f"{cell} is not a {noun}, unlike {good:,} of the column's {good + bad:,} values"
        remedy = f"set types={name}:{kind} to {_effect(spellings, kind)}"
        if bad < good and bad <= max(_FEW_CELLS, _FEW_SHARE * (good + bad)):
            raise Invalid("mixed_column", f"{fault}; correct it, {remedy}, or set types={name}:category")
        if good >= _SUSPECT_SHARE * (good + bad):
            self._warn("mixed_column", f"{fault}, so the column was read as categories; {remedy}")
        return False

    def _refuse_serials(self, spellings: Spellings) -> None:
        """Refuse dates of which some have lost their format. Such a number may as well be a slip."""
        serials = serial_dates(spellings.values)
        if 0 < serials.count() < spellings.values.count():
            moments = parse_dates(spellings, self.date_order).fill_null(serials)
            if not spellings.strays(moments).any():
                chosen, name = serials.is_not_null(), spellings.name
                raise Invalid(
                    "mixed_column",
                    f"{spellings.first_cell(chosen)} is a number among dates "
                    f"({counted(spellings.rows(chosen), 'row')} like this); if it is a spreadsheet's way to "
                    f"write {spelling(serials.drop_nulls()[0])}, set types={name}:datetime; if not, correct "
                    "it",
                )

    def _categories(self, spellings: Spellings, missing: frozenset[str]) -> pl.Series:
        texts = spellings.texts
        absent = texts.is_in(missing)
        levels = only(texts, ~absent & (texts != ""))
        if absent.any() and levels.count():
            self._warn(
                "read_as_missing",
                f"{spellings.first_cell(absent)} was read as missing; "
                f"set types={spellings.name}:category if it is a category",
            )
        self._note_respellings(spellings, levels)
        return spellings.spread(levels)

    def _note_respellings(self, spellings: Spellings, levels: pl.Series) -> None:
        # Ids are mostly in one case, and too many to compare for nothing.
        if len(levels) > _MANY_LEVELS and not all(levels.str.contains(case).any() for case in _CASES):
            return
        if all_differ(folded := levels.str.to_lowercase()):
            return
        if (respelled := levels.is_first_distinct() & ~folded.is_first_distinct()).any():
            original = levels.filter(folded == folded.filter(respelled)[0])[0]
            self._warn(
                "similar_categories",
                f"{spellings.first_cell(respelled)} differs from {quoted(original)} only by letter case, "
                "and was kept as another category",
            )

    def _warn(self, code: str, message: str) -> None:
        self.warnings.append(Notice(code=code, message=message))


def _are_truths(spellings: Spellings) -> bool:
    values = spellings.values
    return values.count() > 0 and values.str.contains("^(?i)(true|false)$").all()


def _with_nans(spellings: Spellings, values: pl.Series) -> pl.Series:
    """Among numbers a written NaN stays one: as a target it is a failed calculation, not an absence."""
    if values.dtype.is_numeric() and (nans := spellings.texts.str.contains("(?i)^[+-]?nan$")).any():
        return values.cast(pl.Float64).set(nans, math.nan)
    return values


def _effect(spellings: Spellings, kind: ColumnType) -> str:
    unit = common_unit(spellings.values) if kind == "number" else None
    return f"drop the unit {quoted(unit)}" if unit else "read such cells as missing"


def _refuse_amounts(spellings: Spellings) -> None:
    """Refuse a column of numbers with one unit. Dropping it is the user's choice: 5% may mean 0.05."""
    values = spellings.values
    if values.count() < _MANY_AMOUNTS or (unit := common_unit(values)) is None:
        return
    amounts = have_unit(values)
    if 2 * amounts.sum() > values.count():
        raise Invalid(
            "mixed_column",
            f"{spellings.first_cell(amounts)} is a number with a unit; set types={spellings.name}:number "
            f"to drop the unit {quoted(unit)}, or set types={spellings.name}:category",
        )
