"""Calibrating and answering through a mock server, in this process."""

import time

import numpy as np
import polars as pl
import pytest

from service_core.errors import Conflict, Invalid, Problem
from tests.upstream.conftest import TABLE, answer, chances, draw, every_protocol, line, refusal


@every_protocol
def test_intervals_are_the_definitions_in_batches_on_one_connection(calibrate, mock):
    new, radius = draw(1000, 1), np.sort(np.abs(TABLE["y"] - line(TABLE.to_dict())))[269]
    results = answer(calibrate(), new.select("a", "b").rows())
    np.testing.assert_array_equal(results["upper"], line(new.to_dict()) + radius)
    assert [call.rows for call in mock.calls] == [32, *[100] * 10, 22]
    assert len({call.port for call in mock.calls}) == 1


@every_protocol
@pytest.mark.parametrize(
    ("shape", "labels"),
    [
        (lambda both: both, None),
        (lambda both: both[:, ::-1], ["low", "high"]),
        (lambda both: both[:, 1], None),
        (lambda both: {"low": both[:, 1], "high": both[:, 0]}, None),
        (lambda both: {"label": both.argmax(axis=1), "probabilities": both}, None),
        (lambda both: {"class": both.argmax(axis=1).astype(str), "scores": both}, None),
    ],
)
def test_probabilities_are_found_however_they_come(calibrate, mock, shape, labels):
    mock.model = lambda columns: shape(chances(columns))
    results = answer(calibrate(target="level", labels=labels), [[2, -2], [-2, 2], [0.01, 0]])
    assert results["set"] == [["high"], ["low"], ["high", "low"]]


@every_protocol
@pytest.mark.parametrize("classes", [["high", "low"], [0, 1], [0.0, 1.0]])
def test_labels_are_refused_with_the_way_to_probabilities(calibrate, mock, classes):
    mock.model = lambda columns: np.array(classes)[chances(columns).argmax(axis=1)]
    assert "predict_proba" in refusal(Invalid, "not_probabilities", calibrate, target="level")


@pytest.mark.parametrize(
    ("model", "target", "code", "words"),
    [
        (line, "level", "not_probabilities", "logits"),
        (lambda columns: np.tile(chances(columns) / 2, 2), "level", "label_mismatch", "4 values"),
        (chances, "y", "upstream_malformed", "regression needs one"),
        (lambda columns: line(columns).astype(str), "y", "upstream_malformed", "other than numbers"),
        (lambda columns: line(columns) * np.nan, "y", "non_finite_prediction", "NaN"),
        (lambda columns: line(columns) + time.time() % 1 * 1e3, "y", "model_not_repeatable", "asked again"),
        (lambda columns: line(columns) - line(columns).mean(), "y", "model_not_repeatable", "its batch"),
        (lambda columns: columns["c"], "y", "upstream_refused", "it said: "),
    ],
)
def test_an_unusable_model_is_refused_at_calibration(calibrate, mock, model, target, code, words):
    mock.model = model
    assert words in refusal(Problem, code, calibrate, target=target)


@every_protocol
def test_text_truths_times_and_gaps_are_sent_as_such_by_name(calibrate, mock):
    table = TABLE.with_columns(sure=pl.col("a") > 0, day=pl.datetime(2024, 5, 1))
    seen = []
    mock.model = lambda columns: (seen.append(columns), np.array(columns["a"], float))[1]
    predictor = calibrate(table, features=["a", "b", "level", "sure", "day"])
    answer(predictor, [[1, None, "new", False, "2024-06-01T09:30:00Z"]])
    sent = {name: column[0] for name, column in seen[-1].items()}
    assert sent == {"a": 1, "b": None, "level": "new", "sure": False, "day": "2024-06-01T09:30:00"}
    assert sent["sure"] is False


@every_protocol
@pytest.mark.parametrize("names", [("a", "b"), (0, 1)])
def test_numbers_go_in_the_form_that_the_server_accepts(calibrate, mock, names):
    mock.model = lambda columns: line({name: columns[name] for name in names})
    assert answer(calibrate())["prediction"].tolist() == [-1]


