"""Numbers as people write them: with either decimal mark, thousands grouped, and sometimes a unit."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import polars as pl

from ..errors import Invalid
from .cells import MISSING_WORDS
from .grid import Grid
from .options import DecimalMark
from .spellings import Spellings, only


@dataclass(frozen=True)
class Notation:
    mark: str
    grouping: str

    def matches(self, texts: pl.Series) -> pl.Series:
        group, mark = f"[{self.grouping}]", f"[{self.mark}]"
        whole = rf"([0-9]+|[1-9][0-9]{{0,2}}({group}[0-9]{{3}})+)"
        return texts.str.contains(
            rf"(?i)^[+-]?(({whole}({mark}[0-9]*)?|{mark}[0-9]+)(e[+-]?[0-9]+)?|inf|infinity)$"
        )

    def parse(self, texts: pl.Series) -> pl.Series:
        plain = only(texts, self.matches(texts)).str.replace_all(f"[{self.grouping}]", "")
        plain = plain.str.replace(self.mark, ".", literal=True)
        whole = plain.cast(pl.Int64, strict=False)
        return whole if whole.null_count() == plain.null_count() else plain.cast(pl.Float64, strict=False)


_NOTATIONS: dict[DecimalMark, Notation] = {
    "point": Notation(".", ", '\u2019"),
    "comma": Notation(",", ". '\u2019"),
}

_NO_NUMBER = {"", None, *MISSING_WORDS}
_INTEGER = re.compile(r"-?(0|[1-9][0-9]*)")
_DECIMAL = re.compile(r"-?(?:[0-9]*+\.)?[0-9]++(?:[eE][+-]?[0-9]++)?")
_MAYBE_THOUSANDS = re.compile(r"-?[1-9][0-9]{0,2}\.[0-9]{3}")
_FIGURES = r"[+-]?[0-9]([0-9.,' ]*[0-9])?"
_WITH_UNIT = rf"^-?(\p{{Sc}}|[A-Z]{{3}} ) ?{_FIGURES}$|^{_FIGURES} ?[\p{{L}}\p{{Sc}}%°][\p{{L}}/²³]{{0,9}}$"


def plain_number_type(cells: Iterable[str], decimal: DecimalMark | None) -> pl.DataType | None:
    """The type of cells that are all numbers as programs write them, and cannot be read another way."""
    written = set(cells) - _NO_NUMBER
    if all(map(_INTEGER.fullmatch, written)):
        return pl.Int64()
    if decimal == "comma" or not all(map(_DECIMAL.fullmatch, written)):
        return None
    proves_point = any("." in cell and not _MAYBE_THOUSANDS.fullmatch(cell) for cell in written)
    return pl.Float64() if proves_point else None


@dataclass(frozen=True)
class DecimalHabit:
    """What is known of one file's decimal mark, which `1,234` and `1.234` do not show by themselves."""

    named: DecimalMark | None
    proved: frozenset[DecimalMark]
    """The marks that some column of the file proves."""
    doubts_points: bool

    @classmethod
    def of(cls, grid: Grid, columns: Iterable[Spellings], named: DecimalMark | None) -> DecimalHabit:
        proved = {mark for column in columns if (mark := proved_mark(column.values))}
        if any(dtype.is_float() for dtype in grid.frame.dtypes):
            proved.add("point")
        return cls(named, frozenset(proved), grid.suggests_decimal_comma)

    def parse(self, spellings: Spellings, unit: str | None = None) -> pl.Series:
        """The numbers, and null where a text is not one."""
        texts, mark = _bare(spellings.values, unit), self.mark(spellings, unit)
        numbers = _NOTATIONS[mark or "point"].parse(texts)
        if mark is None and (differs := numbers != _NOTATIONS["comma"].parse(texts)).any():
            raise Invalid(
                "ambiguous_number",
                f"{spellings.first_cell(differs)} may have a decimal mark or a thousands separator; "
                "set decimal=point or decimal=comma",
            )
        return numbers

    def mark(self, spellings: Spellings, unit: str | None) -> DecimalMark | None:
        return self.named or proved_mark(texts := _bare(spellings.values, unit)) or self._likely_mark(texts)

    def _likely_mark(self, texts: pl.Series) -> DecimalMark | None:
        if len(self.proved) == 1:
            return next(iter(self.proved))
        return None if self.doubts_points or texts.str.contains(",", literal=True).any() else "point"


def are_codes(texts: pl.Series) -> bool:
    """Whether these are digits of which some keep a leading zero, as postcodes do and amounts do not."""
    return texts.str.contains("^0[0-9]+$").any() and not texts.str.contains("^-|^[0-9]*[.,][0-9]+$").any()


def common_unit(texts: pl.Series) -> str | None:
    """The unit or currency that some of `texts` carry, when there is just one."""
    units = texts.filter(have_unit(texts)).str.replace(f"^-|{_FIGURES}", "")
    units = units.str.replace(_FIGURES, "").str.strip_chars().unique()
    return units[0] if len(units) == 1 else None


def have_unit(texts: pl.Series) -> pl.Series:
    return texts.str.contains(_WITH_UNIT)


def _bare(texts: pl.Series, unit: str | None) -> pl.Series:
    """Without the unit, and with a plain minus for a typographer's and for an accountant's brackets."""
    if unit:
        texts = texts.str.replace(f" ?{pl.escape_regex(unit)} ?", "")
    return texts.str.replace(r"^(?:−(.*)|\(([0-9.,' ]+)\))$", "-${1}${2}")


def shows_mark(texts: pl.Series) -> pl.Series:
    """Whether the decimal mark matters to each."""
    return texts.str.contains("[.,]")


def proved_mark(texts: pl.Series) -> DecimalMark | None:
    """The mark under which more of `texts` are numbers, unless too few are for it to mean anything."""
    if not texts.str.contains("[.,][0-9]").any():
        return None
    fits = {mark: notation.matches(texts).sum() for mark, notation in _NOTATIONS.items()}
    best = max(fits, key=fits.__getitem__)
    return best if fits[best] > min(fits.values()) and 2 * fits[best] > texts.count() else None
