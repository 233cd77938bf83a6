"""Have this release write a data folder and a bundle, which every later one must open.

python -m tests.stored.make

Run it once for each release. The folders of released versions are never made again.
"""

import json
import shutil
import sqlite3
import tempfile
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import skops.io
from sklearn.linear_model import Ridge

from tests.service import Service, ok

ROWS = [
    {"area": 100, "town": "Bath", "sold": "2024-05-01"},
    {"area": 55.5, "town": "Ayr", "sold": "2024-11-30"},
]
FOREST = {"estimator": "random_forest", "params": {"n_estimators": 3, "max_depth": 3}}
BOOSTED = {"estimator": "gradient_boosting", "params": {"max_iter": 3}}
LINEAR = {"target": "price", "model": {"estimator": "linear"}}


def houses():
    generator = np.random.default_rng(0)
    area, town = generator.uniform(30, 200, 200).round(), generator.choice(["Ayr", "Bath"], 200)
    price = (3 * area + 80 * (town == "Bath") + generator.normal(0, 20, 200)).round()
    sold = np.datetime64("2024-01-01") + generator.integers(0, 365, 200)
    return pl.DataFrame({"area": area, "town": town, "sold": sold, "price": price})


def fill(service):
    """Gives the id of the dataset."""
    dataset = service.upload(table := houses())
    model = service.store_model(
        skops.io.dumps(Ridge().fit(pd.DataFrame({"area": table["area"].to_numpy()}), table["price"]))
    )
    requests = {
        "adaptive": LINEAR | {"adaptive": True},
        "folds": {"target": "price", "model": BOOSTED, "method": "cv_plus", "folds": 3},
        "towns": {"target": "town", "features": ["area", "sold"], "model": FOREST},
        "own": {"target": "price", "model": {"artifact": model}},
    }
    for name, request in requests.items():
        service.calibrate(name=name, dataset=dataset, **request)
    feedback = {"rows": [row | {"price": 900} for row in ROWS], "ids": ["a", "b"]}
    ok(service.api.post("/predictors/adaptive/feedback", json=feedback))
    service.result("/bootstraps", dataset=dataset, statistics=["mean(price)"], replicates=200)
    return dataset


def answers(service, dataset):
    names = [each["name"] for each in ok(service.api.get("/predictors"))["items"]]
    paths = ["/datasets", f"/datasets/{dataset}/rows?limit=3", "/models", "/predictors/adaptive/coverage"]
    paths += [f"/predictors/{name}" for name in names]
    paths += [f"/jobs/{job['id']}" for job in ok(service.api.get("/jobs"))["items"]]
    return {
        "read": {path: ok(service.api.get(path)) for path in paths},
        "predicted": {name: service.predict(name, ROWS) for name in names},
    }


def main():
    target = Path(__file__).parent / version("giveortake")
    target.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        with Service(Path(folder)) as service:
            expected = answers(service, dataset := fill(service))
            (target / "bundle.zip").write_bytes(service.bundle("folds"))
        # With no worker, this job stays in the queue for the later release.
        service = Service(Path(folder))
        service.command[service.command.index("serve")] = "api"
        with service:
            expected["queued"] = ok(service.submit(name="late", dataset=dataset, **LINEAR))["id"]
        with closing(sqlite3.connect(service.data_dir / "giveortake.sqlite")) as records:
            records.execute("VACUUM")
        shutil.make_archive(str(target / "data"), "zip", service.data_dir)
    (target / "expected.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    main()
