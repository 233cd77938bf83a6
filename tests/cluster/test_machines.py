"""Two API processes and two workers, on PostgreSQL and S3."""

import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from types import SimpleNamespace

import pytest

from service_core.storage.store import Store
from service_core.storage.workers import alive
from tests.cluster.machines import PATIENCE, Machine, all_ready, two_and_two
from tests.cluster.servers import Wire
from tests.service import ok, problem, until

pytestmark = pytest.mark.system

LINEAR = {"target": "price", "features": ["area", "town"], "model": {"estimator": "linear"}}
FOREST = {"estimator": "random_forest", "params": {"n_estimators": 5}}
FOLDS = LINEAR | {"model": FOREST, "method": "cv_plus"}
ROWS = [[100, "Bath"], [60, "Ayr"]]


@pytest.fixture(scope="module")
def cluster(postgres, s3, houses, tmp_path_factory):
    with ExitStack() as stack:
        wire = stack.enter_context(Wire(s3.port))
        urls = {"database": postgres.new_database(), "storage": s3.new_place(wire.port)}
        folder = tmp_path_factory.mktemp("cluster")
        apis, workers = two_and_two(stack, folder, **urls)
        store = stack.enter_context(closing(Store(folder / "look", *urls.values())))
        yield SimpleNamespace(
            apis=apis, workers=workers, wire=wire, store=store, houses=apis[0].upload(houses)
        )
        for machine in apis + workers:
            assert "hush" not in machine.log.read_text()


def shards_run(cluster, job_id):
    """Which workers ran the job's shards."""
    with cluster.store.reading() as connection:
        query = "SELECT executor_id FROM dbos.workflow_status WHERE parent_workflow_id = %s"
        return set(connection.exec_driver_sql(query, (job_id,)).scalars())


def test_they_equal_one_process_bit_for_bit(cluster, houses, tmp_path):
    def everything(first, second):
        dataset = first.upload(houses)
        job = ok(second.submit(wait=PATIENCE - 20, name="same", dataset=dataset, **FOLDS))
        candidates = [FOREST, {"estimator": "ridge"}]
        compared = first.result("/cross-validations", dataset=dataset, target="price", candidates=candidates)
        resampled = second.result("/bootstraps", dataset=dataset, statistics=["median(price)"])
        answers = [each.ask("same", ROWS).content for each in (first, second)]
        return job["id"], repr([job["result"], compared, resampled, answers]).replace(dataset, "")

    with Machine(tmp_path, "serve", "--slots=1") as alone:
        job_id, spread = everything(*cluster.apis)
        assert len(shards_run(cluster, job_id)) == 2
        all_ready(alone)
        assert spread == everything(alone, alone)[1]


def test_changes_reach_the_other_process_within_two_seconds(cluster):
    first, second = cluster.apis

    def soon():
        time.sleep(2)
        return second.ask("news", ROWS)

    first.calibrate(name="news", dataset=cluster.houses, adaptive=True, **LINEAR)
    assert second.predict("news", ROWS)["version"] == 1
    ok(first.api.post("/predictors/news/bundle", content=first.bundle("news")))
    before = ok(soon())
    assert before["version"] == 2
    ok(first.api.post("/predictors/news/feedback", json={"rows": [[100, "Bath", 900]] * 5}))
    assert before != ok(soon()) == first.predict("news", ROWS)
    ok(first.api.delete("/predictors/news"))
    problem(soon(), 404, "unknown_predictor")


