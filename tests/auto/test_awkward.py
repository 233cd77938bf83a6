"""Tables and rows that a search might trip on."""

import numpy as np
import polars as pl
import pytest

from service_core.errors import Invalid
from tests.auto.tables import quickly, skewed
from tests.conformal.calibrating import GUESS, classes, in_turn, numbers

Y, X = pl.col("y"), pl.col("x")
KNOWN, HELD, NEW = skewed(100), skewed(1000, 1), skewed(2000, 2)


def searched(change, rows=100, **request):
    known, held, new = (table.with_columns(**change) for table in (KNOWN[:rows], HELD, NEW))
    return quickly(known, calibration_dataset=held, task="regression", **request), new


@pytest.mark.parametrize("rows", [3, 8, 40])
def test_a_small_table_keeps_the_promise(rows):
    made, new = searched({}, rows)
    assert made.covers(new).mean() == pytest.approx(0.9, abs=0.035)


@pytest.mark.parametrize(
    ("target", "walls"),
    [
        (Y * 0 + 3.5, (3.5, 3.5)),
        ((Y > 1) * 2.5, (0, 2.5)),
        ((Y - 1).clip(0, 3), (0, 3)),
        (-1e9 * Y, (-np.inf, np.inf)),
        (1e-9 * Y, (0, np.inf)),
        ((-100 * Y).exp(), (0, np.inf)),
    ],
    ids=["constant", "two values", "zero-inflated and capped", "negative", "tiny", "p-values"],
)
def test_any_target_is_covered_and_intervals_stop_at_its_walls(target, walls):
    made, new = searched({"y": target})
    ends = made.ends(new)
    assert made.covers(new).mean() > 0.865
    assert np.isfinite(ends).all()
    assert walls[0] <= ends.min() <= ends.max() <= walls[1]


def test_calibration_rows_beyond_a_wall_move_the_intervals_past_it():
    held, new = (table.with_columns(Y - 1) for table in (HELD, NEW))
    made = quickly(KNOWN[:60].with_columns((Y - 1).clip(0)), calibration_dataset=held)
    assert made.covers(new).mean() == pytest.approx(0.9, abs=0.035)


def test_columns_that_are_empty_constant_unique_or_too_large_for_some_models_do_no_harm():
    place = pl.int_range(pl.len())
    odd = {"a": pl.lit(None, float), "b": pl.lit(None, str), "c": 1, "id": place.cast(str), "big": X * 1e307}
    made, new = searched(odd | {"day": (place % 50).cast(pl.Date).cast(pl.Datetime("us"))})
    assert made.covers(new).mean() == pytest.approx(0.9, abs=0.035)


def test_a_wild_row_gets_a_bounded_prediction_that_stays_behind_the_wall():
    made = quickly(skewed(80).with_columns(y=X.exp()))
    wild = pl.DataFrame({"x": [1e6, -1e6, 1e300, None], "z": 0.0, "town": "Crewe"})
    results = made.answer(wild).results
    assert ((results["lower"] >= 0) & (results["lower"] <= results["prediction"])).all()
    assert results["prediction"].max() < 1e7


@pytest.mark.parametrize("confidence", [0.01, 1 - 1e-13])
def test_an_extreme_confidence_leaves_the_tails_fit_for_any_other(confidence):
    table = numbers(400)
    made = quickly(table, model=GUESS, confidence=confidence)
    assert np.diff(made.ends(table)).mean() < 5 * table["y"].std()


@pytest.mark.parametrize(
    "request_",
    [
        {"score": "signed", "bounds": [0, 1e4]},
        {"score": "normalized", "transform": "log", "group_by": "town"},
        {"score": "quantile", "assurance": 0.8},
        {"transform": "sqrt", "group_by": {"bins": 2}},
        {"split_by": "patient"},
        {"time_column": "patient"},
    ],
    ids=lambda request: "+".join(request),
)
def test_other_options_go_with_it(request_):
    known, held = in_turn(KNOWN[:60], patient=20), HELD.with_columns(patient=pl.int_range(20, 1020))
    made = quickly(known, calibration_dataset=held, features=["x", "z", "town"], **request_)
    assert made.covers(NEW).mean() == pytest.approx(0.905, abs=0.04)


def test_rare_classes_and_a_hundred_of_them():
    table = in_turn(classes(200), kind=120).select("x", "z", y=pl.col("kind").cast(str) + "th")
    assert quickly(table).covers(table).mean() > 0.85


@pytest.mark.parametrize(
    ("model", "reason"), [({"estimator": "auto"}, "none may choose anything"), (GUESS, "refits the model")]
)
def test_a_method_that_uses_every_row_is_refused_for_the_true_reason(model, reason):
    with pytest.raises(Invalid, match=reason):
        quickly(numbers(400), model=model, method="cv_plus")


def test_targets_too_large_to_subtract_are_refused():
    with pytest.raises(Invalid, match="rescale it"):
        searched({"y": X.sign() * 1e308})
