"""Waiting, retrying, cancelling and limits."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import polars as pl
import psutil
import pytest

from tests.conformal.calibrating import LINEAR
from tests.service import Service, ok, problem, until

ENDLESS = {"estimator": "random_forest", "params": {"n_estimators": 2000, "criterion": "absolute_error"}}


@pytest.fixture(scope="module")
def noise():
    return pl.DataFrame(np.random.default_rng(0).normal(size=(30_000, 8)), schema=list("abcdefgy"))


def still_fitting(fit):
    with suppress(psutil.NoSuchProcess):
        return fit.status() != psutil.STATUS_ZOMBIE and fit.cpu_times().user > 0.3


def in_mid_fit(service):
    return until(lambda: list(filter(still_fitting, service.fits())), 300)[0]


def test_a_job_is_accepted_at_once_and_can_be_awaited(service, houses_id):
    response = service.submit(dataset=houses_id, target="price", model=LINEAR)
    assert response.status_code == 202
    assert response.json()["status"] == "queued"
    assert response.json()["progress"] == {"done": 0, "total": 1}
    job = ok(service.api.get(service.url + response.headers["location"], params={"wait": 60}))
    assert (job["kind"], job["status"], job["error"]) == ("calibration", "succeeded", None)
    assert job["progress"] == {"done": 1, "total": 1}
    problem(service.api.post(f"/jobs/{job['id']}/cancel"), 409, "job_ended")


def test_retries_with_one_key_share_one_job_even_at_the_same_moment(service, houses_id):
    request = {"name": "once", "dataset": houses_id, "target": "price", "model": LINEAR}
    request["headers"] = {"Idempotency-Key": "k1"}
    with ThreadPoolExecutor(4) as pool:
        jobs = list(pool.map(lambda _: ok(service.submit(wait=60, **request)), range(4)))
    assert len({job["id"] for job in jobs}) == 1
    assert service.describe("once")["versions"] == [1]
    problem(service.submit(**request, seed=1), 409, "idempotency_key_reused")


def test_cancelling_kills_the_fit_and_publishes_nothing(service, noise):
    dataset = service.upload(noise)
    response = service.submit(wait=0.2, name="cancelled", dataset=dataset, target="y", model=ENDLESS)
    assert response.status_code == 202
    job_id = response.json()["id"]
    fit = in_mid_fit(service)
    assert service.job(job_id)["status"] == "running"
    assert fit.nice() == 19
    assert job_id in problem(service.api.delete(f"/datasets/{dataset}"), 409, "dataset_in_use")
    problem(service.api.delete(f"/jobs/{job_id}"), 409, "job_not_ended")

    assert ok(service.api.post(f"/jobs/{job_id}/cancel"))["status"] == "cancelled"
    assert psutil.wait_procs([fit], timeout=30)[1] == []
    assert ok(service.api.post(f"/jobs/{job_id}/cancel"))["status"] == "cancelled"
    problem(service.api.get("/predictors/cancelled"), 404, "unknown_predictor")
    ok(service.api.delete(f"/datasets/{dataset}"))


def test_cancelling_at_any_moment_is_quiet_and_reaches_a_fit_whose_fork_server_died(tmp_path, noise, houses):
    with Service(tmp_path) as service:
        request = {"dataset": service.upload(houses), "target": "price", "model": LINEAR}
        service.calibrate(**request)
        for wait in np.linspace(0, 0.2, 10):
            job = ok(service.submit(wait=wait, **request))
            assert service.api.post(f"/jobs/{job['id']}/cancel").status_code in (200, 409)
        job = ok(service.submit(dataset=service.upload(noise), target="y", model=ENDLESS))
        fit = in_mid_fit(service)
        fit.parent().kill()
        ok(service.api.post(f"/jobs/{job['id']}/cancel"))
        until(lambda: not still_fitting(fit))
        service.calibrate(**request)
    assert [line for line in service.logged() if line["level"] == "error"] == []


def test_a_job_past_a_limit_fails_with_that_reason_and_the_next_one_runs(tmp_path, noise, houses):
    with Service(tmp_path, "--job-seconds=3", "--job-memory-mb=900") as service:
        dataset = service.upload(noise)
        slow = ok(service.submit(dataset=dataset, target="y", model=ENDLESS))
        wide = {"estimator": "linear", "steps": [{"step": "polynomial", "degree": 7}]}
        greedy = ok(service.submit(wait=120, dataset=dataset, target="y", model=wide))
        assert (greedy["status"], greedy["error"]["code"]) == ("failed", "memory_limit")
        slow = service.job(slow["id"], wait=120)
        assert (slow["status"], slow["error"]["code"]) == ("failed", "time_limit")
        service.calibrate(dataset=service.upload(houses), target="price", model={"estimator": "linear"})
        until(lambda: service.fits() == [])
