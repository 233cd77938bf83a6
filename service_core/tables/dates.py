"""Dates and times as people write them."""

import re
from collections.abc import Iterable
from datetime import datetime

import polars as pl

from ..errors import Invalid
from .options import DateOrder
from .spellings import Spellings, only

MOMENT = pl.Datetime("us")
SERIAL_ZERO = datetime(1899, 12, 30)
"""The day from which spreadsheets count."""

# Each shape is a pattern and the formats that it may be in. Without the pattern, `%Y` would take `24`.
Shapes = dict[str, list[str]]

_CERTAIN: Shapes = {
    r"^\d{4}[-/.]\d\d?[-/.]\d": ["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d"],
    r"^\d\d?\.\d\d?\.\d{4}": ["%d.%m.%Y"],
    r"^\d\d?[- ][A-Za-z]{3,9}[- ]\d{4}": ["%d %B %Y", "%d-%B-%Y"],
    r"^\d\d?[- ][A-Za-z]{3,9}[- ]\d\d(\D|$)": ["%d %B %y", "%d-%B-%y"],
    r"^[A-Za-z]{3,9} \d\d?,? \d{4}": ["%B %d, %Y", "%B %d %Y"],
}
_BY_ORDER: dict[DateOrder, Shapes] = {
    "day_first": {
        r"^\d\d?[-/]\d\d?[-/]\d{4}": ["%d/%m/%Y", "%d-%m-%Y"],
        r"^\d\d?/\d\d?/\d\d(\D|$)": ["%d/%m/%y"],
    },
    "month_first": {
        r"^\d\d?[-/]\d\d?[-/]\d{4}": ["%m/%d/%Y", "%m-%d-%Y"],
        r"^\d\d?/\d\d?/\d\d(\D|$)": ["%m/%d/%y"],
    },
}
_CLOCKS = [
    "",
    *(
        f"{gap}{clock}{zone}"
        for gap in ("T", " ")
        for clock in ("%H:%M:%S%.f", "%H:%M", "%I:%M:%S %p", "%I:%M %p")
        for zone in ("", "%#z", " UTC")
    ),
]
_PLAIN = {
    "0000-00-00": "%Y-%m-%d",
    "0000-00-00 00:00:00": "%Y-%m-%d %H:%M:%S",
    "0000-00-00T00:00:00": "%Y-%m-%dT%H:%M:%S",
    "0000-00-00T00:00:00Z": "%Y-%m-%dT%H:%M:%SZ",
}
_TRIAL_SIZE = 50


def plain_date_format(cells: Iterable[str]) -> str | None:
    """The format of cells that are all in one ISO form, as programs write them."""
    forms = {re.sub("[0-9]", "0", cell) for cell in cells if cell}
    return _PLAIN.get(forms.pop()) if len(forms) == 1 else None


def plain_dates(texts: pl.Expr, format: str) -> pl.Expr:
    """Null for a text that is not in just this `plain_date_format`."""
    length = next(len(form) for form in _PLAIN if _PLAIN[form] == format)
    # `%Y` would also take a year of fewer digits, or with a sign.
    fits = (texts.str.len_bytes() == length) & texts.str.contains("^[0-9]{4}-")
    return pl.when(fits).then(texts.str.to_datetime(format, time_unit="us", strict=False, cache=False))


def parse_dates(spellings: Spellings, order: DateOrder | None) -> pl.Series:
    """Times in UTC, and null where a text is not one. With no `order`, the column has to prove its own."""
    texts = spellings.values
    order = order or proved_order(spellings) or "day_first"
    return _parse(texts, _CERTAIN).fill_null(_parse(texts, _BY_ORDER[order]))


def serial_dates(texts: pl.Series) -> pl.Series:
    """The times that a spreadsheet means by numbers of five digits, up to 2119. Null for any other text."""
    serials = only(texts, texts.str.contains("^[1-7][0-9]{4}([.,][0-9]+)?$"))
    days = serials.str.replace(",", ".", literal=True).cast(pl.Float64)
    milliseconds = (days * 86_400_000).round().cast(pl.Int64)
    return (milliseconds * 1_000).cast(pl.Duration("us")) + SERIAL_ZERO


def proved_order(spellings: Spellings) -> DateOrder | None:
    """The order under which more of the texts are dates, or None if it makes no difference."""
    day_first, month_first = (_parse(spellings.values, shapes) for shapes in _BY_ORDER.values())
    if day_first.count() != month_first.count():
        return "day_first" if day_first.count() > month_first.count() else "month_first"
    if (differs := day_first != month_first).any():
        raise Invalid(
            "ambiguous_date",
            f"{spellings.first_cell(differs)} may have the day or the month first; "
            "set date_order=day_first or date_order=month_first",
        )
    return None


def _parse(texts: pl.Series, shapes: Shapes) -> pl.Series:
    moments = pl.Series(dtype=MOMENT).extend_constant(None, len(texts))
    for pattern, days in shapes.items():
        fits = texts.str.contains(pattern)
        formats = (day + clock for day in days for clock in _CLOCKS)
        untried = list(formats) if fits.any() else []
        # A column seldom has more than one format, so each is tried on a few values before all of them.
        while untried and (left := fits & moments.is_null()).any():
            trial = texts.filter(left).head(_TRIAL_SIZE)
            found = next((format for format in untried if _strptime(trial, format).count()), None)
            if found is None:
                break
            untried.remove(found)
            moments = moments.fill_null(_strptime(only(texts, left), found))
    return moments


def _strptime(texts: pl.Series, format: str) -> pl.Series:
    moments = texts.str.to_datetime(format, time_unit="us", time_zone="UTC", strict=False, cache=False)
    return moments.dt.replace_time_zone(None)
