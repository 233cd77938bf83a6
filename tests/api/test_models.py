"""Users' own models, from the upload to the interval."""

import io
import pickle

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
import skops.io
import xgboost
from mapie.regression import SplitConformalRegressor
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVR

from tests.real_tables import real_table
from tests.service import Service, codes, ok, problem

FEATURES = ["carat", "cut", "color"]


def as_pandas(table):
    return pd.DataFrame(table.to_dict(as_series=False))


@pytest.fixture(scope="module")
def diamonds():
    """Rows to train, to calibrate and to ask about."""
    table = real_table("diamonds").sample(1500, shuffle=True, seed=0)
    return table[:800], table[800:1302], table[1302:]


def fitted(estimator, training):
    encoder = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), FEATURES[1:]), (StandardScaler(), FEATURES[:1])
    )
    return make_pipeline(encoder, estimator).fit(as_pandas(training[FEATURES]), training["price"].to_numpy())


@pytest.fixture(scope="module")
def forest(diamonds):
    return fitted(RandomForestRegressor(10, random_state=0), diamonds[0])


@pytest.fixture(scope="module")
def forest_id(service, forest):
    return service.store_model(skops.io.dumps(forest))


@pytest.mark.parametrize(
    ("estimator", "compiled"), [(RandomForestRegressor(10, random_state=0), True), (SVR(C=1000), False)]
)
def test_a_pipeline_gives_mapies_intervals(service, diamonds, estimator, compiled):
    training, calibration, new = diamonds
    pipeline = fitted(estimator, training)
    stored = service.import_model(skops.io.dumps(pipeline))["result"]
    assert stored["compiled"] == compiled
    name = service.calibrate(
        dataset=service.upload(calibration.select(reversed(calibration.columns))),
        target="price",
        model={"artifact": stored["id"]},
        score="absolute",
    )["predictor"]
    ok(service.api.delete(f"/models/{stored['id']}"))
    described = service.describe(name)
    assert (described["calibration_rows"], described["compiled"]) == (502, compiled)
    assert compiled or "SVR" in described["why_not_compiled"]

    new = new.with_columns(new["cut"].scatter(0, "Rough"))
    peer = SplitConformalRegressor(pipeline)
    peer.conformalize(as_pandas(calibration[FEATURES]), calibration["price"].to_numpy())
    point, ends = peer.predict_interval(as_pandas(new[FEATURES]))
    answer = service.predict(name, new.to_dicts())
    np.testing.assert_allclose(pl.DataFrame(answer["results"]), np.column_stack([point, ends[:, :, 0]]))
    assert "unseen_category" in codes(answer)


def test_xgboosts_numbered_classes_become_the_targets_labels(service):
    table = real_table("penguins").sample(fraction=1, shuffle=True, seed=0)
    measures, species = table.select(pl.col("^.*_mm$")), table["species"]
    order = ["Gentoo", "Adelie", "Chinstrap"]
    for labels, extra in ((sorted(order), {}), (order, {"labels": order})):
        model = xgboost.XGBClassifier(n_estimators=5, n_jobs=1)
        model.fit(as_pandas(measures[:150]), [labels.index(label) for label in species[:150]])
        choice = {"artifact": service.store_model(bytes(model.get_booster().save_raw("ubj"))), **extra}
        name = service.calibrate(dataset=service.upload(table[150:]), target="species", model=choice)[
            "predictor"
        ]
        results = service.predict(name, measures.to_dicts())["results"]
        assert [each["prediction"] for each in results] == [
            labels[i] for i in model.predict(as_pandas(measures))
        ]


def test_the_training_table_is_refused(service, diamonds, forest_id):
    training, model = service.upload(diamonds[0]), {"artifact": forest_id}
    job = ok(service.submit(wait=60, dataset=training, target="price", model=model))
    assert job["error"]["code"] == "calibration_is_training"
    refusal = service.submit(dataset=training, calibration_dataset=training, target="price", model=model)
    problem(refusal, 422, "calibration_is_training")


