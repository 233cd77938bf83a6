"""In front of a real MLServer, whose own predictions are the oracle."""

import json
import subprocess
from contextlib import contextmanager

import httpx
import numpy as np
import polars as pl
import pytest

from tests.real_tables import real_table
from tests.service import Service, free_port, ok, problem, until
from tests.system.environments import MLSERVER_PYTHON, environment, run

pytestmark = pytest.mark.system

NUMBERS = ["flipper_length_mm", "bill_length_mm"]
MIXED = ["island", "sex", *NUMBERS]
MODELS = {
    "array": {"target": "body_mass_g", "features": NUMBERS},
    "by_name": {"target": "body_mass_g", "features": NUMBERS[::-1]},
    "declared": {"target": "body_mass_g", "features": MIXED[::-1]},
    "species": {"target": "species", "features": MIXED},
    "labels_only": {"target": "species", "features": NUMBERS},
}
FIT = f"""
import json, sys
import joblib, pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestClassifier, RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

seed, numbers, mixed = int(sys.argv[1]), {NUMBERS}, {MIXED}
training, new = pd.read_csv("training.csv"), pd.read_csv("new.csv")
filled = (SimpleImputer(), numbers)
encoded = lambda: make_column_transformer((OneHotEncoder(handle_unknown="ignore"), mixed[:2]), filled)
array, frame = (lambda table: table[numbers].to_numpy()), (lambda table: table[mixed])
answers = dict()
for name, model, rows, target in (
    ("array", RandomForestRegressor(20, random_state=seed), array, "body_mass_g"),
    ("by_name", make_pipeline(make_column_transformer(filled), LinearRegression()), frame, "body_mass_g"),
    ("declared", make_pipeline(encoded(), HistGradientBoostingRegressor()), frame, "body_mass_g"),
    ("species", make_pipeline(encoded(), RandomForestClassifier(20, random_state=seed)), frame, "species"),
    ("labels_only", make_pipeline(SimpleImputer(), RidgeClassifier()), array, "species"),
):
    joblib.dump(model.fit(rows(training), training[target]), name + "/model.joblib")
    answers[name] = model.predict(rows(new)).tolist()
print(json.dumps(answers))
"""


@contextmanager
def mlserver(python, folder):
    ports = {f"{kind}_port": free_port() for kind in ("http", "grpc", "metrics")}
    settings = {"host": "127.0.0.1", "parallel_workers": 0, "debug": False, **ports}
    (folder / "settings.json").write_text(json.dumps(settings))
    url = f"http://127.0.0.1:{ports['http_port']}"

    def ready():
        assert process.poll() is None, (folder / "log").read_text()
        try:
            return all(
                httpx.get(f"{url}/v2/models/{name}/ready", trust_env=False).is_success for name in MODELS
            )
        except httpx.TransportError:
            return False

    with (folder / "log").open("w") as log:
        command = [python.with_name("mlserver"), "start", folder]
        process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
    try:
        until(ready, 120)
        yield url
    finally:
        process.kill()
        process.wait()


def lay_out_models(folder):
    text = {"datatype": "BYTES", "parameters": {"content_type": "str"}}
    inputs = [
        {"name": name, "shape": [-1], **({"datatype": "FP64"} if name in NUMBERS else text)} for name in MIXED
    ]
    for name in MODELS:
        (folder / name).mkdir()
        settings = {"name": name, "implementation": "mlserver_sklearn.SKLearnModel"}
        settings |= {"parameters": {"uri": "./model.joblib"}, "inputs": inputs if name == "declared" else []}
        (folder / name / "model-settings.json").write_text(json.dumps(settings))


def test_calibrate_serve_and_notice_a_swapped_model(tmp_path):
    python = environment(
        tmp_path / "environment", "mlserver", "mlserver-sklearn", python=MLSERVER_PYTHON, locked=False
    )
    (folder := tmp_path / "models").mkdir()
    lay_out_models(folder)
    penguins = real_table("penguins").drop_nulls("body_mass_g").sample(fraction=1, shuffle=True, seed=0)
    new = penguins[170:].with_columns(pl.col(NUMBERS[1]).cast(pl.Float64))
    new = new.with_columns(new[NUMBERS[1]].clone().scatter([5], None))
    penguins[:170].write_csv(folder / "training.csv")
    new.write_csv(folder / "new.csv")
    rows, own = new.to_dicts(), json.loads(run(python, "-c", FIT, "0", cwd=folder))

    with mlserver(python, folder) as url:
        flags = [f"--upstream={name}=kserve_v2:{url}/v2/models/{name}" for name in MODELS]
        with Service(tmp_path / "service", *flags) as service:
            dataset = service.upload(new)
            asked = {
                name: {"name": name, "dataset": dataset, "model": {"upstream": name}, **fields}
                for name, fields in MODELS.items()
            }
            refused = ok(service.submit(wait=120, **asked.pop("labels_only")))["error"]
            assert (refused["code"], "predict_proba" in refused["detail"]) == ("not_probabilities", True)
            for name, request in asked.items():
                service.calibrate(**request)
                served = [result["prediction"] for result in service.predict(name, rows)["results"]]
                assert served == (own[name] if name == "species" else pytest.approx(own[name], rel=1e-12))
            misses = np.sort(np.abs(new["body_mass_g"].to_numpy() - own["array"]))
            assert service.describe("array")["quantiles"]["0.9"] == pytest.approx(misses[155])

            own = json.loads(run(python, "-c", FIT, "1", cwd=folder))
            for name in ("array", "species", "by_name"):
                httpx.post(f"{url}/v2/repository/models/{name}/load", trust_env=False).raise_for_status()
            # This one has no seed, so it was only loaded again.
            service.predict("by_name", rows[:1])
            for name in ("array", "species"):
                problem(service.ask(name, rows[:1]), 409, "model_changed")
                service.calibrate(**asked[name])
                assert service.predict(name, rows[:1])["results"][0]["prediction"] == own[name][0]
