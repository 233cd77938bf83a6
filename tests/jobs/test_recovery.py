"""kill -9, of each process and of all."""

from contextlib import suppress

import psutil
import pytest

from tests.real_tables import real_table
from tests.service import Service, ok, until

SLOW = {"target": "price", "model": {"estimator": "random_forest", "params": {"n_estimators": 25}}, "seed": 3}


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    """A service, a dataset, and the result and answers of a job that nobody disturbed."""
    with Service(tmp_path_factory.mktemp("recovery")) as service:
        diamonds = real_table("diamonds")
        dataset, rows = service.upload(diamonds), diamonds[::500].to_dicts()
        result = service.calibrate(name="calm", dataset=dataset, **SLOW)
        yield service, dataset, rows, result, service.predict("calm", rows)


def gone(processes):
    def runs(process):
        with suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

    return not any(map(runs, processes))


@pytest.mark.parametrize("victim", ["fit", "worker", "api", "everything"])
def test_a_job_ends_with_the_same_result_after_kill_9(scene, victim):
    service, dataset, rows, calm_result, calm_answer = scene
    job = ok(service.submit(name=victim, dataset=dataset, **SLOW))
    fit = until(lambda: [fit for fit in service.fits() if fit.cpu_times().user > 0.1])[0]
    family = service.family()
    service.kill(
        {"fit": [fit], "worker": [service.worker()], "api": family[:1], "everything": family}[victim]
    )
    until(lambda: gone({"fit": [fit], "worker": family[1:]}.get(victim, family)))
    if victim in ("api", "everything"):
        service.process.wait()
        service.start()

    ended = service.job(job["id"], wait=120)
    assert ended["result"] == calm_result | {"predictor": victim}
    assert service.predict(victim, rows) == calm_answer | {"predictor": victim}
    assert service.predict("calm", rows) == calm_answer