def test_training_rows_among_the_calibration_rows_are_left_out(service, diamonds, forest_id):
    training, calibration, _ = diamonds
    made = service.calibrate(
        dataset=service.upload(training),
        calibration_dataset=service.upload(pl.concat([calibration, training[:300]])),
        target="price",
        model={"artifact": forest_id},
    )
    assert "duplicate_rows" in codes(made)
    assert 450 < service.describe(made["predictor"])["calibration_rows"] <= 502


def test_a_mismatch_of_features_lists_the_names(service, diamonds, forest_id):
    dataset = service.upload(diamonds[1].select(*FEATURES, "price").rename({"color": "colour"}))
    refusal = service.submit(dataset=dataset, target="price", model={"artifact": forest_id})
    detail = problem(refusal, 422, "feature_mismatch")
    assert 'model has "color"' in detail
    assert 'dataset has "colour"' in detail


def test_a_model_without_names_takes_features_in_order(service, diamonds):
    training, calibration, _ = diamonds
    line = LinearRegression().fit(training["x", "carat"].to_numpy(), training["price"].to_numpy())
    request = {"dataset": service.upload(calibration), "target": "price"}
    request["model"] = {"artifact": service.store_model(skops.io.dumps(line))}
    assert "2 features without names" in problem(service.submit(**request), 422, "feature_mismatch")
    name = service.calibrate(**request, features=["x", "carat"])["predictor"]
    (result,) = service.predict(name, [{"carat": 1, "x": 6}])["results"]
    assert result["prediction"] == pytest.approx(line.predict([[6, 1]])[0])


def test_models_are_read_listed_and_deleted_with_their_bytes(service, forest):
    file, key = skops.io.dumps(forest), {"Idempotency-Key": "forest"}
    first, again = (
        ok(service.api.post("/models?wait=60", files={"file": file}, headers=key)) for _ in range(2)
    )
    assert (first["kind"], first["id"]) == ("model", again["id"])
    path = f"/models/{first['result']['id']}"
    shown = ok(service.api.get(path))
    assert shown == ok(service.api.get("/models"))["items"][0]
    assert "blob" not in shown
    assert [each["name"] for each in shown["signature"]["inputs"]] == FEATURES
    ok(service.api.delete(path))
    problem(service.api.get(path), 404, "unknown_model")
    assert not list(service.data_dir.glob(f"blobs/{first['id']}*"))


class Touch:
    """Makes a file when it is unpickled."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


def test_a_pickle_is_refused_unloaded_with_the_command_that_converts_it(service, tmp_path):
    refusal = service.api.post("/models?wait=30", content=pickle.dumps(Touch(tmp_path / "loaded")))
    assert "giveortake convert" in problem(refusal, 422, "pickle_refused")
    assert not (tmp_path / "loaded").exists()
    assert "--trusted-models" in problem(service.api.post("/models?trusted=a.joblib"), 404, "unknown_file")


def test_a_bad_file_fails_with_its_reason(service, forest):
    problem(service.api.post("/models", content=skops.io.dumps(forest)[:5000]), 422, "damaged_model")
    problem(service.api.post("/models", content="a,b\n1,2"), 422, "unsupported_format")
    job = service.import_model(skops.io.dumps(LinearRegression()))
    assert job["status"] == "failed"
    assert "fitted" in job["error"]["detail"]


@pytest.mark.parametrize("switch", [False, True])
def test_the_operator_can_trust_a_folder_or_every_upload(forest, tmp_path, switch):
    (folder := tmp_path / "trusted").mkdir()
    joblib.dump(forest, folder / "forest.joblib", compress=3)
    joblib.dump(forest, tmp_path / "outside.joblib")
    joblib.dump(forest, file := io.BytesIO())
    with Service(tmp_path, f"--trusted-models={folder}", *["--allow-pickle"] * switch) as service:
        assert service.import_model(b"", trusted="forest.joblib")["result"]["compiled"]
        for name in ("../outside.joblib", str(tmp_path / "outside.joblib")):
            problem(service.api.post("/models", params={"trusted": name}), 404, "unknown_file")
        if switch:
            assert service.import_model(file.getvalue())["result"]["compiled"]
        else:
            problem(service.api.post("/models", content=file.getvalue()), 422, "pickle_refused")
