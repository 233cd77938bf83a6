"""Reading, listing and deleting what the service stores; and the datasets and predictors among that."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar
from uuid import uuid4

import httpx
from pydantic import BaseModel, JsonValue
from pydantic_core import to_json

from service_core.errors import listed, quoted
from service_core.storage.resources import Dataset, Version
from service_core.tables.options import FileFormat, ReadOptions

from .asking import address, checked
from .connection import Connection
from .errors import ServiceError
from .tables import Table, as_body

if TYPE_CHECKING:
    from service_core.predictors.description import Description

File = str | os.PathLike[str]

_FORMATS: dict[str, FileFormat] = {
    ".csv": "csv",
    ".json": "json",
    ".parquet": "parquet",
    ".arrow": "arrow",
    ".feather": "arrow",
    ".arrows": "arrow_stream",
}


def format_for(file: File) -> FileFormat:
    if not (form := _FORMATS.get(Path(file).suffix.lower())):
        raise ServiceError(
            "unknown_format", f"{quoted(Path(file).name)} must end in one of {listed(_FORMATS)}"
        )
    return form


@contextmanager
def replacing(file: File) -> Iterator[Path]:
    """A draft that takes the place of `file` only once it is whole."""
    final = Path(file).expanduser()
    final.parent.stat()
    draft = final.with_name(f".{uuid4().hex}.part")
    try:
        yield draft
        draft.replace(final)
    finally:
        draft.unlink(missing_ok=True)


class Collection[Shown: BaseModel]:
    _route: ClassVar[str]
    _item: type[Shown]

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def __iter__(self) -> Iterator[Shown]:
        """All of them, fetched a page at a time."""
        query: dict[str, str] = {}
        while True:
            page = self._connection.send("GET", address(self._route), query=query).json()
            yield from map(self._item.model_validate, page["items"])
            if not page["next"]:
                return
            query = dict(httpx.URL(page["next"]).params)

    def delete(self, key: str, /) -> None:
        self._connection.send("DELETE", address(self._route, key))


class Records[Shown: BaseModel](Collection[Shown]):
    """Things with an id, listed newest first."""

    def get(self, key: str, /) -> Shown:
        return self._connection.read(self._item, "GET", address(self._route, key))


class Datasets(Records[Dataset]):
    _route, _item = "datasets", Dataset

    def upload(self, table: Table, **reading: Any) -> Dataset:
        """`reading` are the fields of `ReadOptions`."""
        query = checked(ReadOptions, reading)
        return self._connection.read(Dataset, "POST", "/datasets", body=as_body(table), query=query)

    def rows(self, key: str, /, limit: int = 10, offset: int = 0) -> list[dict[str, JsonValue]]:
        """As they were understood."""
        window = {"limit": limit, "offset": offset}
        return list(
            self._connection.send("GET", address("datasets", key, "rows"), query=window).json()["rows"]
        )

    def download(self, key: str, /, file: File) -> None:
        """In the format that the file's ending names."""
        query = {"format": format_for(file)}
        with replacing(file) as draft:
            self._connection.send("GET", address("datasets", key, "file"), query=query, into=draft)


class Predictors(Collection[Version]):
    _route, _item = "predictors", Version

    def get(self, name: str, /, version: int | None = None) -> Description:
        return self._described("GET", address("predictors", name), query={"version": version})

    def delete_version(self, name: str, /, version: int) -> None:
        self._connection.send("DELETE", address("predictors", name, "versions", version))

    def make_current(self, name: str, /, version: int) -> Description:
        body = to_json({"version": version})
        return self._described("PUT", address("predictors", name, "current"), body=body)

    def download_bundle(self, name: str, /, file: File, version: int | None = None) -> None:
        with replacing(file) as draft:
            path = address("predictors", name, "bundle")
            self._connection.send("GET", path, query={"version": version}, into=draft)

    def upload_bundle(self, name: str, /, file: File) -> Description:
        """Add it under this name, as the current version."""
        path = address("predictors", name, "bundle")
        return self._described("POST", path, body=Path(file).expanduser())

    def _described(self, method: str, path: str, **request: Any) -> Description:
        from service_core.predictors.description import Description

        return self._connection.read(Description, method, path, **request)
