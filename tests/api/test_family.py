"""Methods, scores and questions of the conformal family, through the real server."""

import io
import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
import skops.io
from mapie.regression import CrossConformalRegressor
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import PredefinedSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from tests.conformal.calibrating import (
    GUESS,
    LINEAR,
    QUICK_TREES,
    SHARES,
    calibrate,
    classes,
    in_turn,
    numbers,
)
from tests.service import covered, ok

FEATURES = ["x", "town"]
BY_COLUMN = {"method": "cv_plus", "folds": {"column": "fold"}}


def inputs(table):
    return pd.DataFrame(table[FEATURES].to_dict(as_series=False))


def stored(service, estimator, table):
    encoder = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["town"]), (StandardScaler(), ["x"])
    )
    pipeline = make_pipeline(encoder, estimator).fit(inputs(table), table["y"].to_numpy())
    return pipeline, {"artifact": service.store_model(skops.io.dumps(pipeline))}


def ends(answer):
    return pl.DataFrame(answer["results"]).select("lower", "upper").to_numpy()


@pytest.fixture(scope="module")
def ridge(service):
    return stored(service, Ridge(5), numbers(100, 9))


def test_cv_plus_runs_as_shards_and_gives_what_one_process_does(service):
    table, new = numbers(200).select(*FEATURES, "y"), numbers(20, 1)
    request = {"target": "y", "model": QUICK_TREES, "method": "cv_plus", "folds": 3, "score": "normalized"}
    job = ok(service.submit(wait=280, dataset=service.upload(table), spread_model=LINEAR, **request))
    assert job["progress"]["done"] == job["progress"]["total"] >= 3, job
    made = calibrate(table, spread_model=LINEAR, **request)
    assert (
        ends(service.predict(job["result"]["predictor"], new.to_dicts())).tolist() == made.ends(new).tolist()
    )
    assert job["result"]["report"] == json.loads(made.report.model_dump_json())


def test_a_stored_pipeline_as_the_recipe_of_cv_plus_matches_mapie(service, ridge):
    pipeline, model = ridge
    table, new = in_turn(numbers(122), fold=3), numbers(20, 1)
    table = table.with_columns(table["town"].scatter(range(7), "Crewe"))
    name = service.calibrate(dataset=service.upload(table), target="y", model=model, **BY_COLUMN)["predictor"]
    peer = CrossConformalRegressor(pipeline, cv=PredefinedSplit(table["fold"]))
    peer.fit_conformalize(inputs(table), table["y"].to_numpy())
    new = new.with_columns(new["town"].scatter([0, 1], ["Crewe", "Derby"]))
    assert ends(service.predict(name, new.to_dicts())) == pytest.approx(
        peer.predict_interval(inputs(new))[1][:, :, 0]
    )


def test_a_stored_classifier_is_refitted_with_its_own_class_weights(service):
    table = in_turn(classes(152, 0, ["c", "a", "b"]), fold=3)
    pipeline, model = stored(service, LogisticRegression(class_weight={"c": 4}), table)
    name = service.calibrate(dataset=service.upload(table), target="y", model=model, **BY_COLUMN)["predictor"]
    rows, truths, folds = inputs(table), table["y"].to_numpy(), PredefinedSplit(table["fold"])
    new, places, as_odd = classes(20, 1), table["y"].rank("dense").to_numpy() - 1, 0
    for kept, held in folds.split():
        pipeline.fit(rows.iloc[kept], truths[kept])
        own = pipeline.predict_proba(rows.iloc[held])[np.arange(len(held)), places[held]]
        as_odd += (own[:, None, None] <= pipeline.predict_proba(inputs(new))).sum(axis=0)
    results = service.predict(name, new.to_dicts(), p_values=True)["results"]
    assert pl.DataFrame([each["p_values"] for each in results]).to_numpy() == pytest.approx(
        (as_odd + 1) / 153
    )


@pytest.mark.parametrize("score", ["normalized", "quantile"])
def test_a_spread_is_learned_beside_a_stored_model(service, ridge, score):
    (pipeline, model), new = ridge, numbers(10_000, 1).sort("x")
    made = service.calibrate(dataset=service.upload(numbers(2000)), target="y", model=model, score=score)
    assert (made["report"]["training_rows"], made["report"]["calibration_rows"]) == (1000, 1000)
    answer = service.predict(made["predictor"], new[FEATURES].to_dicts())
    assert [each["prediction"] for each in answer["results"]] == pytest.approx(pipeline.predict(inputs(new)))
    # Three standard deviations, of which the 1,000 calibration rows give nearly all.
    assert covered(answer["results"], new["y"]) == pytest.approx(0.9, abs=0.03)
    widths = np.diff(ends(answer))
    assert widths[-400:].mean() > 2 * widths[:400].mean()


@pytest.mark.parametrize(
    ("request_", "question"),
    [
        ({"model": GUESS}, {"side": "upper", "quantiles": [0.001, 0.5], "exceeds": [25]}),
        ({"model": SHARES, "score": "aps"}, {"p_values": True}),
        ({"model": GUESS, "time_column": "x", "adaptive": False}, {"side": "lower"}),
    ],
)
def test_every_way_in_gives_the_same_answer(service, request_, question):
    table = (classes if request_["model"] is SHARES else numbers)(100)
    name = service.calibrate(dataset=service.upload(table), target="y", **request_)["predictor"]
    made = calibrate(table, **request_)
    new = table[:6].select(feature.name for feature in made.predictor.features)
    answer = service.predict(name, new.to_dicts(), **question)
    results, guarantee = answer["results"], answer["guarantee"]
    text = json.dumps({key: list(column) for key, column in made.answer(new, **question).results.items()})
    columns = json.loads(text, parse_constant=lambda _: None)
    assert results == [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    assert guarantee == service.describe(name)["guarantee"]
    assert guarantee["coverage"] == (None if "time_column" in request_ else 0.9)

    def parsed(key, cell):
        return json.loads(cell) if key != "prediction" and isinstance(cell, str) else cell

    file = service.api.post(f"/predictors/{name}/predict", content=new.write_csv(), params=question)
    rows = pl.read_csv(io.BytesIO(file.content)).to_dicts()
    assert [{key: parsed(key, cell) for key, cell in row.items()} for row in rows] == results
    assert json.loads(file.headers["giveortake-guarantee"]) == guarantee

    request = {"predictor": name, "dataset": service.upload(new), **question}
    scored = ok(service.api.post("/scorings?wait=60", json=request))["result"]
    assert scored["guarantee"] == guarantee
    assert service.api.get(f"/datasets/{scored['dataset']}/file").text == file.text

    tensor = {"name": "rows", "shape": new.shape, "datatype": "FP64", "data": new.rows()}
    parameters = {
        key: json.dumps(value) if isinstance(value, list) else value for key, value in question.items()
    }
    body = {"inputs": [tensor], "parameters": parameters}
    inferred = ok(service.api.post(f"{service.url}/v2/models/{name}/infer", json=body))
    assert {
        each["name"]: [parsed(each["name"], cell) for cell in each["data"]] for each in inferred["outputs"]
    } == columns
    assert inferred["parameters"].get("coverage") == guarantee["coverage"]
