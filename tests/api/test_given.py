"""Calibrating on the caller's own predictions and probabilities."""

import numpy as np
import polars as pl
import pytest

from tests.service import codes, covered, problem

LABELS = {"probabilities": {"a": "pa", "b": "pb", "c": "pc"}}


def classes(count, seed, labels=("a", "b", "c")):
    generator = np.random.default_rng(seed)
    shares = generator.dirichlet([0.5] * 3, count)
    drawn = (generator.random((count, 1)) > shares.cumsum(axis=1)).sum(axis=1)
    return pl.DataFrame(shares, ["pa", "pb", "pc"]).with_columns(y=pl.Series(labels).gather(drawn))


def residuals(service, count, **request):
    table = pl.DataFrame({"guess": [100.0] * count, "y": 100.0 + np.arange(1, count + 1), "note": "x"})
    made = service.calibrate(
        dataset=service.upload(table),
        target="y",
        task="regression",
        model={"predictions": "guess"},
        **request,
    )
    return made["predictor"]


@pytest.mark.parametrize(("count", "radius"), [(19, 18), (9, 9), (8, None), (99, 90)])
def test_every_row_calibrates_and_the_rank_is_exact(service, count, radius):
    name = residuals(service, count)
    assert service.describe(name)["calibration_rows"] == count
    answer = service.predict(name, [{"guess": 0}])
    assert answer["results"] == [{"prediction": 0, "lower": radius and -radius, "upper": radius}]
    assert ("too_few_calibration_rows" in codes(answer)) == (radius is None)


def test_a_missing_prediction_is_named_at_calibration_and_in_a_request(service):
    table = "guess,y\n1.5,2\n2.5,\n,3\n4.5,4.5"
    refusal = service.submit(dataset=service.upload(table), target="y", model={"predictions": "guess"})
    assert "row 2" in problem(refusal, 422, "non_finite_prediction")
    refusal = service.ask(residuals(service, 20), [[1], [None]])
    assert "row 1" in problem(refusal, 422, "non_finite_prediction")


@pytest.mark.parametrize("labels", [("a", "b", "c"), (3, 1, 2), (0.5, 1.5, 2.5)])
def test_sets_from_probabilities_cover_and_keep_the_labels_type(service, labels):
    model = {"probabilities": dict(zip(map(str, labels), ["pa", "pb", "pc"], strict=True))}
    made = service.calibrate(dataset=service.upload(classes(3000, 0, labels)), target="y", model=model)
    new = classes(3000, 1, labels)
    results = service.predict(made["predictor"], new.to_dicts(), allow_empty=True)["results"]
    assert covered(results, new["y"]) == pytest.approx(0.9, abs=0.025)
    (sure,) = service.predict(made["predictor"], [[1, 0, 0]])["results"]
    assert repr(sure) == repr({"prediction": labels[0], "set": [labels[0]]})


def test_one_column_is_enough_for_two_classes(service):
    table = classes(500, 0).with_columns(y=pl.col("y") == "a", rest=1 - pl.col("pa"))
    names = [
        service.calibrate(dataset=service.upload(table), target="y", model={"probabilities": columns})
        for columns in ({"true": "pa"}, {"false": "rest", "true": "pa"})
    ]
    one, both = (service.predict(made["predictor"], table[:50].to_dicts())["results"] for made in names)
    assert one == both
    assert {result["prediction"] for result in one} == {True, False}


def test_a_class_that_only_one_side_has_is_kept(service):
    table = classes(300, 0, (1, 2, 3))
    model = {"probabilities": {"1": "pa", "2": "pb", "3": "pc"}}
    for variant, labels in (
        (table.filter(pl.col("y") < 3), [1, 2, 3]),
        (pl.concat([table, table[:1].with_columns(y=pl.lit(7, pl.Int64))]), [1, 2, 3, 7]),
    ):
        name = service.calibrate(dataset=service.upload(variant), target="y", model=model)["predictor"]
        (result,) = service.predict(name, [[0.5, 0.3, 0.2]], confidence=0.999)["results"]
        assert result["set"] == labels


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda shares: shares.log(), "logits"),
        (lambda shares: shares * 100, "percentages"),
        (lambda shares: (shares * 3).floor(), "labels"),
        (lambda shares: shares / 2, "does not add up to 1"),
        (lambda shares: pl.when(shares > 0.5).then(pl.lit("a")).otherwise(pl.lit("b")), "labels"),
    ],
)
def test_what_is_no_probability_is_named(service, change, words):
    table = classes(50, 0)
    table = table.with_columns(change(pl.col(name)).alias(name) for name in ("pa", "pb", "pc"))
    refusal = service.submit(dataset=service.upload(table), target="y", model=LABELS)
    assert words in problem(refusal, 422, "not_probabilities")


def test_logits_in_a_request_are_refused(service):
    name = service.calibrate(dataset=service.upload(classes(50, 0)), target="y", model=LABELS)["predictor"]
    assert "row 1" in problem(service.ask(name, [[1, 0, 0], [2.5, -1, 0.3]]), 422, "not_probabilities")


@pytest.mark.parametrize(
    ("request_", "code", "words"),
    [
        ({"model": {"predictions": "pa"}}, "not_probabilities", "sets need probabilities"),
        ({"model": {"predictions": "pq"}}, "unknown_column", "pq"),
        ({"model": {"probabilities": {"a": "pa"}}}, "label_mismatch", "two classes only"),
        ({"model": {"probabilities": {"A": "pa", "b": "pb", "c": "pc"}}}, "label_mismatch", '"A", "b", "c"'),
        ({"model": LABELS, "task": "regression"}, "invalid_combination", "does classification"),
        ({"model": {"prediction": "pa"}}, "invalid_request", "one of the keys estimator, artifact"),
        ({"model": {"predictions": "pa", "params": {}}}, "invalid_request", 'model: "params" is not a field'),
        ({"model": {"artifact": "none"}}, "unknown_model", '"none"'),
    ],
)
def test_a_wrong_model_is_refused_at_once(service, request_, code, words):
    refusal = service.submit(dataset=service.upload(classes(50, 0)), target="y", **request_)
    assert words in problem(refusal, 404 if code == "unknown_model" else 422, code)
