"""Starting on what is there, and collecting what nothing reads."""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import timedelta

import pytest

from service_core.errors import Conflict, NotFound, Unavailable
from service_core.storage import collecting, datasets, jobs, layout
from service_core.storage.datasets import NewDataset
from service_core.storage.store import Store


@pytest.fixture
def store(tmp_path):
    with closing(Store(tmp_path / "data", storage_url=str(tmp_path / "shared"))) as store:
        store.migrate()
        yield store


def record(store, blob):
    with store.writing() as connection:
        return NewDataset(rows=1, columns=[], blob=blob).insert(connection, layout.new_id("ds")).id


def new_job(store):
    with store.writing() as connection:
        return jobs.insert(connection, layout.new_id("job"), "calibration", "{}", 1, None).id


def test_many_starts_at_once_make_one_installation(tmp_path):
    def start(_):
        with closing(Store(tmp_path)) as store:
            store.migrate()

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(start, range(6)))
    assert len(list(tmp_path.glob("blobs/installation/*"))) == 1


def test_data_from_a_newer_release_is_refused_untouched(store, tmp_path):
    with store.writing() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '99'")

    def contents():
        store.close()
        return {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}

    before = contents()
    with pytest.raises(Conflict, match="newer release"):
        store.migrate()
    assert contents() == before


def test_a_database_and_a_storage_that_are_not_a_pair_are_refused(store, tmp_path):
    record(store, store.blobs.put(layout.new_id("ds"), b"rows"))
    for stranger in (Store(tmp_path / "other", storage_url=str(store.blobs.root)), Store(tmp_path / "data")):
        stranger.blobs.create()
        with closing(stranger), pytest.raises(Conflict, match="same --database-url and --storage-url"):
            stranger.migrate()


def test_only_what_stays_without_an_owner_is_collected(store):
    job, stray, slow, kept = new_job(store), *(layout.new_id("ds") for _ in range(3))
    blobs = {
        each: store.blobs.put(each, b"x") for each in (job, f"{job}.work", stray, slow, kept, "not_ours")
    }
    record(store, blobs[kept])
    collecting.note_strays(store, grace=0)
    record(store, blobs[slow])
    store.blobs.put(young := layout.new_id("ds"), b"its record is on the way")
    collecting.note_strays(store)
    collecting.remove_due(store)
    assert set(store.blobs.folders()) == {*blobs, young, "incoming", "installation"} - {stray}


def test_a_deletion_during_an_outage_is_finished_afterwards(store, tmp_path):
    dataset = record(store, blob := store.blobs.put(layout.new_id("ds"), b"rows"))
    away = store.blobs.root.rename(tmp_path / "away")
    for use in (lambda: store.blobs.get(blob), lambda: store.blobs.put("owner", b"")):
        with pytest.raises(Unavailable, match="is down"):
            use()
    datasets.delete(store, dataset)
    away.rename(store.blobs.root)
    collecting.remove_due(store)
    assert not (store.blobs.root / blob).parent.exists()


def test_scratch_goes_once_nothing_in_it_has_changed_for_long(store):
    for name in ("stale", "busy"):
        (folder := store.scratch / name).mkdir()
        (folder / "draft").touch()
        os.utime(folder, (0, 0))
    os.utime(store.scratch / "stale" / "draft", (0, 0))
    collecting.clear_scratch(store)
    assert [path.name for path in store.scratch.iterdir()] == ["busy"]


def test_jobs_are_forgotten_by_when_they_ended(store, monkeypatch):
    old, recent, waiting = (new_job(store) for _ in range(3))
    jobs.stop(store, old, None)
    later = layout.now() + timedelta(91)
    monkeypatch.setattr(layout, "now", lambda: later)
    jobs.stop(store, recent, None)
    collecting.forget_jobs(store, 90)
    assert [jobs.get(store, each).status for each in (recent, waiting)] == ["cancelled", "queued"]
    with pytest.raises(NotFound):
        jobs.get(store, old)
