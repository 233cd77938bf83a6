"""What a user can say about a file that could be read in more than one way."""

from typing import Literal, cast, get_args

from pydantic import Field, field_validator

from ..errors import listed, quoted
from ..shapes import Asked
from .schema import ColumnType

DecimalMark = Literal["point", "comma"]
DateOrder = Literal["day_first", "month_first"]
FileFormat = Literal["csv", "json", "parquet", "arrow", "arrow_stream"]

SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "pipe": "|"}


class ReadOptions(Asked):
    """None is needed unless an error asks for it."""

    encoding: str = "utf-8"
    """The encoding of a text file, such as `windows-1252` or `utf-16`."""
    sheet: str | None = None
    """A workbook's sheet, by name or by number from 1."""
    separator: Literal["comma", "semicolon", "tab", "pipe"] | None = None
    """What stands between the cells of a line."""
    header_line: int | None = Field(default=None, ge=1)
    """The line that holds the column names, counted from 1 as editors do. Lines above it are skipped."""
    decimal: DecimalMark | None = None
    """Whether one and a half is written `1.5` or `1,5`."""
    date_order: DateOrder | None = None
    """Whether `01/02/2024` is the first of February or the second of January."""
    types: list[str] = Field(default=[])
    """Columns whose type is not to be inferred, each as `column:type`, such as `zip:category`."""

    @property
    def column_types(self) -> dict[str, ColumnType]:
        entries = (entry.rpartition(":") for entry in self.types)
        return {name: cast(ColumnType, kind) for name, _, kind in entries}

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str) -> str:
        try:
            "".encode(encoding)
        except LookupError, ValueError:
            raise ValueError(f"{quoted(encoding)} is not an encoding; try windows-1252 or utf-16") from None
        return encoding

    @field_validator("types")
    @classmethod
    def _known_types(cls, entries: list[str]) -> list[str]:
        for entry in entries:
            name, _, kind = entry.rpartition(":")
            if not name or kind not in get_args(ColumnType):
                raise ValueError(
                    f"{quoted(entry)} is not column:type, with a type from {listed(get_args(ColumnType))}"
                )
        return entries
