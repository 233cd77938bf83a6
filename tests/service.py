"""A real `giveortake serve` process, and a few words for talking to it."""

import io
import json
import os
import socket
import subprocess
import sys
import time
import uuid
from contextlib import suppress

import httpx
import numpy as np
import psutil


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def until(condition, seconds=60):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
    return value


def problem(response, status, code):
    """The detail of an error, once its shape is checked."""
    assert (response.status_code, response.json().get("code")) == (status, code), response.text
    assert response.headers["content-type"] == "application/problem+json"
    assert response.json()["status"] == status
    return response.json()["detail"]


def ok(response):
    assert response.is_success, response.text
    return response.json() if response.content else None


def codes(answer):
    return [warning["code"] for warning in answer["warnings"]]


def covered(results, truths):
    return np.mean(
        [
            truth in result["set"] if "set" in result else result["lower"] <= truth <= result["upper"]
            for result, truth in zip(results, truths, strict=True)
        ]
    )


class Service:
    def __init__(self, folder, *flags, python=sys.executable, key=None, environment=None):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.data_dir, self.log = folder, folder / "data", folder / "log"
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.command = [str(python), "-P", "-m", "giveortake", "serve", f"--port={self.port}", *flags]
        self.environment = {"GIVEORTAKE_DATA_DIR": str(self.data_dir), "GIVEORTAKE_API_KEY": key or ""}
        self.environment |= environment or {}
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        self.api = httpx.Client(base_url=f"{self.url}/api/v1", headers=headers, timeout=300, trust_env=False)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        family = self.family()
        self.process.terminate()
        _, survivors = psutil.wait_procs(family, timeout=30)
        self.api.close()
        self.kill(survivors)

    def start(self):
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                self.command, env=os.environ | self.environment, cwd=self.folder, stdout=log, stderr=log
            )
        until(self._answers)

    def _answers(self):
        assert self.process.poll() is None, self.log.read_text()
        try:
            return self.api.get(f"{self.url}/health/ready").is_success
        except httpx.TransportError:
            return False

    def family(self):
        """The API process, then all its descendants."""
        if self.process.poll() is not None:
            return []
        api = psutil.Process(self.process.pid)
        return [api, *api.children(recursive=True)]

    def worker(self):
        def found():
            with suppress(psutil.NoSuchProcess):
                return [child for child in self.family()[0].children() if child.cmdline()[-1:] == ["worker"]]

        return until(found)[0]

    def fits(self):
        """The processes that run shards: the fork server's children."""
        return [fit for child in self.worker().children() for fit in child.children()]

    def kill(self, processes):
        for process in processes:
            try:
                process.kill()
            except psutil.NoSuchProcess:
                continue

    def logged(self):
        return [json.loads(line) for line in self.log.read_text().splitlines()]

    def upload(self, table, **options):
        """The id of a new dataset, from a Polars frame or a file's content."""
        if not isinstance(table, (bytes, str)):
            table.write_parquet(file := io.BytesIO())
            table = file.getvalue()
        return ok(self.api.post("/datasets", content=table, params=options))["id"]

    def import_model(self, file, **options):
        """The job that read a model's file."""
        return ok(self.api.post("/models", content=file, params={"wait": 280, **options}))

    def store_model(self, file):
        job = self.import_model(file)
        assert job["status"] == "succeeded", job
        return job["result"]["id"]

    def bundle(self, name, **pin):
        response = self.api.get(f"/predictors/{name}/bundle", params=pin)
        assert response.is_success, response.text
        return response.content

    def submit(self, wait=0, headers=None, **request):
        request.setdefault("name", f"p{uuid.uuid4().hex[:8]}")
        return self.api.post("/calibrations", json=request, params={"wait": wait}, headers=headers)

    def calibrate(self, **request):
        """The result of a calibration that must succeed."""
        job = ok(self.submit(wait=280, **request))
        assert job["status"] == "succeeded", job
        return job["result"]

    def start_job(self, path, **request):
        return self.api.post(path, json=request, params={"wait": 280})

    def result(self, path, **request):
        """The result of a job that must succeed."""
        job = ok(self.start_job(path, **request))
        assert job["status"] == "succeeded", job
        return job["result"]

    def job(self, job_id, wait=0):
        return ok(self.api.get(f"/jobs/{job_id}", params={"wait": wait}))

    def ask(self, name, rows, **options):
        return self.api.post(f"/predictors/{name}/predict", json={"rows": rows, **options})

    def predict(self, name, rows, **options):
        return ok(self.ask(name, rows, **options))

    def describe(self, name, **pin):
        return ok(self.api.get(f"/predictors/{name}", params=pin))
