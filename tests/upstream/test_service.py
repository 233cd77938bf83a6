"""Upstream mode through the real service and sidecar."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from service_core.models.upstream.servers import CONNECTIONS
from tests.service import Service, covered, ok, problem, until
from tests.upstream.conftest import draw, line
from tests.upstream.mock import Mock

ROW = [[1, 2]]


@pytest.fixture(scope="module")
def other():
    with Mock(line) as running:
        yield running


@pytest.fixture(scope="module")
def front(running_mock, other, tmp_path_factory):
    flags = [
        f"--upstream={running_mock.spec('m', 'kserve_v2')}",
        f"--upstream={other.spec('other', 'mlflow')}",
    ]
    with Mock() as proxy:
        environment = {"GIVEORTAKE_UPSTREAM_KEY": "m=s3cret other=0ther", "no_proxy": "", "NO_PROXY": ""}
        environment |= dict.fromkeys(["http_proxy", "HTTP_PROXY", "ALL_PROXY"], proxy.url)
        folder = tmp_path_factory.mktemp("front")
        with Service(folder, *flags, "--predictor=lines", environment=environment) as running:
            yield running
        assert not proxy.calls
    assert not [file for file in folder.rglob("*") if file.is_file() and b"s3cret" in file.read_bytes()]


@pytest.fixture(scope="module")
def request_(front):
    return {"dataset": front.upload(draw(2000, 0)), "target": "y", "features": ["a", "b"]}


@pytest.fixture
def lines(front, request_, mock):
    return front.calibrate(**request_, name="lines", model={"upstream": "m"})["predictor"]


def test_it_covers_on_every_route(front, lines, mock):
    new = draw(5000, 1)
    rows = new.select("a", "b").rows()
    results = front.predict(lines, rows)["results"]
    assert covered(results, new["y"]) == pytest.approx(0.9, abs=0.025)
    assert ok(front.api.post(f"{front.url}/invocations", json={"inputs": rows}))["predictions"] == results
    tensor = {"name": "x", "shape": [5000, 2], "datatype": "FP64", "data": rows}
    answer = ok(front.api.post(f"{front.url}/v2/models/lines/infer", json={"inputs": [tensor]}))
    assert answer["outputs"][1]["data"] == [result["lower"] for result in results]
    assert {call.headers["Authorization"] for call in mock.calls} == {"Bearer s3cret"}
    assert max(call.rows for call in mock.calls) == 1000


def test_only_a_name_is_taken_and_an_unknown_one_is_refused_at_once(front, request_, mock):
    assert 'did you mean "other"' in problem(
        front.submit(**request_, model={"upstream": "othr"}), 422, "unknown_upstream"
    )
    problem(front.submit(**request_, model={"upstream": mock.url}), 422, "unknown_upstream")
    problem(front.submit(**request_, model={"upstream": "m", "url": mock.url}), 422, "invalid_request")
    assert not mock.calls


def test_a_failing_server_gives_502_and_fails_a_job(front, request_, lines, mock):
    mock.fault = lambda handler: handler.reply({"error": "s3cret is wrong"}, 401)
    assert "--upstream-key" in problem(front.ask(lines, ROW), 502, "upstream_refused")
    job = ok(front.submit(wait=60, **request_, model={"upstream": "m"}))
    assert (job["status"], job["error"]["code"]) == ("failed", "upstream_refused")


def test_a_changed_model_is_refused_until_it_is_calibrated_again(front, request_, lines, mock):
    def probes():
        return [front.api.get(front.url + path).status_code for path in ("/v2/models/lines/ready", "/ping")]

    before = front.predict(lines, ROW)
    mock.model = lambda columns: line(columns) + 1
    problem(front.ask(lines, ROW), 409, "model_changed")
    assert probes() == [409, 409]
    front.calibrate(**request_, name=lines, model={"upstream": "m"})
    assert front.predict(lines, ROW)["results"][0]["prediction"] == 0
    assert probes() == [200, 200]
    problem(front.ask(lines, ROW, version=before["version"]), 409, "model_changed")


def test_a_stuck_server_holds_up_nothing_else(front, request_, lines, mock):
    local = front.calibrate(**request_, model={"estimator": "linear"})["predictor"]
    elsewhere = front.calibrate(**request_, model={"upstream": "other"})["predictor"]
    freed = threading.Event()
    mock.fault = lambda _: not freed.wait(60)
    mock.calls.clear()
    with ThreadPoolExecutor(2 * CONNECTIONS) as callers:
        stuck = [callers.submit(front.ask, lines, ROW) for _ in range(2 * CONNECTIONS)]
        try:
            until(lambda: len(mock.calls) == CONNECTIONS)
            front.predict(local, ROW * 10_000)
            front.predict(elsewhere, ROW)
            ok(front.api.get("/predictors"))
            assert (len(mock.calls), any(each.done() for each in stuck)) == (CONNECTIONS, False)
        finally:
            freed.set()
    assert {each.result().status_code for each in stuck} == {200}


def test_a_sidecar_serves_through_the_server_that_its_operator_names(front, lines, mock, tmp_path):
    (tmp_path / "lines.zip").write_bytes(front.api.get("/predictors/lines/bundle").content)
    command = [sys.executable, "-P", "-m", "giveortake", "serve", "--port=0", "--bundle=lines.zip"]
    alone = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=60)
    assert (alone.returncode, "--upstream m=kserve_v2:URL" in alone.stderr) == (1, True)
    environment = {"GIVEORTAKE_UPSTREAM": mock.spec("m", "kserve_v2"), "GIVEORTAKE_UPSTREAM_SECONDS": "0.5"}
    with Service(tmp_path, "--bundle=lines.zip", environment=environment) as sidecar:
        assert sidecar.predict(lines, ROW) == front.predict(lines, ROW)
        freed = threading.Event()
        mock.fault = lambda _: freed.wait(60)
        with ThreadPoolExecutor(3 * CONNECTIONS) as callers:
            for response in callers.map(lambda _: sidecar.ask(lines, ROW), range(3 * CONNECTIONS)):
                problem(response, 504, "upstream_timeout")
        freed.set()