def test_feedback_sent_to_both_at_once_counts_each_id_once(cluster):
    cluster.apis[0].calibrate(name="told", dataset=cluster.houses, adaptive=True, **LINEAR)

    def send(number):
        batch = {"rows": [[100, "Bath", 380]], "ids": [number // 2]}
        return ok(cluster.apis[number % 2].api.post("/predictors/told/feedback", json=batch))

    with ThreadPoolExecutor(8) as pool:
        receipts = list(pool.map(send, range(60)))
    assert sorted(each["rows"] for each in receipts if each["accepted"]) == list(range(1, 31))


def test_a_deleted_dataset_leaves_the_bucket_and_every_cache(cluster, houses):
    first, second = cluster.apis
    dataset = first.upload(houses)
    second.result("/bootstraps", dataset=dataset, statistics=["mean(price)"])

    def copies():
        return [
            each for each in cluster.apis + cluster.workers if (each.data_dir / "cache" / dataset).exists()
        ]

    assert len(copies()) == 2
    ok(first.api.delete(f"/datasets/{dataset}"))
    assert dataset not in cluster.store.blobs.folders()
    until(lambda: not copies())


def test_an_outage_of_the_database_or_the_store_passes_by_itself(cluster, postgres, houses):
    api = cluster.apis[0]
    api.calibrate(name="steady", dataset=cluster.houses, **LINEAR)
    answer, doomed = api.predict("steady", ROWS), api.upload(houses)
    for down, up in ((postgres.crash, postgres.start), (cluster.wire.cut, cluster.wire.mend)):
        job = ok(api.submit(dataset=cluster.houses, **FOLDS))
        down()
        try:
            refusal = api.api.post("/datasets", content=houses.write_csv())
            problem(refusal, 503, "storage_unavailable")
            assert refusal.headers["Retry-After"]
            deletion = api.api.delete(f"/datasets/{doomed}")
            time.sleep(3)
            assert api.predict("steady", ROWS) == api.predict("steady", ROWS, version=1) == answer
        finally:
            up()
        api.upload(houses)
        assert api.job(job["id"], wait=PATIENCE - 20)["status"] == "succeeded"
    assert deletion.status_code == 204
    until(lambda: doomed not in cluster.store.blobs.folders())


def test_metrics_outlast_the_database_and_say_that_it_is_down(cluster, postgres):
    def scrape():
        response = cluster.apis[0].api.get(f"{cluster.apis[0].url}/metrics")
        assert response.status_code == 200
        return dict(line.rsplit(" ", 1) for line in response.text.splitlines() if line[0] != "#")

    before = scrape()
    postgres.crash()
    try:
        during = scrape()
    finally:
        postgres.start()
    assert [each["giveortake_database_up"] for each in (before, during, scrape())] == ["1.0", "0.0", "1.0"]
    assert "giveortake_workers" in before.keys() - during.keys()
    assert any(name.startswith("giveortake_request_seconds") for name in during)


def test_a_small_job_passes_long_ones_that_fill_every_slot(cluster):
    api = cluster.apis[0]
    endless = {"estimator": "random_forest", "params": {"n_estimators": 10_000, "max_depth": 5}}
    table = "x,y\n" + "".join(f"{row},{row * 7919 % 1009}\n" for row in range(200_000))
    dataset = api.upload(table)
    long = [ok(api.submit(dataset=dataset, target="y", model=endless))["id"] for _ in range(5)]
    # These look small, so they take the spare slots too, and have to be turned out of them.
    until(lambda: all(len(worker.fits()) == 2 for worker in cluster.workers), PATIENCE)
    api.result("/bootstraps", dataset=cluster.houses, statistics=["mean(price)"])
    for job in long:
        assert ok(api.api.post(f"/jobs/{job}/cancel"))["status"] == "cancelled"
    until(lambda: not any(worker.fits() for worker in cluster.workers), PATIENCE)


def test_a_job_that_was_claimed_as_the_connection_broke_is_not_lost(cluster):
    api, frozen = cluster.apis[0], [worker.worker() for worker in cluster.workers]
    claim = "UPDATE dbos.workflow_status SET status = 'PENDING', executor_id = %s WHERE workflow_uuid = %s"
    living = min(alive(cluster.store))
    for process in frozen:
        process.suspend()
    try:
        job = ok(api.submit(dataset=cluster.houses, **LINEAR))
        with cluster.store.writing() as connection:
            connection.exec_driver_sql(claim, (living, job["id"]))
    finally:
        for process in frozen:
            process.resume()
    assert api.job(job["id"], wait=PATIENCE - 20)["status"] == "succeeded"


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL], ids=lambda how: how.name)
def test_the_other_worker_finishes_what_one_leaves(cluster, how):
    api, leaver = cluster.apis[0], cluster.workers[0]
    all_ready(leaver)
    job = ok(api.submit(dataset=cluster.houses, **FOLDS))
    until(leaver.fits, PATIENCE)
    leaver.process.send_signal(how)
    assert leaver.process.wait(PATIENCE) == (0 if how == signal.SIGTERM else -how)
    assert api.job(job["id"], wait=PATIENCE - 20)["status"] == "succeeded"
    until(lambda: not leaver.ever_started())
    leaver.start()
