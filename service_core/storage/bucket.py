"""Blobs in an S3-compatible bucket. Those that are read as files are copied to a cache on this machine."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Self
from urllib.parse import parse_qsl, unquote, urlsplit

import s3fs
from aiobotocore.session import AioSession

from ..errors import Invalid
from .blobs import Blobs, damaged, digest_of, file_digest, folder_of, remove_tree
from .outages import as_outage

_PLACE = re.compile(r"[\w.-]+(/[\w.=-]+)*")
_PATIENCE = {"connect_timeout": 3, "read_timeout": 20, "retries": {"total_max_attempts": 2}}
# Many servers other than Amazon's refuse its newer checksums, and a blob's name checks it anyway.
_CHECKSUMS = dict.fromkeys(("request_checksum_calculation", "response_checksum_validation"), "when_required")

# Read on import, S3's description is shared by every process that the fork server starts.
_SESSION = AioSession()
for _part in ("service-2", "endpoint-rule-set-1"):
    _SESSION.get_component("data_loader").load_service_model("s3", _part)
_SESSION.get_component("data_loader").load_data_with_path("endpoints")


@dataclass(frozen=True)
class Account:
    """What is None comes from the `AWS_…` variables."""

    endpoint: str | None
    region: str | None
    key: str | None = field(repr=False)
    secret: str | None = field(repr=False)


@dataclass(frozen=True)
class Bucket(Blobs):
    """`root` is the cache."""

    place: str
    account: Account

    @classmethod
    def at(cls, url: str, cache_folder: Path) -> Self:
        with suppress(ValueError):
            parts = urlsplit(url)
            options = dict(parse_qsl(parts.query))
            place = (parts.netloc.rpartition("@")[2] + parts.path).rstrip("/")
            key, secret = (unquote(each) if each else None for each in (parts.username, parts.password))
            account = Account(options.pop("endpoint", None), options.pop("region", None), key, secret)
            if _PLACE.fullmatch(place) and not options and not parts.fragment and bool(key) == bool(secret):
                return cls(cache_folder, place, account)
        raise Invalid(
            "invalid_storage_url",
            "--storage-url: write s3://[KEY:SECRET@]BUCKET[/PREFIX][?endpoint=URL&region=NAME], with the "
            "secret's punctuation percent-encoded",
        )

    def path(self, key: str) -> Path:
        path = self.root / key
        with as_outage(OSError), suppress(FileNotFoundError):
            # Marked as used first, so that it is not evicted while it is checked and opened.
            os.utime(path)
            if self._has_sound(key):
                return path
        with self._draft() as draft:
            with self._files() as files, suppress(FileNotFoundError):
                files.get_file(f"{self.place}/{key}", str(draft))
            if not draft.exists() or file_digest(draft) != digest_of(key):
                raise damaged(key)
            (self.root / folder_of(key)).mkdir(exist_ok=True)
            return draft.replace(path)

    def remove(self, folder: str) -> None:
        with as_outage(OSError):
            remove_tree(self.root / folder)
        with self._files() as files:
            for name in self._list(f"{self.place}/{folder}"):
                files.rm_file(name)

    def folders(self) -> list[str]:
        return [name.rpartition("/")[2] for name in self._list(self.place)]

    def create(self) -> None:
        with self._files() as files:
            if not files.exists(bucket := self.place.partition("/")[0]):
                # S3 refuses to be told its default region.
                region = self.account.region
                files.mkdir(bucket, region_name=None if region == "us-east-1" else region)

    def _keep(self, draft: Path, key: str) -> None:
        with self._files() as files:
            files.put_file(str(draft), f"{self.place}/{key}")

    def _read(self, key: str) -> bytes | None:
        with self._files() as files, suppress(FileNotFoundError):
            content: bytes = files.cat_file(f"{self.place}/{key}")
            return content
        return None

    def _list(self, place: str) -> list[str]:
        with self._files() as files, suppress(FileNotFoundError):
            return [name.rstrip("/") for name in files.ls(place, detail=False)]
        return []

    @contextmanager
    def _files(self) -> Iterator[s3fs.S3FileSystem]:
        # s3fs, botocore and aiohttp each have errors of their own.
        with as_outage(Exception):
            yield _connect(self.account)


@cache
def _connect(account: Account) -> s3fs.S3FileSystem:
    files = s3fs.S3FileSystem(
        session=_SESSION,
        key=account.key,
        secret=account.secret,
        endpoint_url=account.endpoint,
        config_kwargs=_PATIENCE | _CHECKSUMS | {"region_name": account.region},
        use_listings_cache=False,
        skip_instance_cache=True,
    )
    files.retries = 2
    return files
