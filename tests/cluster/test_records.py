"""What SQLite's one writer gives for nothing, on PostgreSQL with many at once."""

import math
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import islice

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from service_core.analyses.importing import ImportPlan
from service_core.errors import Conflict, NotFound, Problem, Unavailable
from service_core.jobs.queue import JobQueue, migrate
from service_core.storage import collecting, datasets, feedback_ids, jobs, layout, versions, workers
from service_core.storage.chores import repeating
from service_core.storage.datasets import NewDataset
from service_core.storage.jobs import Outcome, Retry
from service_core.storage.store import Store
from service_core.storage.versions import NewVersion
from tests.cluster.machines import Machine

pytestmark = pytest.mark.system


def at_once(*calls):
    """Each call's result, or its `Problem`."""

    def attempt(call):
        try:
            return call()
        except Problem as problem:
            return problem

    with ThreadPoolExecutor(len(calls)) as pool:
        return list(pool.map(attempt, calls))


@pytest.fixture(scope="module")
def store(postgres, s3, tmp_path_factory):
    with closing(Store(tmp_path_factory.mktemp("records"), postgres.new_database(), s3.new_place())) as store:
        migrate(store)
        yield store


@pytest.fixture(scope="module")
def queue(store):
    with closing(JobQueue(store)) as queue:
        yield queue


def plan(*held):
    return lambda _: ImportPlan.model_construct(file="", size=1, datasets=held)


def publish(store, name, target="y"):
    with store.writing() as connection:
        return NewVersion(name=name, task="regression", target=target, blob=layout.new_id("b")).number(
            connection
        )


def new_dataset(store, content=b"rows"):
    blob = store.blobs.put(dataset := layout.new_id("ds"), content)
    with store.writing() as connection:
        return NewDataset(rows=1, columns=[], blob=blob).insert(connection, dataset)


def test_migrations_give_the_layout(store):
    with store.reading() as connection:
        assert compare_metadata(MigrationContext.configure(connection), layout.metadata) == []


def test_one_idempotency_key_starts_one_job(queue):
    for key in map(str, range(10)):
        started = at_once(*[lambda key=key: queue.submit(plan(), Retry(key, "same"), 1000)] * 6)
        assert len({job.id for job in started}) == 1


def test_first_versions_at_once_get_different_numbers(store):
    for name in ("n1", "n2", "n3", "n4", "n5"):
        assert sorted(at_once(*[lambda name=name: publish(store, name)] * 6)) == [1, 2, 3, 4, 5, 6]


def test_a_version_is_never_both_deleted_and_made_current(store):
    for name in (f"c{number}" for number in range(20)):
        publish(store, name), publish(store, name)
        ends = at_once(
            lambda name=name: versions.delete(store, name, 1),
            lambda name=name: versions.make_current(store, name, 1),
        )
        assert ends.count(None) == 1
        versions.get(store, name)


def test_a_dataset_is_either_held_or_deleted(store, queue):
    for _ in range(20):
        dataset = new_dataset(store).id
        job, deletion = at_once(
            lambda dataset=dataset: queue.submit(plan(dataset), None, 1000),
            lambda dataset=dataset: datasets.delete(store, dataset),
        )
        assert isinstance(job, NotFound) if deletion is None else isinstance(deletion, Conflict) and job.id


def test_text_holds_anything_and_sorts_by_code_point(store, queue):
    names = ["~a-b", "~A", "~ab", "~a_c", "~B", "~a\0", "~a\1", "~a\1\2"]
    for name in names:
        publish(store, name, target=name)
    assert [found.target for found in versions.current(store, 99, "~")] == sorted(names)
    with pytest.raises(NotFound):
        jobs.get(store, "job\0")
    result = {"label": "a\0b", "error": math.inf}
    jobs.succeed(store, (job := queue.submit(plan(), None, 1000)).id, Outcome(result=result))
    assert jobs.get(store, job.id).result == result


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_a_bell_is_heard_by_those_who_listen_for_it(database, store, tmp_path):
    bells = store.bells if database == "postgres" else Store(tmp_path).bells
    with repeating((0.05, lambda: bells.ring("other")), (0.05, lambda: bells.ring("ours"))):
        deadline = time.monotonic() + 60
        with closing(bells.rung(["ours", "silent"], lambda: time.monotonic() > deadline)) as rung:
            assert list(islice(rung, 3)) == ["ours"] * 3


