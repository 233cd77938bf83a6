"""Each row of docs/limits.md, passed on a real server whose memory and processor time are capped."""

import gzip
import io
import json
import resource
import struct
import sys
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path

import httpx
import numpy as np
import openpyxl
import polars as pl
import pytest

from giveortake.settings import Settings
from tests.conformal.calibrating import LINEAR
from tests.jobs.test_jobs import ENDLESS
from tests.service import Service, ok, problem

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")

PAGE = (Path(__file__).parents[2] / "docs/limits.md").read_text().splitlines()
LIMITS = {
    cells[0]: cells[1:] for line in PAGE if len(cells := line[2:-2].split(" | ")) == 4 and "`" in cells[3]
}
MEMORY_BYTES, CPU_SECONDS = 2 * 2**30, 60


@contextmanager
def capped_service(folder, *flags):
    # Thread pools reserve memory for each core, which counts against the cap.
    threads = dict.fromkeys(("POLARS_MAX_THREADS", "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"), "2")
    with Service(folder, "--job-memory-mb=900", *flags, environment=threads) as service:
        resource.prlimit(service.process.pid, resource.RLIMIT_DATA, (MEMORY_BYTES,) * 2)
        resource.prlimit(service.process.pid, resource.RLIMIT_CPU, (CPU_SECONDS,) * 2)
        table = pl.DataFrame(np.random.default_rng(0).normal(size=(120_000, 8)), schema=list("abcdefgy"))
        counts = (800, 950, 2001, 20_000)
        levels = {f"of{count}": pl.format("k{}", pl.int_range(pl.len()) % count) for count in counts}
        service.long = service.upload(table.with_columns(**levels))
        service.medium = service.upload(table.with_columns(**levels)[:5000])
        service.short = service.upload(table[:100])
        yield service


@pytest.fixture(scope="module")
def capped(tmp_path_factory):
    with capped_service(tmp_path_factory.mktemp("capped"), "--max-queue=2") as service:
        service.calibrate(name="p", dataset=service.short, target="y", model=LINEAR)
        yield service


def declared(path, megabytes):
    """The refusal comes before any of the body is sent."""

    def send(service):
        with closing(HTTPConnection("127.0.0.1", service.port, timeout=60)) as connection:
            opening = b'{"rows": [' + b" " * 2**17
            connection.request("POST", path, opening, {"Content-Length": str(megabytes * 2**20 + 1)})
            answer = connection.getresponse()
            return httpx.Response(answer.status, headers=answer.getheaders(), content=answer.read())

    return send


def posted(path, make_body, **headers):
    return lambda service: service.api.post(path, content=make_body(), headers=headers)


def job(path, table="long", **request):
    return lambda service: service.start_job(path, dataset=getattr(service, table), **request)


def calibration(model=LINEAR, **request):
    return job("/calibrations", **{"name": "q", "target": "y", "features": ["a"], "model": model} | request)


def estimator(name, **params):
    return calibration({"estimator": name, "params": params})


def polynomial(degree, steps=1, **request):
    model = LINEAR | {"steps": [{"step": "polynomial", "degree": degree}] * steps}
    return calibration(model, features=list("abcdefg"), **request)


def grid(points, **request):
    candidate = {"estimator": "decision_tree", "grid": {"max_depth": list(range(1, points + 1))}}
    return job("/cross-validations", target="y", features=["a"], candidates=[candidate], **request)


def statistics(*each, **request):
    return job("/bootstraps", statistics=each, **request)


def parquet(rows, columns):
    frame = pl.select(**{f"c{column}": pl.repeat(True, rows) for column in range(columns)})
    frame.write_parquet(file := io.BytesIO(), row_group_size=rows)
    return file.getvalue()


def swollen(archive, megabytes):
    """A zip whose directory says that each member unpacks to so much."""
    pieces = archive.split(b"PK\x01\x02")
    size = struct.pack("<I", megabytes * 2**20)
    return b"PK\x01\x02".join([pieces[0], *(piece[:20] + size + piece[24:] for piece in pieces[1:])])


def workbook():
    openpyxl.Workbook().save(file := io.BytesIO())
    return file.getvalue()


def nested(levels):
    return json.loads("[" * levels + "]" * levels)


