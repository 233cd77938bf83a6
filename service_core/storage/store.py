"""The database and the blobs of one installation."""

from contextlib import AbstractContextManager
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import unquote

import sqlalchemy as sa

from ..errors import Invalid
from . import database
from .bells import Bells, FileBells, PostgresBells
from .blobs import SCRATCH, Blobs


class Store:
    def __init__(self, data_dir: Path, database_url: str = "", storage_url: str = "") -> None:
        """What has no URL is kept in `data_dir`. Nothing is opened yet."""
        data_dir = data_dir.resolve()
        own = data_dir / "blobs"
        self.cache = data_dir / "cache"
        """This machine's copies of a bucket's blobs."""
        self.blobs = _blobs_at(storage_url, self.cache) if storage_url else Blobs(own)
        self.scratch = (self.cache if storage_url else own) / SCRATCH
        """For files in transit: on the data volume, since /tmp may be memory or read-only."""
        self._engine, self._writer = (
            database.postgres_engines(database_url)
            if database_url
            else database.sqlite_engines(data_dir / "giveortake.sqlite")
        )
        self.bells: Bells = PostgresBells(self._engine) if database_url else FileBells(data_dir / "bells")
        data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.scratch.mkdir(parents=True, exist_ok=True)

    @property
    def url(self) -> str:
        """The database's, password and all."""
        return self._engine.url.render_as_string(hide_password=False)

    def reading(self) -> sa.Connection:
        return self._engine.connect()

    def writing(self) -> AbstractContextManager[sa.Connection]:
        """A transaction that commits when the block ends without an error. See `database.lock`."""
        return self._writer.begin()

    def migrate(self) -> None:
        """Safe to run from several processes at once."""
        from .installation import pair, upgrade

        with self.writing() as connection:
            database.lock(connection, "migration")
            upgrade(connection)
            pair(connection, self.blobs)

    def close(self) -> None:
        self._engine.dispose()


def _blobs_at(url: str, cache: Path) -> Blobs:
    if url.startswith("s3://"):
        if not find_spec("s3fs"):
            raise Invalid("missing_extra", "--storage-url: S3 needs s3fs: pip install s3fs")
        from .bucket import Bucket

        return Bucket.at(url, cache)
    if url.startswith("file:///"):
        return Blobs(Path(unquote(url.removeprefix("file://"))))
    if url.startswith("/"):
        return Blobs(Path(url))
    raise Invalid(
        "invalid_storage_url", "--storage-url: write s3://BUCKET/PREFIX, or a folder's absolute path"
    )
