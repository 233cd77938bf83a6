"""Files named by the hash of their content.

A blob's key is `folder/sha256`. A folder has one owner (a dataset, a predictor version, a job), so
deleting the owner deletes the bytes, with no references to count. No part of a key comes from a user.
"""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ..errors import Unavailable


@dataclass(frozen=True)
class Blobs:
    root: Path

    def write(self, folder: str, fill: Callable[[Path], object]) -> str:
        """Have `fill` write a file, and return its key once the file would survive a power cut."""
        directory = self.root / folder
        directory.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=directory) as unfinished:
            draft = Path(unfinished, "draft")
            fill(draft)
            _flush(draft)
            key = f"{folder}/{file_digest(draft)}"
            draft.replace(self.root / key)
        _flush(directory)
        _flush(self.root)
        return key

    def put(self, folder: str, content: bytes) -> str:
        return self.write(folder, lambda path: path.write_bytes(content))

    def path(self, key: str) -> Path:
        """Where to read the blob, once its content is seen to match its name."""
        path = self.root / key
        if not path.exists() or file_digest(path) != digest_of(key):
            raise Unavailable(
                "damaged_storage", f"the stored file {key} is missing or damaged; restore it from a backup"
            )
        return path

    def get(self, key: str) -> bytes:
        return self.path(key).read_bytes()

    def remove(self, folder: str) -> None:
        with suppress(FileNotFoundError):
            shutil.rmtree(self.root / folder)

    def scratch_folder(self) -> Path:
        """For files in transit: on the data volume, since /tmp may be memory or read-only."""
        directory = self.root / "incoming"
        directory.mkdir(parents=True, exist_ok=True)
        return directory


def folder_of(key: str) -> str:
    return key.partition("/")[0]


def digest_of(key: str) -> str:
    return key.partition("/")[2]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
