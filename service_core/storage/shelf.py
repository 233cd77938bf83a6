"""Predictors held in memory, so that a prediction touches neither database nor disk."""

import threading
from dataclasses import dataclass

from cachetools import LRUCache

from ..errors import NotFound
from ..models.upstream.servers import Upstreams
from ..predictors.predictor import Predictor, Served
from . import versions
from .store import Store
from .versions import Version


@dataclass(frozen=True)
class _Loaded:
    predictor: Predictor
    size: int


class Shelf:
    """Bundles never change, so only what a name points to can go stale: `refresh` reads that again."""

    def __init__(self, store: Store, max_bytes: int, upstreams: Upstreams) -> None:
        self._store = store
        self._upstreams = upstreams
        self._pointers: dict[tuple[str, int | None], Version] = {}
        # A bundle larger than the whole shelf is kept all the same, alone.
        self._bundles = LRUCache[str, _Loaded](max_bytes, lambda loaded: min(loaded.size, max_bytes))
        self._bundles_lock = threading.Lock()
        self._pointing = threading.Lock()
        self._loading = threading.Lock()

    def peek(self, name: str, number: int | None) -> Served | None:
        """The predictor, if it is in memory. Never waits on the database or the disk."""
        version = self._pointers.get((name, number))
        return self._held(version) if version else None

    def fetch(self, name: str, number: int | None) -> Served:
        """The predictor as the database has it now."""
        with self._pointing:
            version = self._pointers[name, number] = versions.get(self._store, name, number)
        return self._held(version) or self._load(version)

    def numbers(self, name: str) -> list[int]:
        return [found.version for found in versions.history(self._store, name)]

    def ping(self) -> None:
        """Raises unless the database answers."""
        versions.current(self._store, 1, None)

    def refresh(self) -> None:
        """Follow new versions, changes of the current one, and deletions."""
        with self._pointing:
            for pointer in list(self._pointers):
                try:
                    self._pointers[pointer] = versions.get(self._store, *pointer)
                except NotFound:
                    del self._pointers[pointer]
            with self._bundles_lock:
                for blob in set(self._bundles) - {version.blob for version in self._pointers.values()}:
                    del self._bundles[blob]

    def _held(self, version: Version) -> Served | None:
        with self._bundles_lock:
            loaded = self._bundles.get(version.blob)
        return Served(version.name, version.version, loaded.predictor) if loaded else None

    def _load(self, version: Version) -> Served:
        # One at a time, so that a burst of first requests loads a bundle once.
        with self._loading:
            if served := self._held(version):
                return served
            bundle = self._store.blobs.get(version.blob)
            predictor = Predictor.load(bundle, self._upstreams)
            with self._bundles_lock:
                self._bundles[version.blob] = _Loaded(predictor, len(bundle))
        return Served(version.name, version.version, predictor)