def test_ids_are_known_before_and_after_they_settle(store):
    key = {"name": "ids", "version": publish(store, "ids"), "revision": 1}
    with store.writing() as connection:
        connection.execute(layout.feedback.insert(), key | {"received_at": layout.now(), "scored": b""})
        feedback_ids.add(connection, **key, ids=[b"a\0", b"%s"])
        for _ in range(2):
            asked = [b"%s", b"a", b"a\0", b"a"]
            assert feedback_ids.fresh(connection, "ids", None, asked).tolist() == [1]
            assert feedback_ids.fresh(connection, "ids", 2, asked).tolist() == [0, 1, 2]
            feedback_ids.settle(connection, "ids")


@pytest.mark.parametrize("count", [60, 12_001])
def test_ids_that_lie_together_are_known_among_others(store, count):
    key = {"name": (name := f"together{count}"), "version": publish(store, name), "revision": 1}
    ids = [b"%06d" % each for each in range(3 * count)]
    with store.writing() as connection:
        connection.execute(layout.feedback.insert(), key | {"received_at": layout.now(), "scored": b""})
        for some in (ids[count : 2 * count : 2], ids[count + 1 : 2 * count : 2]):
            assert len(feedback_ids.fresh(connection, name, None, some)) == len(some)
            feedback_ids.add(connection, **key, ids=some)
        for first, last in ((0, 3 * count), (0, count + 1), (2 * count - 1, 3 * count)):
            new = [each - first for each in range(first, last) if not count <= each < 2 * count]
            assert feedback_ids.fresh(connection, name, None, ids[first:last]).tolist() == new


def test_heartbeats_ignore_this_machines_clock(store, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda: 1e9)
        workers.beat(store, "slow clock")
    assert workers.alive(store) == {"slow clock"}


def test_a_damaged_object_is_noticed_and_a_damaged_copy_is_replaced(store, tmp_path):
    blob = new_dataset(store).blob
    store.blobs.path(blob).write_bytes(b"rot")
    assert store.blobs.path(blob).read_bytes() == b"rows"
    store.blobs.path(blob).unlink()
    (rotten := tmp_path / "rotten").write_bytes(b"rot")
    store.blobs._keep(rotten, blob)
    for read in (store.blobs.get, store.blobs.path):
        with pytest.raises(Unavailable, match="damaged"):
            read(blob)


def test_the_cache_keeps_the_most_recently_used_that_fit(store):
    paths = [store.blobs.path(new_dataset(store, bytes(1000)).blob) for _ in range(4)]
    collecting.trim_cache(store, 2500)
    assert all(path.exists() for path in paths)
    collecting.trim_cache(store, 2500, in_use=0)
    assert [path.exists() for path in paths] == [False, False, True, True]


def test_a_stray_object_is_collected(store):
    kept = new_dataset(store)
    store.blobs.put(stray := layout.new_id("ds"), b"no record")
    collecting.note_strays(store, grace=0)
    collecting.remove_due(store)
    assert stray not in store.blobs.folders()
    assert store.blobs.get(kept.blob) == b"rows"


@pytest.mark.parametrize(
    ("database", "storage", "said"),
    [
        (
            lambda url: url.replace("hush-hush", "hush-wrong"),
            lambda url: url,
            "password authentication failed",
        ),
        (lambda url: url.replace("hush-hush", "x@hush"), lambda url: url, "percent-encoded"),
        (lambda url: url, lambda url: url.replace("hush-hush", "hush/hush"), "percent-encoded"),
    ],
)
def test_a_wrong_url_is_refused_without_its_secret(postgres, s3, tmp_path, database, storage, said):
    urls = {"database": database(postgres.new_database()), "storage": storage(s3.new_place())}
    machine = Machine(tmp_path, "worker", **urls)
    run = subprocess.run(
        machine.command, env=machine.environment, capture_output=True, text=True, timeout=300
    )
    assert (run.returncode, said in run.stderr, "hush" in run.stderr + run.stdout) == (1, True, False), (
        run.stderr
    )
