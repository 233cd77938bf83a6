"""Kills, a database that crashes and disks that fill, under steady traffic."""

import random
import time
from contextlib import ExitStack, closing, suppress
from functools import partial

import psutil
import pytest

from service_core.storage import collecting
from service_core.storage.store import Store
from tests.cluster.disks import can_make_disks, fill
from tests.cluster.machines import PATIENCE, Machine, all_ready, two_and_two
from tests.cluster.servers import POSTGRES_USER, Postgres
from tests.cluster.traffic import FOLDS, RECIPE, ROWS, Traffic
from tests.service import ok, problem, until

pytestmark = pytest.mark.system

VICTIMS = ["api"] * 8 + ["worker"] * 8 + ["helper"] * 4 + ["fit"] * 30


def restart_the_dead(machines):
    for machine in machines:
        if machine.process.poll() is not None:
            machine.start()


class Killer:
    def __init__(self, apis, workers):
        self.apis, self.workers, self.dice = apis, workers, random.Random(0)
        self._fits_seen = {worker: set() for worker in workers}

    def kill(self, kind):
        """Whether it found one. A process that is still starting holds nothing, and is spared."""
        restart_the_dead(self.apis + self.workers)
        machine = self.dice.choice(self.apis if kind == "api" else self.workers)
        with suppress(psutil.NoSuchProcess, AssertionError):
            if machine.ready() and (victims := self._victims(machine, kind)):
                self.dice.choice(victims).kill()
                return True
        return False

    def all_ready(self):
        restart_the_dead(machines := self.apis + self.workers)
        with suppress(AssertionError):
            return all(machine.ready() for machine in machines)

    def _victims(self, machine, kind):
        if kind == "helper":
            return machine.worker().children()
        if kind != "fit":
            return machine.family()[:1]
        # Never a killed fit's second try: a shard that is killed five times is taken to be out of memory.
        (seen := self._fits_seen[machine]).update(fits := machine.fits())
        if len(seen) < 3 or not fits:
            return []
        seen.clear()
        return fits


def test_nothing_acknowledged_is_lost(postgres, s3, houses, tmp_path):
    urls = {"database": postgres.new_database(), "storage": s3.new_place()}
    with ExitStack() as stack:
        apis, workers = two_and_two(stack, tmp_path, small_disk=can_make_disks(), **urls)
        api, machines = apis[0], apis + workers
        dataset = api.upload(houses)
        calm = [
            api.calibrate(name=name, dataset=dataset, **how)
            for name, how in (("plain", RECIPE), ("folds", FOLDS))
        ]
        ok(api.api.post("/predictors/told/bundle", content=api.bundle("plain")))

        with Traffic(apis, dataset) as traffic:
            killer = Killer(apis, workers)
            for count, kind in enumerate(killer.dice.sample(VICTIMS, len(VICTIMS))):
                until(partial(killer.kill, kind), PATIENCE)
                time.sleep(killer.dice.uniform(0.1, 0.6))
                if count == len(VICTIMS) // 2:
                    postgres.crash()
                    time.sleep(2)
                    postgres.start()
            until(killer.all_ready, PATIENCE)
            if can_make_disks():
                ballast = [each.fill_disk() for each in machines]
                problem(api.api.post("/datasets", content=houses.write_csv()), 503, "storage_unavailable")
                time.sleep(3)
                for file in ballast:
                    file.unlink()

        assert all(answer == api.predict("plain", ROWS) for answer in traffic.answers)
        assert ok(api.api.get("/predictors/told/coverage"))["rows"] == traffic.feedback > 0
        for uploaded, number in traffic.datasets.items():
            assert api.api.get(f"/datasets/{uploaded}/file").text.split() == ["x", str(number)]
        made = {"plain", "folds", "told"}
        for job_id, number in traffic.jobs.items():
            job, name, twin = api.job(job_id, wait=PATIENCE - 20), f"p{number}", calm[number % 2]
            if job["status"] == "failed" and job["error"]["code"] == "storage_full":
                continue
            made.add(name)
            assert job["result"] == twin | {"predictor": name}, job
            assert api.predict(name, ROWS)["results"] == api.predict(twin["predictor"], ROWS)["results"]

        store = stack.enter_context(closing(Store(tmp_path / "look", *urls.values())))
        collecting.note_strays(store, grace=0)
        collecting.remove_due(store)
        with store.reading() as connection:
            assert sorted(connection.exec_driver_sql("SELECT name FROM versions").scalars()) == sorted(made)
            blobs = connection.exec_driver_sql("SELECT blob FROM versions UNION SELECT blob FROM datasets")
            assert all(map(store.blobs.get, blobs.scalars()))
        until(lambda: all(set(each.ever_started()) <= set(each.family()) for each in machines))
        assert not any("hush" in each.log.read_text() for each in machines)
        print(f"{len(traffic.jobs)=} {len(made)=} {len(traffic.datasets)=} {traffic.feedback=}")