@pytest.mark.parametrize("protocol", ["kserve_v1"])
def test_instances_can_be_tables_of_one_row(calibrate, mock):
    mock.model = lambda columns: line({name: [cell[0] for cell in columns[name]] for name in "ab"})
    assert answer(calibrate())["prediction"].tolist() == [-1]


def declared(*tensors):
    return {"inputs": [dict(zip(("name", "datatype", "shape"), each, strict=True)) for each in tensors]}


def test_metadata_gives_names_types_and_shapes(calibrate, mock):
    def sent():
        return [(each["name"], each["datatype"], each["shape"]) for each in mock.calls[-1].body["inputs"]]

    mock.metadata = declared(("INPUT__0", "FP32", [-1, 2]))
    answer(calibrate())
    assert sent() == [("INPUT__0", "FP32", [3, 2])]
    mock.metadata = declared(("B", "INT32", [-1]), ("a", "FP32", [-1, 1]))
    predictor = calibrate(TABLE.with_columns(pl.col("b").round()))
    answer(predictor)
    assert sent() == [("a", "FP32", [3, 1]), ("B", "INT32", [3])]
    assert type(mock.calls[-1].body["inputs"][1]["data"][0]) is int
    assert "INT32, which cannot hold 2.5" in refusal(Invalid, "invalid_value", answer, predictor, [[1, 2.5]])
    for wrong, words in (
        ([("x", "FP32", [-1, 3])], "[-1, 3]"),
        ([(name, "FP32", [-1]) for name in "ac"], '"c"'),
    ):
        mock.metadata = declared(*wrong)
        assert words in refusal(Invalid, "feature_mismatch", calibrate)


@every_protocol
def test_a_changed_model_is_refused_at_once_and_for_good(calibrate, mock):
    predictor = calibrate()
    answer(predictor)
    mock.model = lambda columns: line(columns) + 0.01
    refusal(Conflict, "model_changed", answer, predictor)
    mock.model = line
    refusal(Conflict, "model_changed", answer, predictor)
    assert len(mock.calls) == 3


def test_a_change_in_a_corner_is_noticed_at_first_use_or_within_a_rotation(calibrate, mock):
    fresh, used = calibrate(), calibrate()
    answer(used)
    mock.model = lambda columns: line(columns) + (line(columns) > 6)
    refusal(Conflict, "model_changed", answer, fresh)
    refusal(Conflict, "model_changed", lambda: [answer(used) for _ in range(16)])


def test_every_call_has_a_check_row_that_a_classifier_is_unsure_of(calibrate, mock):
    def sharpened(columns, power):
        odds = chances(columns) ** power
        return (odds / odds.sum(axis=1, keepdims=True)).round(3)

    for calls in range(16):
        mock.model = lambda columns: sharpened(columns, 4)
        predictor = calibrate(target="level")
        answer(predictor, [[1, 2]] * (1 + 98 * calls))
        mock.model = lambda columns: sharpened(columns, 5)
        refusal(Conflict, "model_changed", answer, predictor)


def test_rounding_in_float32_is_no_change_and_a_large_offset_hides_none(calibrate, mock):
    generator = np.random.default_rng(0)
    mock.model = lambda columns: (exact := line(columns)) * generator.uniform(1 - 2e-6, 1 + 2e-6, len(exact))
    answer(calibrate(), [[1, 2]] * 2000)
    mock.model = lambda columns: line(columns) + 1e9
    predictor = calibrate(TABLE.with_columns(pl.col("y") + 1e9))
    mock.model = lambda columns: line(columns) + 1e9 + 0.1
    refusal(Conflict, "model_changed", answer, predictor)


def test_a_change_during_calibration_fails_it(calibrate, mock):
    mock.model = lambda columns: line(columns) + (len(mock.calls) > 4)
    refusal(Conflict, "model_changed", calibrate)


def test_from_400_rows_its_tails_are_learned_and_its_predictions_kept(calibrate):
    predictor, new = calibrate(draw(400, 0), budget_seconds=1), draw(500, 1)
    results, truths = answer(predictor, new.select("a", "b").rows()), new["y"].to_numpy()
    assert predictor.calibration.rule.score == "auto"
    np.testing.assert_array_equal(results["prediction"], line(new.to_dict()))
    assert np.mean((results["lower"] <= truths) & (truths <= results["upper"])) == pytest.approx(
        0.9, abs=0.06
    )
