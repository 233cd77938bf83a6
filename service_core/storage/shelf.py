"""Predictors held in memory, so that a prediction touches neither database nor disk."""

import threading
from dataclasses import dataclass, replace

from cachetools import Cache, LRUCache

from ..models.upstream.servers import Upstreams
from ..predictors.predictor import Predictor
from ..predictors.served import Served, Standing
from . import versions, watches
from .resources import Version
from .store import Store
from .weights import loaded_size, weigh


@dataclass
class _Loaded:
    served: Served
    size: int


class Shelf:
    """Bundles never change. What a name points to, and a version's standing, can: `refresh` reads those."""

    def __init__(self, store: Store, max_bytes: int, upstreams: Upstreams) -> None:
        self._store = store
        self._upstreams = upstreams
        self._pointers: dict[versions.Pointer, Version] = {}
        # A bundle larger than the whole shelf is kept all the same, alone.
        self._bundles = LRUCache[str, _Loaded](max_bytes, lambda loaded: min(loaded.size, max_bytes))
        self._bundles_lock = threading.Lock()
        self._pointing = threading.Lock()
        self._loading = threading.Lock()

    def peek(self, name: str, number: int | None) -> Served | None:
        """The predictor, if it is in memory. Never waits on the database or the disk."""
        version = self._pointers.get((name, number)) or self._pointers.get((name, None))
        return self._held(version) if version and number in (None, version.version) else None

    def fetch(self, name: str, number: int | None) -> Served:
        """The predictor as the database has it now."""
        # In an outage, requests then fail side by side, and not each in its turn at the lock.
        self.ping()
        with self._pointing:
            version = self._pointers[name, number] = versions.get(self._store, name, number)
        if not (served := self._held(version)):
            return self._load(version)
        self._catch_up([version.blob])
        return self._held(version) or served

    def advance(self, standing: Standing) -> None:
        """Serve by this standing, unless a later one has overtaken it."""
        with self._bundles_lock:
            if (loaded := self._bundles.get(standing.bundle)) and standing.revision > loaded.served.revision:
                loaded.served = replace(loaded.served, standing=standing)

    def numbers(self, name: str) -> list[int]:
        return [found.version for found in versions.history(self._store, name)]

    def ping(self) -> None:
        """Raises unless the database answers."""
        with self._store.reading() as connection:
            connection.exec_driver_sql("SELECT 1 FROM installation").all()

    def refresh(self) -> None:
        """Follow new versions, changes of the current one, deletions, and feedback that others took."""
        with self._pointing:
            if not self._pointers:
                return
            self._pointers = versions.pointed_at(self._store, self._pointers)
            with self._bundles_lock:
                for blob in set(self._bundles) - {version.blob for version in self._pointers.values()}:
                    del self._bundles[blob]
                blobs = list(self._bundles)
        self._catch_up(blobs)

    def reweigh(self) -> None:
        """Count what predictors have derived since they were loaded, and evict others to make room for it."""
        with self._bundles_lock:
            held = {blob: Cache.__getitem__(self._bundles, blob) for blob in self._bundles}
        for blob, loaded in held.items():
            size = weigh(loaded.served.predictor)
            with self._bundles_lock:
                if size > loaded.size and blob in self._bundles:
                    self._bundles[blob] = replace(self._bundles[blob], size=size)

    def _catch_up(self, blobs: list[str]) -> None:
        with self._bundles_lock:
            # `Cache`'s own lookup does not count as a use.
            held = {
                blob: Cache.__getitem__(self._bundles, blob).served.revision
                for blob in blobs
                if blob in self._bundles
            }
        for standing in watches.newer(self._store, held) if held else ():
            self.advance(standing)

    def _held(self, version: Version) -> Served | None:
        with self._bundles_lock:
            loaded = self._bundles.get(version.blob)
        return loaded.served if loaded else None

    def _load(self, version: Version) -> Served:
        # One at a time, so that a burst of first requests loads a bundle once.
        with self._loading:
            if served := self._held(version):
                return served
            bundle = self._store.blobs.get(version.blob)
            predictor = Predictor.load(bundle, self._upstreams)
            # Before it is on the shelf, so that no answer claims a guarantee that an alarm has withdrawn.
            (standing,) = watches.newer(self._store, {version.blob: 0}) or [Standing(bundle=version.blob)]
            served = Served(version.name, version.version, predictor, standing)
            size = loaded_size(predictor, bundle)
            with self._bundles_lock:
                self._bundles[version.blob] = _Loaded(served, size)
        return served
