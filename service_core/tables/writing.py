"""Writes a table a piece at a time, in any format."""

import json
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import polars as pl
from arro3.core import RecordBatch, RecordBatchReader
from arro3.io import read_ipc_stream, write_ipc, write_ipc_stream, write_parquet

from .columns import widen
from .frames import as_printed
from .options import FileFormat

METADATA_KEY = "giveortake"
_ROW_GROUP = 2**17
# What a spreadsheet takes for the start of a formula, with the full-width forms of East Asian ones.
_FORMULA = r"^([\t\r\n]|\s*[=+@\-\uff1d\uff0b\uff20\uff0d])"
_HARMLESS = r"^\s*[+-]([0-9.,]+([eE][+-]?[0-9]+)?)?\s*$"

About = Mapping[str, Any]


class Writer(Protocol):
    """Takes one piece or more. It may put other files beside its own."""

    def add(self, piece: pl.DataFrame) -> None: ...

    def finish(self, about: About) -> None:
        """`about` goes into the file, if the format has a place for it."""


def as_stored(piece: pl.DataFrame) -> pl.DataFrame:
    """With only the types that a dataset holds."""
    return pl.DataFrame([_as_json_text(each) if each.dtype.is_nested() else widen(each) for each in piece])


def _as_json_text(column: pl.Series) -> pl.Series:
    cells = column.alias("x").to_frame().to_struct(column.name).struct.json_encode()
    return cells.str.strip_prefix('{"x":').str.strip_suffix("}").set(column.is_null(), None)


class _Csv:
    def __init__(self, path: Path) -> None:
        self._path = path

    def add(self, piece: pl.DataFrame) -> None:
        texts = [
            _as_json_text(column) if column.dtype.is_nested() else as_printed(column) for column in piece
        ]
        with self._path.open("ab") as file:
            if not file.tell():
                names = _defused(pl.Series(piece.columns)).to_list()
                pl.DataFrame([names], orient="row").write_csv(file, include_header=False)
            pl.DataFrame(list(map(_defused, texts))).write_csv(file, include_header=False)

    def finish(self, about: About) -> None:
        """There is no place for it."""


class _Json:
    def __init__(self, path: Path) -> None:
        self._path, self._comma = path, b""
        path.write_bytes(b'{"results":[')

    def add(self, piece: pl.DataFrame) -> None:
        if piece.height:
            objects = pl.DataFrame(list(map(as_printed, piece))).write_json()
            with self._path.open("ab") as file:
                file.write(self._comma + objects.encode()[1:-1])
            self._comma = b","

    def finish(self, about: About) -> None:
        with self._path.open("ab") as file:
            file.write(b"]," + json.dumps(about, separators=(",", ":")).encode()[1:])


class _Columnar:
    """Pieces wait on disk: the schema comes first, and only the last piece settles its types and metadata.

    Polars can neither add to a file nor write Arrow's metadata, so arro3 does the writing.
    """

    def __init__(self, path: Path, write: Callable[[RecordBatchReader, Path], None]) -> None:
        self._path, self._write = path, write
        self._waiting: list[Path] = []
        self._empty: list[pl.DataFrame] = []

    def add(self, piece: pl.DataFrame) -> None:
        self._empty = [pl.concat([*self._empty, piece.clear()], how="vertical_relaxed")]
        if piece.height:
            self._waiting.append(self._path.with_suffix(f".{len(self._waiting)}"))
            piece.write_ipc_stream(self._waiting[-1])

    def finish(self, about: About) -> None:
        schema = _as_arrow(self._empty[0]).schema.with_metadata({METADATA_KEY: json.dumps(about)})
        batches = (batch.with_schema(schema) for batch in self._batches())
        self._write(RecordBatchReader.from_batches(schema, batches), self._path)

    def _batches(self) -> Iterator[RecordBatch]:
        for path in self._waiting:
            piece = pl.concat([*self._empty, pl.read_ipc_stream(path)], how="vertical_relaxed")
            path.unlink()
            yield from _as_arrow(piece)


def _as_arrow(frame: pl.DataFrame) -> RecordBatchReader:
    """Without string views, which many readers lack."""
    return read_ipc_stream(frame.write_ipc_stream(None, compat_level=pl.CompatLevel.oldest()).getvalue())


def _write_parquet(batches: RecordBatchReader, path: Path) -> None:
    metadata = batches.schema.metadata_str
    write_parquet(
        batches, path, compression="zstd(1)", max_row_group_size=_ROW_GROUP, key_value_metadata=metadata
    )


def _defused(column: pl.Series) -> pl.Series:
    """With an apostrophe before text that a spreadsheet would run."""
    if column.dtype != pl.String or not (suspect := column.str.contains(_FORMULA)).any():
        return column
    formulas = (suspect & ~column.str.contains(_HARMLESS)).fill_null(False)
    return ("'" + column).zip_with(formulas, column).alias(column.name)


WRITERS: dict[FileFormat, Callable[[Path], Writer]] = {
    "csv": _Csv,
    "json": _Json,
    "parquet": partial(_Columnar, write=_write_parquet),
    "arrow": partial(_Columnar, write=write_ipc),
    "arrow_stream": partial(_Columnar, write=write_ipc_stream),
}
