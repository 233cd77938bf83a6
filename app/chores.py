"""What each kind of process does in the background, and how many seconds apart."""

from collections.abc import Callable
from functools import partial

from service_core.storage import collecting, feedback
from service_core.storage.shelf import Shelf
from service_core.storage.store import Store

from .settings import Settings

Chores = list[tuple[float, Callable[[], object]]]


def api_chores(settings: Settings, store: Store, shelf: Shelf) -> Chores:
    forgetting = partial(feedback.forget, store, settings.feedback_days)
    return [(0.5, shelf.refresh), (30, shelf.reweigh), (60, forgetting), *_machine_chores(settings, store)]


def worker_chores(settings: Settings, store: Store) -> Chores:
    return [
        (5, partial(collecting.remove_due, store)),
        (3600, partial(collecting.note_strays, store)),
        (600, partial(collecting.forget_jobs, store, settings.job_days)),
        *_machine_chores(settings, store),
    ]


def _machine_chores(settings: Settings, store: Store) -> Chores:
    return [
        (1, partial(collecting.trim_cache, store, settings.disk_cache_mb * 2**20)),
        (600, partial(collecting.clear_scratch, store)),
    ]
