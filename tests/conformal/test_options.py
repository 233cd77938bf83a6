"""Bounds, bins, time and groups; what is refused; and the request that repeats a predictor."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from service_core.errors import Invalid
from service_core.parts import pack
from tests.conformal.calibrating import (
    GUESS,
    LINEAR,
    LOGISTIC,
    OWN_COLUMNS,
    QUICK_TREES,
    SHARES,
    calibrate,
    classes,
    in_turn,
    numbers,
    prepare,
)

TABLE, NEW = in_turn(numbers(400), fold=4, patient=100), numbers(4000, 1)
CV = {"method": "cv_plus"}
OF_TOWNS = {"target": "town", "model": LOGISTIC}


def test_bounds_clip_every_answer_and_lose_no_coverage():
    table = TABLE.with_columns(pl.col("y").clip(22, 30))
    free, bounded = (
        calibrate(table, model=GUESS, score="absolute", bounds=bounds) for bounds in (None, [22, 30])
    )
    assert free.ends(table).min() < 22
    assert_array_equal(bounded.ends(table), free.ends(table).clip(22, 30))
    assert_array_equal(
        bounded.points(table, quantiles=[0.01]), free.points(table, quantiles=[0.01]).clip(22, 30)
    )
    assert bounded.points(table[:1], exceeds=[21.9, 30]).tolist() == [[1, 0]]
    assert bounded.ends(table[:1], confidence=0.9999).tolist() == [[22, 30]]


@pytest.mark.parametrize("model", [LINEAR, GUESS])
def test_a_transform_is_calibration_on_that_scale(model):
    logs = TABLE.with_columns(pl.col("y", "guess").log())
    direct = calibrate(TABLE, model=model, score="absolute", features=["x"], transform="log")
    assert direct.ends(TABLE) == pytest.approx(
        np.exp(calibrate(logs, model=model, score="absolute", features=["x"]).ends(logs))
    )
    assert direct.points(TABLE[:1], exceeds=[-1, 0]).tolist() == [[1, 1]]


@pytest.mark.parametrize("model", [LINEAR, GUESS])
@pytest.mark.parametrize(
    "group_by", ["prediction", {"column": "x"}, {"column": "x", "edges": [4.2, 1.8, 2.6, 3.4]}]
)
def test_bins_cover_each_fifth_and_no_calibration_row_chooses_them(group_by, model):
    table, request = numbers(8000), {"model": model, "features": ["x"], "group_by": group_by}
    request["score"] = "absolute"
    made = calibrate(table, **request)
    by_fifth = made.covers(NEW.sort("x")).reshape(5, -1).mean(axis=1)
    assert by_fifth == pytest.approx([0.9] * 5, abs=0.05)
    chosen = made.work.split.calibration.positions
    moved = table.with_columns(table[name].clone().scatter(chosen, 3.0) for name in ("x", "guess"))
    assert_array_equal(
        *(each.predictor.calibration.groups.keys for each in (made, calibrate(moved, **request)))
    )


def test_time_column_calibrates_on_the_latest_rows_and_promises_nothing():
    days = np.random.default_rng(0).permutation(400) // 8
    table = TABLE.select("x", "y").with_columns(day=np.datetime64("2024-01-01", "us") + days.astype("m8[D]"))
    made = calibrate(table, model=LINEAR, time_column="day", adaptive=False)
    assert_array_equal(made.work.split.calibration.positions, np.flatnonzero(days >= 37))
    assert [feature.name for feature in made.predictor.features] == ["x"]
    guarantee = made.answer(table).guarantee
    assert (guarantee.coverage, guarantee.scope, made.report.overall[0].true_coverage) == (None, "none", None)
    along = [each for each in made.report.slices if each.kind == "time"]
    assert sum(each.rows for each in along) == 104
    assert along[0].value.startswith("under 2024-02")


def test_groups_that_two_datasets_share_stay_on_one_side_however_they_are_typed():
    def visits(first, seed, dtype):
        return numbers(100, seed).select("x", "y", patient=(pl.int_range(100) // 2 + first).cast(dtype))

    others = {"calibration_dataset": visits(40, 1, pl.Float64), "test_dataset": visits(80, 2, pl.Int64)}
    report = calibrate(visits(0, 0, pl.Int64), model=LINEAR, split_by="patient", **others).report
    assert (report.training_rows, report.calibration_rows, report.overall[0].rows) == (80, 50, 40)


@pytest.mark.parametrize(
    ("request_", "reason"),
    [
        ({"score": "aps"}, "not for regression"),
        (OF_TOWNS | {"score": "signed"}, "not for classification"),
        (OF_TOWNS | {"transform": "log"}, "transform is for numbers"),
        (OF_TOWNS | {"bounds": [0, 1]}, "bounds is for numbers"),
        (OF_TOWNS | {"raps": {}}, '"raps" alone'),
        ({"model": OWN_COLUMNS["quantile"], "score": "absolute"}, "would not use them"),
        ({"model": OWN_COLUMNS["normalized"], "transform": "log"}, "own scale"),
        ({"spread_model": LINEAR}, "spread_model is for"),
        ({"spread_model": LINEAR, "score": "quantile"}, '"gradient_boosting" alone'),
        ({"folds": 5}, "folds is for"),
        (CV | {"replicates": 50}, "replicates is for"),
        (CV | {"model": GUESS}, "refits the model"),
        ({"method": "cross_conformal"}, "gives sets of labels"),
        (CV | {"calibration_fraction": 0.5}, "both trains and calibrates"),
        (CV | {"calibration_dataset": NEW}, "both trains and calibrates"),
        (CV | {"time_column": "x"}, "trained on the future"),
        (CV | {"assurance": 0.9}, "not known"),
        (CV | {"group_by": "prediction"}, "rows that chose them"),
        (CV | {"folds": {"column": "fold"}, "split_by": "patient"}, "which rows stay together"),
        ({"group_by": "y"}, "target is not known"),
        (CV | {"folds": 401}, "401 rows or more"),
        ({"calibration_fraction": 0.5, "calibration_dataset": NEW}, "which rows calibrate"),
        ({"split_by": "patient", "time_column": "x"}, "both sides of any date"),
        ({"assurance": 0.9, "time_column": "x"}, "not a random draw"),
        ({"split_by": "town", "group_by": "town"}, "one row of each value"),
        ({"split_by": "y"}, "is the target"),
        ({"time_column": "town"}, "holds text"),
        ({"time_column": "fold", "features": ["x"], "test_dataset": NEW}, 'test_dataset: column "fold"'),
        ({"split_by": "town", "features": ["x"], "test_dataset": NEW}, "every test row is of a group"),
        ({"group_by": {"column": "town"}}, "bins need a feature of numbers"),
        ({"group_by": "x"}, "for ranges"),
        ({"bounds": [25, None]}, "at least 25"),
        ({"bounds": [None, 25]}, "at most 25"),
        ({"target": "fold", "task": "regression", "transform": "log"}, "0 in row 0"),
    ],
)
def test_what_makes_no_sense_is_refused_at_once_with_the_reason(request_, reason):
    with pytest.raises(Invalid, match=reason):
        prepare(TABLE, **{"model": LINEAR} | request_)


def test_folds_of_unlike_sizes_are_refused():
    with pytest.raises(Invalid, match="100 to 300 rows"):
        prepare(TABLE.with_columns(pl.col("fold") > 0), model=LINEAR, **CV, folds={"column": "fold"})


@pytest.mark.parametrize(
    ("model", "question", "reason"),
    [
        (GUESS, {"p_values": True}, "for classes"),
        (OWN_COLUMNS["quantile"], {"quantiles": [0.5]}, "no one distribution"),
        (SHARES, {"side": "upper"}, "side is for numbers"),
        (SHARES, {"exceeds": [1]}, "are for numbers"),
    ],
)
def test_a_question_of_the_wrong_kind_is_refused(model, question, reason):
    table = classes(30) if model is SHARES else TABLE
    with pytest.raises(Invalid, match=reason):
        calibrate(table[:30], model=model).answer(table, **question)


@pytest.mark.parametrize(
    "request_",
    [
        {
            "model": LINEAR,
            "group_by": "prediction",
            "bounds": [0, None],
            "transform": "sqrt",
            "assurance": 0.9,
        },
        {"model": GUESS, "score": "normalized", "spread_model": LINEAR, "group_by": "town", "seed": 3},
        {"model": GUESS, "score": "quantile", "spread_model": QUICK_TREES, "features": ["x", "town"]},
        {"model": {"lower": "low", "upper": "high"}, "split_by": "patient"},
        {"model": LINEAR, "method": "cv_plus", "folds": {"column": "fold"}, "group_by": "town"},
        OF_TOWNS | {"method": "cross_conformal", "folds": 3, "score": "raps", "group_by": "town", "seed": 5},
    ],
)
def test_the_stored_request_repeats_the_predictor(request_):
    first = calibrate(TABLE, **request_).predictor
    assert pack(calibrate(TABLE, **first.origin.request).predictor) == pack(first)