TRIALS = {
    "A file": declared("/api/v1/datasets", 2048),
    "A JSON request for predictions": declared("/api/v1/predictors/p/predict", 128),
    "A JSON request for a job": declared("/api/v1/calibrations", 8),
    "What a bundle": lambda service: service.api.post(
        "/predictors/q/bundle", content=swollen(service.bundle("p"), 3000)
    ),
    "JSON depth": estimator("ridge", tol=nested(62)),
    "Rows |": posted("/datasets", lambda: parquet(20_000_001, 1)),
    "Columns |": posted("/datasets", lambda: "\n".join([",".join(f"c{n}" for n in range(25_001))] * 3)),
    "Cells": posted("/datasets", lambda: parquet(12_500_001, 20)),
    "A table as JSON": posted("/datasets", lambda: b'[{"a": 1}' + b" " * 2**27 + b"]"),
    "What a workbook": posted("/datasets", lambda: swollen(workbook(), 257)),
    "Rows in a batch": posted("/predictors/p/feedback", lambda: json.dumps({"rows": [{}] * 250_001})),
    "Classes": calibration({"estimator": "logistic"}, target="of2001"),
    "`n_estimators`": estimator("random_forest", n_estimators=10_001),
    "`max_iter`": estimator("gradient_boosting", max_iter=100_001),
    "`max_leaf_nodes`": estimator("decision_tree", max_leaf_nodes=1_000_001),
    "Leaves": calibration({"estimator": "gradient_boosting", "params": {"max_iter": 50_000}}, target="of950"),
    "Steps": polynomial(1, steps=9),
    "A polynomial's": polynomial(21),
    "Columns that": polynomial(10, table="short"),
    "Training rows": polynomial(8),
    "Groups": calibration(group_by="of20000"),
    "Models fitted": calibration({"estimator": "decision_tree"}, method="jackknife_plus"),
    "Resamples": calibration(method="jackknife_after_bootstrap", replicates=1000),
    "Candidates": grid(5001),
    "Fits": grid(2001, table="short", folds={"scheme": "leave_one_out"}),
    "Losses": grid(1000, keep_predictions=True),
    "Replicates |": statistics("mean(a)", replicates=1_000_001),
    "Replicates ×": statistics(*(f"mean(a) + {n}" for n in range(51)), table="short", replicates=10**6),
    "Work": job("/bootstraps", target="y", features=["of800"], model=LINEAR, replicates=50_000),
    "Statistics": statistics(*["mean(a)"] * 101),
    "Characters": statistics("mean(a)" + " " * 993 + "+1"),
    "Levels": statistics("(" * 51 + "mean(a)" + ")" * 51),
    "Columns in an": statistics(f"eigenvalue(1, {', '.join(f'a + {n}' for n in range(21))})"),
    "Rows × sums": statistics(*(f"corr(a + {n}, b) + corr(c + {n}, d)" for n in range(100))),
    "Coefficients": job("/bootstraps", "medium", target="y", features=["of2001"], model=LINEAR),
    "Memory of each": polynomial(6),
    "Rows × coefficients": job("/bootstraps", target="y", features=["of950"], model=LINEAR),
}
TRIED_BELOW = ("What a compressed", "Jobs that wait", "A job's computing")
# These refusals give the limit in the request's own terms.
AS_TOLD = {
    "What a bundle": f"{4096 * 2**20:,}",
    "Replicates ×": f"{50_000_000 // 51:,}",
    "Replicates |": "1000000",
    "Work": "not 50,000",
    "Columns in an": "2 to 21 arguments",
    "Memory of each": "900 MB",
    **dict.fromkeys(("Rows × sums", "Rows × coefficients"), f"the limit is {100_000_000 // 120_000}"),
}


def row(opening):
    (found,) = [cells for what, cells in LIMITS.items() if f"{what} |".startswith(opening)]
    return found


def test_every_row_of_the_table_is_tried_and_the_flags_defaults_are_its_figures():
    assert len(LIMITS) == len(TRIALS) + len(TRIED_BELOW)
    for what, (figure, _, _) in LIMITS.items():
        if "`--" in what:
            default = getattr(Settings(), what.partition("`--")[2].strip("`").replace("-", "_"))
            assert figure.split()[0] == f"{default:,}"


@pytest.mark.parametrize("opening", TRIALS)
def test_a_request_past_a_limit_is_refused_as_the_table_says(capped, opening):
    figure, status, code = row(opening)
    answer = TRIALS[opening](capped)
    if status == "Job fails":
        assert ok(answer)["error"]["code"] == code.strip("`")
        detail = answer.json()["error"]["detail"]
    else:
        detail = problem(answer, int(status), code.strip("`"))
    assert AS_TOLD.get(opening, figure.split()[0]) in detail


def test_json_may_be_as_deep_as_the_limit(capped):
    problem(estimator("ridge", tol=nested(61))(capped), 422, "invalid_parameter")


def test_a_compressed_body_is_unpacked_no_further_than_the_limit(capped):
    body, headers = gzip.compress(b" " * 2**28, 1), {"Content-Encoding": "gzip"}
    answer = capped.api.post(f"{capped.url}/v2/models/p/infer", content=body, headers=headers)
    assert (answer.status_code, answer.json()["error"].split(":")[0]) == (413, "body_too_large")


@pytest.mark.parametrize("path", ["/calibrations", "/cross-validations"])
def test_a_candidate_is_held_to_the_limit_on_leaves(capped, path):
    candidates = [{"estimator": "gradient_boosting", "grid": {"max_iter": [10, 50_000]}}]
    request = {"target": "of950", "features": ["a"], "candidates": candidates}
    named = {"name": "q"} if path == "/calibrations" else {}
    assert "candidate 1" in problem(job(path, **request, **named)(capped), 422, "estimator_too_large")


@pytest.mark.parametrize("path", ["/calibrations", "/cross-validations"])
def test_a_candidate_is_held_to_the_limits_on_columns(capped, path):
    candidates = [LINEAR, LINEAR | {"steps": [{"step": "polynomial", "degree": 20}]}]
    named = {"name": "q"} if path == "/calibrations" else {}
    answer = job(path, target="y", candidates=candidates, **named)(capped)
    assert "candidate 1" in problem(answer, 422, "too_many_columns")


def test_a_full_queue_refuses_new_jobs_and_nothing_else(capped):
    request = {"name": "q", "dataset": capped.long, "target": "y", "features": ["a"], "model": ENDLESS}
    first, second = (ok(capped.submit(headers={"Idempotency-Key": key}, **request)) for key in "12")
    refusal = capped.submit(**request)
    assert "2 jobs" in problem(refusal, 429, "queue_full")
    assert int(refusal.headers["retry-after"]) > 0
    assert ok(capped.submit(headers={"Idempotency-Key": "1"}, **request))["id"] == first["id"]
    capped.predict("p", [[0] * 7])
    for each in (first, second):
        ok(capped.api.post(f"/jobs/{each['id']}/cancel"))
    capped.calibrate(dataset=capped.short, target="y", model=LINEAR)


def test_a_job_is_stopped_at_its_time(tmp_path):
    with capped_service(tmp_path, "--job-seconds=0.5") as service:
        assert ok(calibration(ENDLESS)(service))["error"]["code"] == "time_limit"
