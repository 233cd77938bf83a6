"""A request that can be seen to be wrong is refused at once, with its cause."""

import json

import numpy as np
import polars as pl
import pytest

from tests.conformal.calibrating import LINEAR
from tests.service import codes, ok, problem


@pytest.mark.parametrize(
    ("change", "code", "words"),
    [
        (
            {"target": "prize"},
            "unknown_column",
            'column "prize" is not in this dataset; did you mean "price"?',
        ),
        ({"features": ["areas"]}, "unknown_column", 'did you mean "area"?'),
        ({"features": ["area", "price"]}, "invalid_features", '"price" is the target'),
        ({"features": ["area", "Area"]}, "invalid_features", '"area" is listed twice'),
        ({"features": []}, "invalid_request", "features"),
        ({"target": "sold"}, "unusable_target", "holds dates"),
        ({"target": "town", "task": "regression"}, "unusable_target", "regression needs numbers"),
        ({"sede": 1}, "invalid_request", '"sede" is not a field here; did you mean "seed"?'),
        ({"seed": -1}, "invalid_request", "seed: should be greater than or equal to 0, not -1"),
        ({"name": "../prices"}, "invalid_request", 'name: "../prices" must be 1 to 100 letters'),
        ({"name": "prices\n"}, "invalid_request", "name:"),
        ({"calibration_fraction": 25}, "invalid_request", "for 25% send 0.25"),
        ({"calibration_fraction": 0.999}, "too_few_rows", "lower calibration_fraction"),
        ({"score": "lac"}, "invalid_combination", "regression"),
        ({"model": {"estimator": "forest"}}, "invalid_request", "random_forest"),
    ],
)
def test_a_wrong_request_gets_422_with_its_cause(service, houses_id, change, code, words):
    response = service.submit(**{"dataset": houses_id, "target": "price"} | change)
    assert words in problem(response, 422, code)


@pytest.mark.parametrize(
    ("model", "words"),
    [
        ({"estimator": "ridge", "params": {"alhpa": 1}}, 'did you mean "alpha"?'),
        ({"estimator": "ridge", "params": {"alpha": -1}}, "alpha"),
        ({"estimator": "logistic"}, "regression"),
    ],
)
def test_a_wrong_recipe_gets_422_and_no_job(service, houses_id, model, words):
    response = service.submit(dataset=houses_id, target="price", model=model)
    assert response.status_code == 422
    assert words in response.json()["detail"]


def test_an_unknown_dataset_gets_404(service):
    assert "ds_nope" in problem(service.submit(dataset="ds_nope", target="y"), 404, "unknown_dataset")


@pytest.mark.parametrize(
    ("targets", "code", "words"),
    [
        (["1.5", "inf", "2.5", "3"], "non_finite_target", "is inf in row 1"),
        (["1.5", "2.5", "NaN", "3"], "non_finite_target", "is nan in row 2"),
        (["a", "a", "a", "a"], "one_class", 'one class only, "a"'),
        (["1", "2", "3", "1"], "ambiguous_task", 'set "task"'),
        (["1.5", "", "", "2.5"], "too_few_rows", "of 2 rows with a target"),
        (["", "", "", ""], "no_target", "missing in every row"),
    ],
)
def test_an_unusable_target_is_named(service, targets, code, words):
    dataset = service.upload("x,y\n" + "".join(f"{x},{y}\n" for x, y in enumerate(targets)))
    assert words in problem(service.submit(dataset=dataset, target="y"), 422, code)


def test_rows_with_no_target_are_dropped_and_counted(service, houses):
    dataset = service.upload(houses.with_columns(houses["price"].clone().scatter(range(40), None)))
    made = service.calibrate(dataset=dataset, target="price", model={"estimator": "linear"})
    assert (made["report"]["training_rows"], made["report"]["calibration_rows"]) == (270, 90)
    assert codes(made)[0] == "rows_dropped"
    assert made["warnings"][0]["message"].startswith("40 of 400 rows")


def test_too_few_calibration_rows_is_a_warning_with_the_number_needed(service, houses):
    made = service.calibrate(dataset=service.upload(houses[:32]), target="price")
    assert codes(made) == ["too_few_calibration_rows"]
    assert "needs 9 calibration rows and this predictor has 8" in made["warnings"][0]["message"]
    assert service.describe(made["predictor"])["quantiles"]["0.9"] is None


@pytest.mark.parametrize(
    "disguise",
    [
        lambda table: table,
        lambda table: table.sample(100, seed=0),
        lambda table: table.reverse().select(reversed(table.columns)).with_row_index().write_csv(),
    ],
)
def test_calibrating_on_the_training_rows_is_refused(service, houses, houses_id, disguise):
    again = service.upload(disguise(houses))
    response = service.submit(dataset=houses_id, calibration_dataset=again, target="price")
    assert "100% of the rows" in problem(response, 422, "calibration_is_training")


def test_rows_that_leak_into_the_calibration_dataset_do_not_train(service, houses):
    training, calibration = service.upload(houses[:300]), service.upload(houses[250:])
    made = service.calibrate(dataset=training, calibration_dataset=calibration, target="price", model=LINEAR)
    assert (made["report"]["training_rows"], made["report"]["calibration_rows"]) == (250, 150)
    assert "duplicate_rows" in codes(made)


def test_an_honest_split_of_rows_that_all_repeat_is_accepted(service):
    table = pl.DataFrame(np.random.default_rng(0).choice(["a", "b"], (600, 3)), schema=["u", "v", "y"])
    training, calibration = service.upload(table[:400]), service.upload(table[400:])
    made = service.calibrate(
        dataset=training, calibration_dataset=calibration, target="y", model={"estimator": "decision_tree"}
    )
    assert made["report"]["training_rows"] == 400
    response = service.submit(dataset=training, calibration_dataset=training, target="y")
    problem(response, 422, "calibration_is_training")


def test_a_calibration_dataset_that_lacks_a_column_is_named(service, houses):
    training, calibration = service.upload(houses[:300]), service.upload(houses[300:].drop("town"))
    response = service.submit(dataset=training, calibration_dataset=calibration, target="price")
    detail = problem(response, 422, "missing_column")
    assert '"town"' in detail
    assert "calibration_dataset" in detail


def test_json_is_read_whatever_curl_calls_it(service, houses_id):
    body = json.dumps({"name": "curled", "dataset": houses_id, "target": "PRICE", "model": LINEAR})
    form = {"content-type": "application/x-www-form-urlencoded"}
    job = ok(service.api.post("/calibrations?wait=60", content=body, headers=form))
    assert job["status"] == "succeeded"
    problem(service.api.post("/calibrations", content=body[:-1]), 400, "malformed_json")
