"""Kills, a database that crashes and disks that fill, under steady traffic."""

import random
import time
from contextlib import ExitStack, closing, suppress
from functools import partial

import psutil
import pytest

from service_core.storage import collecting
from service_core.storage.store import Store
from tests.cluster.machines import PATIENCE, Machine, all_ready, can_make_disks, two_and_two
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
        ballast = service.fill_disk()
        for response in (
            service.api.post("/datasets", content=houses.write_csv()),
            service.api.get(f"/datasets/{dataset}/file", params={"format": "parquet"}),
            service.api.get(f"/datasets/{dataset}/file", params={"format": "csv"}),
            service.api.post("/predictors/copy/bundle", content=service.bundle("plain")),
        ):
            assert (response.status_code, response.headers["Retry-After"]) == (503, "2"), response.text
        time.sleep(3)
        assert service.predict("plain", ROWS) == answer
        ballast.unlink()
        ended = service.job(job["id"], wait=PATIENCE - 20)
        assert ended["status"] == "succeeded" or ended["error"]["code"] == "storage_full"
        service.calibrate(dataset=service.upload(houses), **RECIPE)
