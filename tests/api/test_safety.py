import json
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from giveortake.guard import Guard
from giveortake.problems import problem_response
from giveortake.settings import Settings
from service_core.errors import NotFound
from tests.conformal.calibrating import LINEAR
from tests.service import Service, problem, until

KEY = "correct-horse"


@pytest.fixture(scope="module")
def locked(tmp_path_factory):
    flags = ("--max-upload-mb=1", "--max-body-mb=1")
    with Service(tmp_path_factory.mktemp("locked"), *flags, key=KEY) as running:
        yield running


@pytest.mark.parametrize(
    ("headers", "code"),
    [
        ({"Origin": "https://other.example"}, "foreign_origin"),
        ({"Origin": "http://127.0.0.1:1"}, "foreign_origin"),
        ({"Origin": "null"}, "foreign_origin"),
        ({"Sec-Fetch-Site": "cross-site"}, "foreign_origin"),
        ({"Host": "other.example", "Origin": "http://other.example"}, "foreign_host"),
        ({"Host": "127.0.0.1.other.example"}, "foreign_host"),
        ({"Host": "[oops"}, "foreign_host"),
    ],
)
def test_another_site_cannot_use_a_service_without_a_key(service, headers, code):
    problem(service.api.post("/datasets", content="x\n1\n", headers=headers), 403, code)


def test_its_own_pages_can(service):
    own = {"Origin": service.url, "Sec-Fetch-Site": "same-origin"}
    assert service.api.get("/datasets", headers=own).is_success
    assert service.api.get("/datasets", headers={"Host": f"[::1]:{service.port}"}).is_success


def test_turning_the_key_off_by_name_admits_other_hosts_but_not_other_origins():
    guard = Guard(Settings(allow_no_key=True))
    assert guard.refusal("GET", "/metrics", {b"host": b"intervals.internal"}) is None
    assert guard.refusal(
        "GET", "/metrics", {b"host": b"intervals.internal", b"origin": b"http://other.example"}
    )


def test_another_address_needs_a_key(tmp_path):
    command = [sys.executable, "-m", "giveortake", "serve", "--host=0.0.0.0", f"--data-dir={tmp_path}"]
    refused = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert refused.returncode == 2
    assert "--allow-no-key" in refused.stderr


@pytest.mark.parametrize("path", ["/api/v1/datasets", "/metrics", "/api/v1/nothing"])
def test_a_key_guards_all_but_health(locked, path):
    problem(httpx.get(locked.url + path), 401, "key_required")
    problem(httpx.get(locked.url + path, headers={"Authorization": f"Bearer {KEY}x"}), 401, "wrong_key")
    assert locked.api.get(locked.url + path).status_code in (200, 404)
    assert httpx.get(f"{locked.url}/health/live").is_success


@pytest.mark.parametrize("path", ["/datasets", "/predictors/any/predict"])
def test_a_body_past_the_limit_gets_413_whether_or_not_it_declares_its_size(locked, path):
    body = b"x\n" + b"1\n" * 2**19
    assert "1 MB" in problem(locked.api.post(path, content=body), 413, "body_too_large")
    problem(locked.api.post(path, content=iter([body[:1000], body[1000:]])), 413, "body_too_large")


def test_logs_are_json_with_request_ids_and_without_rows_or_keys(locked, houses, house):
    name = locked.calibrate(dataset=locked.upload(houses), target="price", model=LINEAR)["predictor"]
    locked.predict(name, [house | {"town": "Secretville"}])
    refused = locked.ask(name, [house | {"area": "Secretville"}])
    request_id = refused.headers["x-request-id"]
    (line,) = until(lambda: [line for line in locked.logged() if line.get("request_id") == request_id])
    assert (line["status"], line["path"]) == (422, f"/api/v1/predictors/{name}/predict")
    for secret in ("Secretville", "Bath", KEY):
        assert secret not in locked.log.read_text()
    assert locked.api.get("/jobs", headers={"X-Request-ID": "mine-1"}).headers["x-request-id"] == "mine-1"


def test_metrics_count_rows_warnings_and_jobs(service, houses_id, house):
    name = service.calibrate(dataset=houses_id, target="price", model=LINEAR)["predictor"]
    service.predict(name, [house, house | {"town": "Crewe"}])
    text = service.api.get(f"{service.url}/metrics").text
    assert f'giveortake_predicted_rows_total{{predictor="{name}"}} 2.0' in text
    assert f'giveortake_warnings_total{{code="unseen_category",predictor="{name}"}} 1.0' in text
    assert 'giveortake_request_seconds_count{route="predict",status="200"}' in text
    assert "giveortake_workers 1.0" in text


def test_the_committed_openapi_document_is_current(service):
    committed = json.loads((Path(__file__).parents[2] / "openapi/openapi.json").read_text())
    assert service.api.get(f"{service.url}/openapi.json").json() == committed, "run `make openapi`"


def test_a_process_that_only_predicts_loads_neither_scikit_learn_nor_polars():
    script = "import sys, giveortake.main; print({'sklearn', 'polars', 'treelite'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def test_a_wrong_method_is_told_every_right_one(service):
    for path, methods in (("/datasets", "GET, HEAD, POST"), ("/jobs/any", "GET, HEAD, DELETE")):
        problem(refusal := service.api.put(path), 405, "method_not_allowed")
        assert refusal.headers["allow"] == methods


@pytest.mark.parametrize("path", ["/ping", "/health", "/version"])
def test_mlflows_text_routes_fail_as_the_document_says(service, path):
    failure = problem_response(path, NotFound("unknown_predictor", "gone"))
    described = service.api.get(f"{service.url}/openapi.json").json()["paths"][path]["get"]["responses"]
    assert described["default"]["content"][failure.media_type]["schema"]["$ref"].endswith("/MlflowError")
    assert json.loads(failure.body).keys() == {"error_code", "message"}
