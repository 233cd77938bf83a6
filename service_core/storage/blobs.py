"""Files named by the hash of their content, in a folder that may be shared between machines.

A blob's key is `folder/sha256`. A folder has one owner (a dataset, a predictor version, a job), so
deleting the owner deletes the bytes, with no references to count. No part of a key comes from a user.
"""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from ..errors import Unavailable
from .outages import as_outage

SCRATCH = "incoming"


@dataclass(frozen=True)
class Blobs:
    root: Path
    """Never created here: if it has gone, a volume is not mounted, and that is an outage."""

    def write(self, folder: str, fill: Callable[[Path], object]) -> str:
        """Have `fill` write a file, and return its key once the file would survive a power cut."""
        with self._draft() as draft:
            fill(draft)
            key = f"{folder}/{file_digest(draft)}"
            self._keep(draft, key)
        return key

    def put(self, folder: str, content: bytes) -> str:
        return self.write(folder, lambda path: path.write_bytes(content))

    def path(self, key: str) -> Path:
        """Where to read the blob, once its content is seen to match its name."""
        with as_outage(OSError):
            if not self._has_sound(key):
                self.root.stat()
                raise damaged(key)
        return self.root / key

    def get(self, key: str) -> bytes:
        content = self._read(key)
        if content is None or hashlib.sha256(content).hexdigest() != digest_of(key):
            raise damaged(key)
        return content

    def remove(self, folder: str) -> None:
        with as_outage(OSError):
            self.root.stat()
            remove_tree(self.root / folder)

    def folders(self) -> list[str]:
        with as_outage(OSError):
            return [path.name for path in self.root.iterdir()]

    def create(self) -> None:
        """Make the place where a new installation's blobs go."""
        with as_outage(OSError):
            self.root.mkdir(parents=True, exist_ok=True)

    @contextmanager
    def _draft(self) -> Iterator[Path]:
        with as_outage(OSError):
            (self.root / SCRATCH).mkdir(exist_ok=True)
            with tempfile.TemporaryDirectory(dir=self.root / SCRATCH) as unfinished:
                yield Path(unfinished, "draft")

    def _keep(self, draft: Path, key: str) -> None:
        _flush(draft)
        (self.root / folder_of(key)).mkdir(exist_ok=True)
        draft.replace(self.root / key)
        _flush(self.root / folder_of(key))
        _flush(self.root)

    def _read(self, key: str) -> bytes | None:
        with as_outage(OSError):
            with suppress(FileNotFoundError):
                return (self.root / key).read_bytes()
            self.root.stat()
        return None

    def _has_sound(self, key: str) -> bool:
        try:
            return file_digest(self.root / key) == digest_of(key)
        except FileNotFoundError:
            return False


def damaged(key: str) -> Unavailable:
    return Unavailable(
        "damaged_storage", f"the stored file {key} is missing or damaged; restore it from a backup"
    )


def folder_of(key: str) -> str:
    return key.partition("/")[0]


def digest_of(key: str) -> str:
    return key.partition("/")[2]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def remove_tree(path: Path) -> None:
    # Another process may be removing it too, and then either can miss a file.
    while path.exists():
        with suppress(FileNotFoundError):
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink()


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
