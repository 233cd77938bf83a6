import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from service_core.errors import Unavailable
from service_core.storage import jobs, layout, versions
from service_core.storage.jobs import Outcome
from service_core.storage.store import Store
from service_core.storage.versions import NewVersion


@pytest.fixture
def store(tmp_path):
    store = Store(tmp_path / "odd name?#%20")
    store.migrate()
    yield store
    store.close()


@pytest.fixture
def job(store):
    with store.writing() as connection:
        return jobs.insert(connection, layout.new_id("job"), "calibration", "{}", 1, None)


def outcome(store, job):
    blob = store.blobs.put(job.id, b"bundle")
    return Outcome(result={}, product=NewVersion(name="p", task="regression", target="y", blob=blob))


def test_migrations_give_the_layout(store, tmp_path):
    store.migrate()
    with store.reading() as connection:
        assert compare_metadata(MigrationContext.configure(connection), layout.metadata) == []
    assert [path.name for path in tmp_path.iterdir()] == ["odd name?#%20"]


def test_a_job_that_runs_twice_publishes_once(store, job):
    for _ in range(2):
        jobs.succeed(store, job.id, outcome(store, job))
        jobs.sweep(store, job.id)
    (version,) = versions.history(store, "p")
    assert store.blobs.get(version.blob) == b"bundle"


def test_pointers_follow_the_current_version_or_keep_their_own(store):
    with store.writing() as connection:
        for name in "aaabb":
            NewVersion(name=name, task="regression", target="y", blob=layout.new_id("b")).number(connection)
    found = versions.pointed_at(store, [("a", None), ("a", 1), ("b", None), ("b", 3), ("c", None)])
    numbers = {pointer: each.version for pointer, each in found.items()}
    assert numbers == {("a", None): 3, ("a", 1): 1, ("b", None): 2}


def test_a_cancelled_job_publishes_nothing_and_leaves_no_blob(store, job):
    jobs.stop(store, job.id, None)
    jobs.succeed(store, job.id, outcome(store, job))
    jobs.sweep(store, job.id)
    assert jobs.get(store, job.id).status == "cancelled"
    assert versions.history(store, "p") == []
    assert sorted(store.blobs.folders()) == ["incoming", "installation"]


def test_a_write_that_fails_leaves_no_blob(store):
    def fail(path):
        path.write_bytes(b"half")
        raise RuntimeError("External error: No space left on device (os error 28)")

    with pytest.raises(Unavailable, match="is full"):
        store.blobs.write("owner", fail)
    assert [path.parent.name for path in store.blobs.root.glob("*/*")] == ["installation"]
