"""How large a table may be. A small compressed or sparse file can unpack to any size."""

from ..errors import TooLarge

MAX_ROWS = 20_000_000
MAX_COLUMNS = 25_000
MAX_CELLS = 250_000_000
MAX_WORKBOOK_MB = 256


def most_rows(columns: int) -> int:
    """How many rows a table this wide may have."""
    return min(MAX_ROWS, MAX_CELLS // max(columns, 1))


def check_size(rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise TooLarge("table_too_large", f"the table has {columns:,} columns; the limit is {MAX_COLUMNS:,}")
    if rows > most_rows(columns):
        raise TooLarge(
            "table_too_large",
            f"the table has more than {most_rows(columns):,} rows; "
            f"the limits are {MAX_ROWS:,} rows and {MAX_CELLS:,} cells",
        )
