"""The time added to a call of a model server; KServe V2 and MLflow beside the native route.

python -m benchmarks.upstream   (needs `wrk`)
"""

import json
import subprocess
import sys
import tempfile
import threading
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from benchmarks.load import load
from tests.real_tables import real_table
from tests.service import Service, free_port, ok

KEY = "benchmark"
FEATURES = ["carat", "depth", "table", "x", "y", "z"]
WEIGHTS = np.array([10_000, -200, -100, -1300, 66, 41])
ROUNDS = 5


async def model_server(scope, receive, send):
    """A linear model behind KServe V2, with as little else as can be."""
    body, more = b"", True
    while more:
        message = await receive()
        body, more = body + message.get("body", b""), message.get("more_body")
    answer = {}
    if scope["method"] == "POST":
        (tensor,) = json.loads(body)["inputs"]
        values = (np.reshape(tensor["data"], tensor["shape"]) @ WEIGHTS).tolist()
        answer = {"outputs": [{"name": "y", "datatype": "FP64", "shape": [len(values)], "data": values}]}
    text = json.dumps(answer).encode()
    await send(
        {"type": "http.response.start", "status": 200, "headers": [(b"content-length", b"%d" % len(text))]}
    )
    await send({"type": "http.response.body", "body": text})


@contextmanager
def upstream():
    port = free_port()
    flags = ["--host=127.0.0.1", f"--port={port}", "--lifespan=off", "--log-level=error"]
    process = subprocess.Popen([sys.executable, "-m", "uvicorn", "benchmarks.upstream:model_server", *flags])
    try:
        yield f"http://127.0.0.1:{port}/v2/models/linear"
    finally:
        process.terminate()
        process.wait()


def as_tensor(rows):
    flat = [cell for row in rows for cell in row]
    return {"inputs": [{"name": "x", "datatype": "FP64", "shape": [len(rows), len(FEATURES)], "data": flat}]}


def medians(calls, connections, figure):
    """The calls take turns, so that they meet the same noise."""
    rounds = [
        [getattr(load(*call, key=KEY, connections=connections, seconds=2), figure) for call in calls]
        for _ in range(ROUNDS)
    ]
    return np.median(rounds, axis=0)


def added_time(service, url, request, row):
    service.calibrate(**request, name="linear", model={"upstream": "linear"}, score="absolute")
    body = as_tensor([row])
    calls = [(f"{url}/infer", body), (f"{service.url}/v2/models/linear/infer", body)]
    theirs, ours = (ok(service.api.post(each, json=body))["outputs"][0]["data"] for each, _ in calls)
    np.testing.assert_allclose(ours, theirs)
    calls.append((f"{service.url}/api/v1/predictors/linear/predict", {"rows": [row]}))
    direct, *through = medians(calls, 1, "median_ms")
    for title, median in zip(("KServe V2", "the native route"), through, strict=True):
        print(
            f"An upstream by {title}: {median:.2f} ms, direct {direct:.2f} ms: {median - direct:.2f} ms added"
        )


def routes(service, rows):
    return {
        "the native route": (f"{service.url}/api/v1/predictors/prices/predict", {"rows": rows}),
        "KServe V2": (f"{service.url}/v2/models/prices/infer", as_tensor(rows)),
        "/invocations": (
            f"{service.url}/invocations",
            {"dataframe_split": {"columns": FEATURES, "data": rows}},
        ),
    }


def one_row(service, row):
    calls = routes(service, [row])
    native, tensors, mlflow = (ok(service.api.post(url, json=body)) for url, body in calls.values())
    assert native["results"] == mlflow["predictions"]
    assert native["results"] == [{each["name"]: each["data"][0] for each in tensors["outputs"]}]
    for title, rate in zip(calls, medians(calls.values(), 8, "per_second"), strict=True):
        print(f"One row by {title}: {rate:,.0f} requests/s")


def small_beside_large(service, rows):
    def send_large(url, content):
        while not done.is_set():
            service.api.post(url, content=content).raise_for_status()

    small, done = routes(service, rows[:1]), threading.Event()
    for title, (url, body) in routes(service, rows).items():
        done.clear()
        (sender := threading.Thread(target=send_large, args=[url, json.dumps(body)])).start()
        run = load(*small[title], key=KEY, connections=1, seconds=3)
        done.set()
        sender.join()
        print(
            f"One row beside {len(rows):,} by {title}: median {run.median_ms:.2f} ms, p99 {run.p99_ms:.2f} ms"
        )


if __name__ == "__main__":
    diamonds = real_table("diamonds")
    many = diamonds.select(FEATURES).sample(100_000, with_replacement=True, seed=0).rows()
    with tempfile.TemporaryDirectory() as folder, upstream() as address:
        flags = [f"--upstream=linear=kserve_v2:{address}", "--predictor=prices"]
        with Service(Path(folder), *flags, key=KEY) as front:
            asked = {"dataset": front.upload(diamonds), "target": "price", "features": FEATURES}
            front.calibrate(**asked, name="prices", model={"estimator": "gradient_boosting"})
            added_time(front, address, asked, many[0])
            one_row(front, many[0])
            small_beside_large(front, many)
