"""One row over HTTP beside FastAPI + MAPIE; small requests beside large ones; a job's fixed cost; memory.

python -m benchmarks.serving   (needs `wrk`)
"""

import json
import tempfile
import threading
import time
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
import skops.io
from mapie.regression import SplitConformalRegressor
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder

from benchmarks.load import load
from benchmarks.peer import peer_server
from tests.real_tables import real_table
from tests.service import Service, ok

KEY = "benchmark"
CATEGORIES = ["cut", "color", "clarity"]
PARAMS = {"early_stopping": False}


def diamonds():
    """Rows to train, to calibrate and to ask about."""
    table = real_table("diamonds").unique(maintain_order=True).sample(fraction=1, shuffle=True, seed=0)
    return table[:30_000], table[30_000:40_001], table[40_001:].drop("price")


def as_pandas(table):
    return pd.DataFrame(table.drop("price", strict=False).to_dict(as_series=False))


def pipeline():
    encoder = make_column_transformer((OrdinalEncoder(), CATEGORIES), remainder="passthrough")
    return make_pipeline(encoder, HistGradientBoostingRegressor(categorical_features=[0, 1, 2], **PARAMS))


def race(title, service, name, peer, rows, *, same_model=True):
    """Requests a second for one row. With the same model, both sides must first give the same answers."""
    with peer_server(peer, service.folder) as peer_url:
        theirs = pd.DataFrame(httpx.post(peer_url, json={"rows": rows}).json()["results"])
        ours = pd.DataFrame(service.predict(name, rows)["results"])
        if same_model:
            np.testing.assert_allclose(ours, theirs, atol=1e-6)
        body, our_url = {"rows": rows[:1]}, f"{service.url}/api/v1/predictors/{name}/predict"
        rounds = [
            (load(our_url, body, key=KEY).per_second, load(peer_url, body).per_second) for _ in range(3)
        ]
    ours, theirs = np.median(rounds, axis=0)
    print(f"{title}: {ours:,.0f} requests/s, FastAPI + MAPIE {theirs:,.0f}: {ours / theirs:.1f}×")


def one_row(service):
    training, calibration, new = diamonds()
    for name, dropped, model, convert, rows in (
        ("pipeline", [], pipeline(), as_pandas, new[:200].to_dicts()),
        (
            "numbers",
            CATEGORIES,
            HistGradientBoostingRegressor(**PARAMS),
            lambda table: table.drop("price").to_numpy(),
            new[:200].drop(CATEGORIES).rows(),
        ),
    ):
        fit_on, score_on = training.drop(dropped), calibration.drop(dropped)
        service.calibrate(
            name=name,
            dataset=service.upload(fit_on),
            calibration_dataset=service.upload(score_on),
            target="price",
            model={"estimator": "gradient_boosting", "params": PARAMS},
        )
        peer = SplitConformalRegressor(model.fit(convert(fit_on), fit_on["price"].to_numpy()))
        peer.conformalize(convert(score_on), score_on["price"].to_numpy())
        race(f"One row, {name}", service, name, peer, rows)


def uploaded_pipeline(service):
    training, calibration, new = diamonds()
    model = pipeline().fit(as_pandas(training), training["price"].to_numpy())
    stored = {"artifact": service.store_model(skops.io.dumps(model))}
    service.calibrate(
        name="uploaded", dataset=service.upload(calibration), target="price", model=stored, score="absolute"
    )
    peer = SplitConformalRegressor(model).conformalize(
        as_pandas(calibration), calibration["price"].to_numpy()
    )
    race("One row, an uploaded pipeline", service, "uploaded", peer, new[:200].to_dicts())
    dataset, began = service.upload(training[:10_000]), time.perf_counter()
    service.calibrate(name="auto", dataset=dataset, target="price", model={"estimator": "auto"})
    print(f"auto on 10,000 rows, as a job: {time.perf_counter() - began:.0f} s")
    race("One row, auto", service, "auto", peer, new[:200].to_dicts(), same_model=False)


def sidecar(service):
    (file := service.folder / "bundle.zip").write_bytes(service.bundle("uploaded"))
    seconds, rows = [], diamonds()[2][:1].to_dicts()
    for _ in range(5):
        alone, began = Service(service.folder / "sidecar", f"--bundle={file}"), time.perf_counter()
        with alone:
            alone.predict("uploaded", rows)
            seconds.append(time.perf_counter() - began)
            load(f"{alone.url}/api/v1/predictors/uploaded/predict", {"rows": rows}, seconds=1)
            memory = alone.family()[0].memory_info().rss
    print(
        f"A sidecar: first answer {np.median(seconds):.2f} s after its start; {memory / 1e6:.0f} MB after "
        "load"
    )


def small_beside_large(service):
    rows = diamonds()[2].sample(100_000, with_replacement=True, seed=0).to_dicts()
    path, large = "/predictors/pipeline/predict", json.dumps({"rows": rows}).encode()
    seconds, done = [], threading.Event()

    def send_large():
        while not done.is_set():
            began = time.perf_counter()
            service.api.post(path, content=large).raise_for_status()
            seconds.append(time.perf_counter() - began)

    def small():
        return load(f"{service.url}/api/v1{path}", {"rows": rows[:1]}, key=KEY, connections=1)

    alone = small()
    (sender := threading.Thread(target=send_large)).start()
    beside = small()
    done.set()
    sender.join()
    for title, run in (("alone", alone), ("beside requests of 100,000 rows", beside)):
        print(f"One row {title}: median {run.median_ms:.2f} ms, p99 {run.p99_ms:.2f} ms")
    began = time.perf_counter()
    service.api.post(path, content=large).raise_for_status()
    print(f"100,000 rows as JSON: {time.perf_counter() - began:.2f} s")


def trivial_job(service):
    request = {"dataset": service.upload(real_table("auto").select("mpg", "weight")), "target": "mpg"}
    seconds = []
    for pause in np.random.default_rng(0).uniform(0.1, 0.3, 30):
        time.sleep(pause)
        began = time.perf_counter()
        service.calibrate(**request, name="cars", model={"estimator": "linear"})
        seconds.append(time.perf_counter() - began)
    print(f"A trivial job: median {np.median(seconds) * 1000:.0f} ms, worst {max(seconds) * 1000:.0f} ms")


def at_rest(service, title, seconds=12):
    api, worker = service.family()[0], service.worker()
    time.sleep(seconds)
    busy = worker.cpu_percent(interval=3) + api.cpu_percent(interval=3)
    print(f"Idle {title}: API {api.memory_info().rss / 1e6:.0f} MB; {busy:.0f}% of a core with the worker")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        with Service(Path(folder), key=KEY) as service:
            at_rest(service, "after starting")
            trivial_job(service)
            ok(service.ask("cars", [[3000]]))
            at_rest(service, "after an upload, jobs and a prediction")
            one_row(service)
            uploaded_pipeline(service)
            sidecar(service)
            small_beside_large(service)
            at_rest(service, "after all the above")
        with Service(Path(folder), key=KEY) as service:
            ok(service.ask("numbers", [[1] * 6]))
            at_rest(service, "after only predicting")