def test_one_machine_with_a_full_disk_refuses_cleanly_and_recovers(houses, tmp_path):
    if not can_make_disks():
        pytest.skip("a small disk needs `unshare --mount`")
    with Machine(tmp_path, "serve", "--slots=1", small_disk=True) as service:
        all_ready(service)
        dataset = service.upload(houses)
        service.calibrate(name="plain", dataset=dataset, **RECIPE)
        answer, job = service.predict("plain", ROWS), ok(service.submit(dataset=dataset, **FOLDS))
        score = partial(service.api.post, "/predictors/plain/predict", headers={"Accept": "text/csv"})
        scored = score(content=houses.write_csv())
        assert len(scored.text.splitlines()) == len(houses) + 1
        ballast = service.fill_disk()
        for response in (
            score(content=houses.write_csv()),
            score(json={"rows": ROWS}),
            service.api.post("/datasets", content=houses.write_csv()),
            service.api.get(f"/datasets/{dataset}/file", params={"format": "parquet"}),
            service.api.get(f"/datasets/{dataset}/file", params={"format": "csv"}),
            service.api.post("/predictors/copy/bundle", content=service.bundle("plain")),
        ):
            assert (response.status_code, response.headers["Retry-After"]) == (503, "2"), response.text
        time.sleep(3)
        assert service.predict("plain", ROWS) == answer
        ballast.unlink()
        assert score(content=houses.write_csv()).text == scored.text
        ended = service.job(job["id"], wait=PATIENCE - 20)
        assert ended["status"] == "succeeded" or ended["error"]["code"] == "storage_full"
        service.calibrate(dataset=service.upload(houses), **RECIPE)


def taken(response):
    if not response.is_success:
        problem(response, 503, "storage_unavailable")
        assert response.headers["Retry-After"]
    return response.is_success


def test_a_database_with_a_full_disk_loses_nothing_acknowledged(houses, tmp_path):
    if not can_make_disks(POSTGRES_USER):
        pytest.skip("a small disk needs `unshare --mount`")
    with (
        Postgres(small_disk=True) as postgres,
        Machine(tmp_path, "serve", "--slots=1", database=postgres.new_database()) as service,
    ):
        all_ready(service)
        dataset = service.upload(houses)
        calm = service.calibrate(name="plain", dataset=dataset, **RECIPE)
        ok(service.api.post("/predictors/told/bundle", content=service.bundle("plain")))
        answer, datasets, jobs, batches = service.predict("plain", ROWS), [], [], 0

        def tell(number):
            batch = {"rows": [[100, "Bath", 380]] * 100, "ids": [f"{number} {row}" for row in range(100)]}
            return service.api.post("/predictors/told/feedback", json=batch)

        ok(tell("first"))
        jobs.append(ok(service.submit(dataset=dataset, **RECIPE))["id"])
        ballast = fill(postgres.disk, POSTGRES_USER)
        # Pages that are part full still take some of each.
        while taken(tell(batches)):
            batches += 1
        while taken(response := service.api.post("/datasets", content="x\n1\n")):
            datasets.append(response.json()["id"])
        while taken(response := service.submit(dataset=dataset, **RECIPE)):
            jobs.append(response.json()["id"])
        assert service.predict("plain", ROWS) == answer

        ballast.unlink()

        def takes_the_retry():
            # PostgreSQL stops if it has no room for its log, and is then its supervisor's to start.
            if postgres.process.poll() is not None:
                postgres.start()
            return taken(tell(batches))

        until(takes_the_retry, PATIENCE)
        assert ok(service.api.get("/predictors/told/coverage"))["rows"] == 100 * (batches + 2)
        assert all(service.api.get(f"/datasets/{each}/file").text.split() == ["x", "1"] for each in datasets)
        for job in jobs:
            assert service.job(job, wait=PATIENCE - 20)["result"]["report"] == calm["report"]
        assert "No space left" in (postgres.folder / "log").read_text()


def test_sigterm_lets_a_running_shard_finish_and_takes_no_other(houses, tmp_path):
    storage = {"GIVEORTAKE_DATA_DIR": str(tmp_path / "data")}
    api, worker = Machine(tmp_path / "api", "api"), Machine(tmp_path / "worker", "worker")
    for machine in (api, worker):
        machine.environment |= storage
    with api, worker:
        all_ready(api, worker)
        dataset = api.upload(houses)
        # With the fork server frozen, the shard lasts until it is let go.
        for helper in (helpers := worker.worker().children()):
            helper.suspend()
        running = ok(api.submit(dataset=dataset, **RECIPE))["id"]
        until(lambda: api.job(running)["status"] == "running", PATIENCE)
        worker.process.terminate()
        until(lambda: "draining" in worker.log.read_text())
        late = ok(api.submit(dataset=dataset, **RECIPE))["id"]
        for helper in helpers:
            helper.resume()
        assert worker.process.wait(PATIENCE) == 0
        assert [api.job(each)["status"] for each in (running, late)] == ["succeeded", "queued"]
