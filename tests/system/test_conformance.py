"""Schemathesis, against the OpenAPI document of a server that the test starts."""

import json
import os
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.service import Service

KEY = "conformance"
# The other checks take every request that fits the schema to be right, which an unknown column is not.
CHECKS = (
    "not_a_server_error,status_code_conformance,content_type_conformance,response_headers_conformance,"
    "response_schema_conformance,unsupported_method,allow_header_conformance,ignored_auth"
)

# Schemathesis gives up with this when it looks for a wrong item in an array that allows any.
NOTHING_TO_SEND = "Cannot generate an array with"


def operations(service):
    return sum(map(len, service.api.get(f"{service.url}/openapi.json").json()["paths"].values()))


def real_names(service, houses):
    dataset, linear = service.upload(houses), {"estimator": "linear"}
    about = {"dataset": dataset, "target": "price"}
    service.calibrate(name="prices", **about, model=linear)
    service.calibrate(name="towns", dataset=dataset, target="town", model={"estimator": "logistic"})
    service.result("/cross-validations", **about, candidates=[linear])
    service.result("/bootstraps", dataset=dataset, statistics=["mean(price)"], replicates=100)
    jobs = [job["id"] for job in service.api.get("/jobs").json()["items"]]
    rows = [{"area": 100, "town": "Bath", "sold": "2024-05-01", "price": 380}]
    tensors = [
        {"name": name, "shape": [1], "datatype": "BYTES" if isinstance(cell, str) else "FP64", "data": [cell]}
        for name, cell in rows[0].items()
    ]
    return {
        "path": {"name": ["prices", "towns"], "dataset_id": [dataset], "job_id": jobs, "version": [1]},
        "body": {
            "dataset": [dataset],
            "target": ["price", "town"],
            "predictor": ["prices", "towns"],
            "name": ["made"],
            "features": [["area"], ["area", "sold"]],
            "statistics": [["mean(price)"]],
            "rows": [rows],
            "dataframe_records": [rows],
            "inputs": [tensors],
        },
    }


@pytest.mark.system
def test_no_request_gets_a_5xx_or_an_answer_that_the_document_does_not_describe(tmp_path, houses):
    # A request that waits for its job would wait for the whole queue.
    (tmp_path / "schemathesis.toml").write_text('[parameters]\n"query.wait" = 0\n')
    with Service(tmp_path, "--slots=1", "--predictor=prices", key=KEY) as service:
        environment = os.environ | {
            "REAL_NAMES": json.dumps(real_names(service, houses)),
            "SCHEMATHESIS_HOOKS": str(Path(__file__).with_name("real_names.py")),
            "no_proxy": "*",
        }
        command = [Path(sys.executable).with_name("schemathesis"), "run", f"{service.url}/openapi.json"]
        command += [f"--header=Authorization: Bearer {KEY}", f"--checks={CHECKS}", "--seed=0", "--no-shrink"]
        command += ["--max-examples=25", "--max-redirects=0", "--request-timeout=60"]
        command += ["--suppress-health-check=all", "--generation-database=none", "--continue-on-failure"]
        command += ["--report-junit-path=junit.xml"]
        run = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=600
        )
        cases = ElementTree.parse(tmp_path / "junit.xml").findall(".//testcase")
        assert len(cases) >= operations(service), run.stdout + run.stderr
        faults = [fault for case in cases for fault in case if fault.tag in ("failure", "error")]
        assert not [fault for fault in faults if NOTHING_TO_SEND not in fault.text], run.stdout + run.stderr
        jobs = service.api.get("/jobs", params={"limit": 1000}).json()["items"]
        assert [job for job in jobs if job["error"] and job["error"]["code"] == "internal_error"] == []
