import time
from types import SimpleNamespace

import pytest

from giveortake import Client, ServiceError, Unreachable
from giveortake.client import connection
from tests.client.relay import DROP, relay

BUSY = (503, {"Retry-After": "3"}, b'{"code": "storage_unavailable", "detail": "try again"}')
GATEWAY = (502, {}, b"<html>Bad Gateway</html>")


@pytest.mark.usefixtures("nothing_left")
def test_a_job_whose_answer_is_lost_runs_once(server, client, frame):
    with relay(server, "POST /calibrations", DROP, GATEWAY) as (url, seen):
        Client(url, "sesame").calibrate(frame, "price", name="once", model="linear")
    assert (len(seen), client.predictors.get("once").versions) == (3, [1])


def test_feedback_whose_answer_is_lost_counts_once(server, client, frame, homes):
    before = client.coverage(homes).rows
    with relay(server, "POST", DROP) as (url, seen):
        assert Client(url, "sesame").feedback(homes, frame[:30]).rows == before + 30
    assert len(seen) == 2


@pytest.mark.parametrize("fault", [DROP, GATEWAY])
def test_what_could_happen_twice_is_not_sent_again(server, frame, homes, tmp_path, fault):
    frame[:5].to_csv(file := tmp_path / "sold.csv")
    with relay(server, "POST", *[fault] * 9) as (url, seen):
        client = Client(url, "sesame")
        for call in (
            lambda: client.datasets.upload(frame),
            lambda: client.feedback(homes, file),
            lambda: client.recalibrate("absent"),
        ):
            with pytest.raises(ServiceError, match="may have taken effect" if fault == DROP else "502"):
                call()
    assert len(seen) == 3


def test_predictions_and_deletions_outlast_a_lost_answer(server, client, frame, homes):
    with relay(server, "POST", DROP) as (url, _):
        assert Client(url, "sesame").predict(homes, frame).equals(client.predict(homes, frame))
    with relay(server, "DELETE", DROP) as (url, seen):
        Client(url, "sesame").datasets.delete(client.datasets.upload(frame).id)
    assert len(seen) == 2


def test_retry_after_is_obeyed_while_there_is_time(server, frame, monkeypatch):
    pauses = []
    monkeypatch.setattr(connection, "time", SimpleNamespace(sleep=pauses.append, monotonic=time.monotonic))
    with relay(server, "POST", BUSY, BUSY, BUSY) as (url, _):
        with pytest.raises(ServiceError, match="storage_unavailable"):
            Client(url, "sesame", retry_seconds=2).datasets.upload(frame)
        assert Client(url, "sesame").datasets.upload(frame).rows == 400
    assert pauses == [3, 3]


def test_an_interrupt_before_the_jobs_id_has_come_still_cancels_it(server, client, frame, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    monkeypatch.setattr(connection, "time", SimpleNamespace(sleep=interrupt, monotonic=time.monotonic))
    slow = {"estimator": "random_forest", "params": {"n_estimators": 2000}}
    before = [job.id for job in client.jobs]
    with relay(server, "POST /calibrations", DROP) as (url, _), pytest.raises(KeyboardInterrupt):
        Client(url, "sesame").calibrate(frame, "price", name="cut", model=slow)
    assert [job.status for job in client.jobs if job.id not in before] == ["cancelled"]


def test_a_service_that_has_gone_is_named(server):
    with relay(server, "GET") as (url, _):
        list((client := Client(url, "sesame", retry_seconds=0.2)).jobs)
    with pytest.raises(Unreachable, match=f"{url}.*giveortake serve"):
        list(client.jobs)


def test_names_stay_one_step_of_the_path(server, client, homes):
    with relay(server, "DELETE") as (url, seen):
        for name in (f"{homes}?x", f"{homes}#", f"{homes}/versions/1", "..", "", "é %2F"):
            with pytest.raises(ServiceError):
                Client(url, "sesame").predictors.delete(name)
    assert [path.rpartition("/")[2] for path in seen] == ["homes%3Fx", "homes%23", "%C3%A9%20%252F"]
    assert client.predictors.get(homes).versions == [1]
