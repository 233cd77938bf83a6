"""Seeded damage to a bundle of each kind."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import skops.io
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer
from sklearn.svm import SVR

from tests.artifacts.test_onnx import save_product
from tests.conformal.calibrating import LINEAR, LOGISTIC, OWN_COLUMNS, QUICK_TREES, SHARES, classes, numbers
from tests.service import Service
from tests.system.environments import CHECKOUT
from tests.upstream.conftest import draw, line
from tests.upstream.mock import Mock

MUTATIONS = 150
FOREST = {"estimator": "random_forest", "params": {"n_estimators": 3}}


def requests(service, houses, folder):
    dated = {"dataset": service.upload(houses), "target": "price"}
    labelled = {"dataset": service.upload(classes(300)), "target": "y"}
    lines = {"dataset": service.upload(draw(300, 0)), "target": "y", "features": ["a", "b"]}
    known = pd.DataFrame(draw(50, 1).to_dict(as_series=False))
    pipeline = make_pipeline(make_column_transformer((Normalizer(), ["a", "b"])), SVR())
    pipeline.fit(known[["a", "b"]], known["y"])
    save_product(onnx := folder / "model.onnx", np.array([3.0, -2.0]))
    return {
        "polynomial": dated | {"model": LINEAR | {"steps": [{"step": "polynomial", "degree": 2}]}},
        "boosting": dated | {"model": QUICK_TREES, "score": "quantile", "group_by": "town"},
        "auto": dated | {"budget_seconds": 1},
        "adaptive": dated | {"model": LINEAR, "time_column": "sold"},
        "neighbours": dated | {"model": {"estimator": "nearest_neighbors"}, "score": "normalized"},
        "folds": lines | {"model": FOREST, "method": "cv_plus"},
        "left_out": lines | {"model": LINEAR, "method": "jackknife_plus"},
        "bagged": lines | {"model": LINEAR, "method": "jackknife_after_bootstrap", "replicates": 20},
        "sets": labelled | {"model": LOGISTIC, "score": "raps", "group_by": "y"},
        "forest_sets": labelled | {"model": FOREST, "score": "aps", "method": "cross_conformal"},
        "given": {"dataset": service.upload(numbers(300)), "target": "y", "model": OWN_COLUMNS["quantile"]},
        "given_sets": labelled | {"model": SHARES},
        "pipeline": lines | {"model": {"artifact": service.store_model(skops.io.dumps(pipeline))}},
        "onnx": lines | {"model": {"artifact": service.store_model(onnx.read_bytes())}},
        "upstream": lines | {"model": {"upstream": "lines"}},
    }


@pytest.mark.system
def test_a_damaged_bundle_is_refused_with_a_reason_or_answers(tmp_path, houses):
    with Mock(line) as mock, Service(tmp_path, f"--upstream={mock.spec('lines', 'kserve_v2')}") as service:
        for name, request in requests(service, houses, tmp_path).items():
            service.calibrate(name=name, **request)
            (tmp_path / f"{name}.zip").write_bytes(service.bundle(name))
    command = [sys.executable, "-m", "tests.system.mutating", str(MUTATIONS), *sorted(tmp_path.glob("*.zip"))]
    run = subprocess.run(command, cwd=CHECKOUT, capture_output=True, text=True, timeout=600)
    assert run.returncode == 0, run.stdout + run.stderr
    endings = list(map(json.loads, run.stdout.splitlines()))
    assert [each for each in endings if each.keys() - {"bundle", "refused", "answered"}] == []
    assert all(each["refused"] > MUTATIONS / 4 for each in endings)
    # Without its server, the upstream bundle answers nothing.
    assert [each["bundle"] for each in endings if "answered" not in each] == ["upstream"]
