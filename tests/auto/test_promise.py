"""What the default promises: coverage, choices made on training rows alone, and tighter answers."""

import numpy as np
import polars as pl
import pytest

from service_core.models.auto.effort import Effort
from service_core.parts import pack
from service_core.stats.blending import winkler
from tests.auto.tables import quickly, skewed
from tests.conformal.calibrating import GUESS, SHARES, calibrate, classes, in_turn, numbers, prepare


def noise(count, seed):
    return pl.DataFrame(np.random.default_rng(seed).normal(size=(count, 6)), list("abcdey"))


def test_on_pure_noise_it_covers_and_is_about_as_wide_as_the_truth():
    made, new = quickly(noise(200, 0), calibration_dataset=noise(4000, 1)), noise(10_000, 2)
    for confidence in (0.5, 0.9, 0.99):
        spread = (confidence * (1 - confidence) * (1 / 4000 + 1 / 10_000)) ** 0.5
        assert made.covers(new, confidence=confidence).mean() == pytest.approx(confidence, abs=3 * spread)
    assert np.diff(made.ends(new)).mean() == pytest.approx(2 * 1.645, rel=0.1)


@pytest.mark.parametrize("model", [{"estimator": "auto"}, GUESS])
def test_where_errors_grow_and_are_skewed_each_fifth_and_each_side_is_covered(model):
    request = {"model": model, "score": "auto", "features": ["x"], "calibration_dataset": numbers(3000, 1)}
    made, new = quickly(numbers(600), **request), numbers(10_000, 2).sort("x")
    covered = made.covers(new)
    assert covered.mean() == pytest.approx(0.9, abs=0.02)
    assert covered.reshape(5, -1).mean(axis=1).min() > 0.82
    for side in ("lower", "upper"):
        assert made.covers(new, side=side).mean() == pytest.approx(0.9, abs=0.02)
    levels, truths = [0.05, 0.3, 0.49, 0.5, 0.7, 0.95], new["y"].to_numpy()
    quantiles = made.points(new, quantiles=levels)
    assert (np.diff(quantiles) >= 0).all()
    assert (truths[:, np.newaxis] <= quantiles).mean(axis=0) == pytest.approx(levels, abs=0.035)
    assert made.points(new, exceeds=[27]).mean() == pytest.approx(np.mean(truths > 27), abs=0.02)


def test_on_a_skewed_table_it_is_tighter_than_plain_boosting():
    table, new = skewed(600), skewed(3000, 1)
    auto, plain = (
        winkler(*quickly(table, model={"estimator": name}).ends(new).T, new["y"].to_numpy(), 0.9)
        for name in ("auto", "gradient_boosting")
    )
    assert auto < 0.7 * plain


@pytest.mark.parametrize(
    ("table", "request_"),
    [
        (numbers(160), {"features": ["x", "town"]}),
        (classes(80), {"features": ["x", "z", "town"]}),
        (numbers(400), {"features": ["x", "town"], "model": GUESS}),
    ],
    ids=["numbers", "classes", "own"],
)
def test_no_calibration_row_has_a_say_in_the_models(table, request_):
    made = quickly(table, **request_)
    held = made.work.split.calibration.positions
    others = table["y"].gather(held[::-1])
    changes = {"x": 99.0, "town": "Aberdeen", "y": -100 * others if others.dtype.is_float() else others}
    spoiled = table.with_columns(table[name].clone().scatter(held, new) for name, new in changes.items())
    again, new = quickly(spoiled, **request_), table[:50]
    if "model" in request_:
        # A level of the calibration rows takes a code, so the arrays differ where the answers do not.
        first, second = (each.answer(new).results["prediction"] for each in (made, again))
        assert first.tolist() == second.tolist() == new["guess"].to_list()
        assert made.predictor.committee.models[0].choices == again.predictor.committee.models[0].choices
    else:
        assert pack(again.predictor.committee) == pack(made.predictor.committee)
    assert pack(again.predictor.calibration) != pack(made.predictor.calibration)


def test_a_class_set_is_never_empty_and_covers():
    made = quickly(classes(200), features=["x", "z"], calibration_dataset=classes(3000, 1))
    new = classes(5000, 2)
    assert made.covers(new).mean() == pytest.approx(0.9, abs=0.02)
    assert made.members(new, confidence=0.05).any(axis=1).all()
    best = calibrate(classes(3000, 1), model=SHARES).members(new).sum()
    assert made.members(new).sum() < 1.1 * best


@pytest.mark.parametrize(
    ("rows", "request_", "score", "learning"),
    [
        (399, {}, "absolute", 0),
        (400, {}, "auto", 200),
        (400, {"split_by": "patient"}, "absolute", 0),
        (400, {"calibration_dataset": numbers(100, 1)}, "absolute", None),
    ],
)
def test_your_own_model_shares_its_rows_only_if_there_are_enough(rows, request_, score, learning):
    split = prepare(in_turn(numbers(rows), patient=16), model=GUESS, **request_).split
    assert split.request.score == score
    assert learning in (None, len(split.training))


def test_a_smaller_budget_buys_fewer_rows_rounds_and_columns():
    small, large = (Effort(seconds, 300_000, 1000, 1) for seconds in (5, 600))
    assert 10 * small.rows < large.rows < 300_000
    few, many = (each.models()["boosting"].recipe for each in (small, large))
    assert few.params["max_iter"] < many.params["max_iter"]
    assert ([step.k for step in few.steps], list(many.steps)) == ([200], [])


def test_wide_categories_buy_smaller_samples_and_a_few_change_nothing():
    plain, few, many = (Effort(60, 300_000, 35, 1, indicators).models() for indicators in (0, 100, 3_000))
    assert few == plain
    assert 2 * many["linear"].most_rows < plain["linear"].most_rows
    assert 1.5 * many["kernel"].most_rows < plain["kernel"].most_rows
    assert "linear" not in Effort(5, 300_000, 1_000, 1, 98_000).models()


def test_a_thousand_classes_are_learned_from_several_rows_of_each():
    (learner,) = Effort(10, 300_000, 10, 1_000).models().values()
    assert 5_000 < learner.most_rows < 50_000
