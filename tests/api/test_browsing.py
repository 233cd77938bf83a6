"""The pages, assets and reports as HTTP has them. What a browser makes of them is in tests/console."""

import json
import re
from pathlib import Path

import httpx
import pytest

from tests.service import Service, ok, problem

MARKUP = "</script><!--<img src=x onerror=alert(1)>"


def content(response):
    assert response.headers["content-type"] == "text/html; charset=utf-8", response.text
    return json.loads(re.search(r'id="content">(.*?)</script>', response.text)[1])


@pytest.mark.parametrize("page", ["/", "/docs"])
def test_a_page_loads_only_our_files_under_a_strict_policy(service, page):
    response = service.api.get(service.url + page)
    policy = response.headers["content-security-policy"]
    assert {"default-src 'none'", "script-src 'self'", "frame-ancestors 'none'"} <= set(policy.split("; "))
    assert "unsafe" not in policy
    for address in re.findall(r'(?:src|<link .*href)="([^"]+)"', response.text):
        assert service.api.get(f"{service.url}/{address}").status_code == 200


def test_an_asset_is_typed_and_not_sent_twice(service):
    first = service.api.get(f"{service.url}/assets/plotly.js")
    assert first.headers["content-type"] == "text/javascript; charset=utf-8"
    assert (first.headers["x-content-type-options"], first.headers["cache-control"]) == (
        "nosniff",
        "no-cache",
    )
    assert service.api.get(first.url, headers={"If-None-Match": first.headers["etag"]}).status_code == 304
    plain = service.api.get(first.url, headers={"Accept-Encoding": "identity"})
    assert first.content.endswith(plain.content)
    assert first.num_bytes_downloaded < plain.num_bytes_downloaded / 2


@pytest.mark.parametrize("name", ["none.js", "index.html", "%2e%2e/main.py", "%2e%2e/api/v1/jobs", ""])
def test_nothing_else_is_an_asset(service, name):
    problem(service.api.get(f"{service.url}/assets/{name}"), 404, "not_found")


def test_no_script_turns_text_into_markup():
    scripts = list((Path(__file__).parents[2] / "app" / "web").rglob("*.js"))
    assert scripts
    for script in scripts:
        assert not re.search(r"(inner|outer|Adjacent)HTML|document\.write|\beval\(", script.read_text()), (
            script
        )


def test_a_sidecar_has_open_docs_and_neither_console_nor_reports(service, prices, tmp_path):
    (tmp_path / "bundle.zip").write_bytes(service.bundle(prices))
    with Service(tmp_path, "--bundle=bundle.zip", key="secret") as sidecar:
        with httpx.Client(base_url=sidecar.url, trust_env=False) as keyless:
            statuses = [keyless.get(path).status_code for path in ("/docs", "/assets/swagger.js", "/")]
        assert statuses == [200, 200, 404]
        problem(sidecar.api.get(f"/predictors/{prices}/report"), 404, "not_found")


def test_a_report_holds_its_result_and_keeps_markup_out_of_the_document(service, houses_id):
    job = ok(service.start_job("/bootstraps", dataset=houses_id, statistics=["mean(price)"]))
    response = service.api.get(f"/jobs/{job['id']}/report", params={"title": MARKUP})
    assert response.headers["content-disposition"] == f'attachment; filename="{job["id"]}.html"'
    assert (content(response)["result"], content(response)["title"]) == (job["result"], MARKUP)
    assert "<img" not in response.text.partition("<script>")[0]
    assert response.text.lower().count("</script") == 3
    policy = re.search(r'Content-Security-Policy" content="([^"]+)', response.text)[1]
    assert set(re.findall(r"(?<= )[^ ;]+", re.sub(r"'sha256-[^']+'|; ", ";", policy))) == {"'none'"}


def test_a_calibration_reports_its_own_version_and_no_later_namesake(service, houses_id):
    request = {"name": "reported", "dataset": houses_id, "target": "price", "model": {"estimator": "linear"}}
    first, _ = (ok(service.submit(wait=60, **request)) for _ in range(2))
    route = f"/jobs/{first['id']}/report"
    assert content(service.api.get(route))["result"] == service.describe("reported", version=1)
    assert content(service.api.get("/predictors/reported/report"))["result"]["version"] == 2
    assert content(service.api.get("/predictors/reported/report?version=1"))["live"]["version"] == 1
    ok(service.api.delete("/predictors/reported"))
    service.calibrate(**request)
    assert "was deleted" in problem(service.api.get(route), 404, "unknown_predictor")


def test_jobs_without_a_report_say_why(service, prices, houses_id):
    scoring = ok(service.start_job("/scorings", predictor=prices, dataset=houses_id))
    assert "scoring" in problem(service.api.get(f"/jobs/{scoring['id']}/report"), 409, "no_report")
    slow = ok(service.submit(dataset=houses_id, target="price"))
    assert "wait" in problem(service.api.get(f"/jobs/{slow['id']}/report"), 409, "no_report")
    ok(service.api.post(f"/jobs/{slow['id']}/cancel"))
    assert "cancelled" in problem(service.api.get(f"/jobs/{slow['id']}/report"), 409, "no_report")
    problem(service.api.get("/jobs/none/report"), 404, "unknown_job")
