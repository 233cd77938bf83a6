"""Inputs on which conformal tools go wrong."""

import tracemalloc

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from service_core.errors import Invalid
from service_core.predictors.answers import Question
from tests.conformal.calibrating import (
    GUESS,
    LINEAR,
    LOGISTIC,
    OWN_COLUMNS,
    QUICK_TREES,
    SET_SCORES,
    SHARES,
    calibrate,
    classes,
    in_turn,
    numbers,
)
from tests.real_tables import real_table

METHODS = {
    "split": {},
    "cv_plus": {"folds": 2},
    "jackknife_plus": {},
    "jackknife_after_bootstrap": {"replicates": 20},
}


def codes(answer):
    return [warning.code for warning in answer.warnings]


def recipe(method, score):
    """A quick request for any pair."""
    spread = {"normalized": LINEAR, "quantile": QUICK_TREES | {"params": {"max_iter": 1}}}.get(score)
    model = {"model": LOGISTIC} if score in SET_SCORES else {"model": LINEAR, "task": "regression"}
    return model | METHODS[method] | {"method": method, "score": score, "spread_model": spread}


@pytest.mark.parametrize(("count", "radius"), [(19, 18), (9, 9), (8, np.inf)])
def test_few_scores_give_the_exact_rank_or_no_bound(count, radius):
    table = pl.DataFrame({"guess": 0.0, "y": np.arange(1.0, count + 1)})
    made = calibrate(table, model=GUESS)
    assert made.ends(table[:1]).tolist() == [[-radius, radius]]
    assert ["needs 9" in message for message in made.said("too_few_calibration_rows")] == [True] * (
        count == 8
    )


@pytest.mark.parametrize("method", METHODS)
def test_an_unseen_group_is_unbounded_and_a_missing_value_is_a_group(method):
    table = numbers(200).with_columns(pl.col("town").replace("Ayr", None))
    made = calibrate(table, features=["x"], group_by="town", **recipe(method, "absolute"))
    new = pl.DataFrame({"x": 2.0, "town": ["None", None, "Crewe"]})
    ends = made.ends(new, confidence=0.8)
    assert np.isfinite(ends[:2]).all()
    assert ends[0, 0] != ends[1, 0]
    assert ends[2].tolist() == [-np.inf, np.inf]
    assert "unseen_group" in codes(made.answer(new, confidence=0.8))


@pytest.mark.parametrize(
    ("score", "column", "value"),
    [("absolute", "guess", np.nan), ("quantile", "high", None), ("normalized", "scale", 0.0)],
)
def test_a_prediction_that_cannot_be_scored_is_an_error_that_names_the_row(score, column, value):
    table = numbers(30)
    spoiled = table.with_columns(table[column].clone().scatter(17, value))
    with pytest.raises(Invalid, match="row 17"):
        calibrate(spoiled, model=OWN_COLUMNS[score])
    with pytest.raises(Invalid, match="row 17"):
        calibrate(table, model=OWN_COLUMNS[score]).answer(spoiled)


def test_crossed_quantiles_and_a_negative_correction_leave_the_point_inside():
    table = numbers(200).with_columns(low=pl.col("guess") + 50, high=pl.col("guess") - 50)
    made = calibrate(table, model=OWN_COLUMNS["quantile"])
    assert made.covers(table).mean() == pytest.approx(0.905)
    assert made.ends(pl.DataFrame({"guess": 3.0, "low": 4.0, "high": 1.0})).tolist() == [[3, 3]]


@pytest.mark.parametrize("method", METHODS)
def test_targets_near_a_billion_and_float32_change_only_the_rounding(method):
    table, request = numbers(60).select("x", "y"), recipe(method, "absolute")
    plain = calibrate(table, **request).ends(table)
    assert_allclose(
        calibrate(table.with_columns(pl.col("y") + 1e9), **request).ends(table) - 1e9, plain, 1e-5
    )
    assert_allclose(calibrate(table.cast(pl.Float32), **request).ends(table), plain, 1e-5)


@pytest.mark.parametrize(
    ("score", "transform"),
    [("absolute", "log"), ("signed", "log1p"), ("signed", "sqrt"), ("normalized", None)],
)
def test_rounding_never_loses_targets_that_tie_with_an_end(score, transform):
    guesses = np.random.default_rng(0).uniform(1, 40, 50)
    table = in_turn(pl.DataFrame({"guess": np.tile(guesses, 21), "y": np.repeat([3, 5, 7], 350)}), site=50)
    table = table.with_columns(scale=pl.col("guess").sqrt())
    made = calibrate(table, model=OWN_COLUMNS[score], score=score, transform=transform, group_by="site")
    assert made.covers(table).all()
    assert_array_equal(made.points(table[:50], exceeds=[3, 5, 7]), [[14 / 22, 7 / 22, 0]] * 50)


@pytest.mark.parametrize("labels", [[1, 2, 3, 4], ["None", "b", "ä"], [False, True]])
@pytest.mark.parametrize("method", ["split", "cv_plus"])
def test_sets_hold_the_users_own_labels(method, labels):
    request = recipe(method, "aps") | {"features": ["x", "z"], "task": "classification"}
    made, new = calibrate(classes(600, 0, labels), **request), classes(1000, 1, labels)
    assert made.covers(new).mean() == pytest.approx(0.9, abs=0.06)
    assert repr(made.answer(new[:1], confidence=0.9999).results["set"][0][0]) in map(repr, labels)


@pytest.mark.parametrize("side", ["training", "calibration", "one_fold"])
def test_a_class_of_one_row_shifts_no_column_and_is_in_every_set_per_class(side):
    one, other, new = (classes(300, seed).select("x", "z", "y") for seed in range(3))
    lone = pl.concat([one, one[:1].with_columns(y=pl.lit("aa"))])
    table, request = {
        "training": (lone, {"calibration_dataset": other}),
        "calibration": (other, {"calibration_dataset": lone}),
        "one_fold": (lone, {"method": "cross_conformal", "folds": 3}),
    }[side]
    made = calibrate(table, model=LOGISTIC, group_by="y", **request)
    assert made.members(new)[:, 1].all()
    assert made.members(new).sum(axis=1).mean() < 4.5
    assert made.covers(new).mean() > 0.84
    assert '"aa" have fewer' in made.said("too_few_calibration_rows")[0]


def test_aps_draws_anew_for_each_row_sent_alone():
    def same_shares(count, seed):
        generator = np.random.default_rng(seed)
        labels = generator.choice(["a", "b"], count, p=[0.6, 0.4])
        return pl.DataFrame({"a": 0.6 + generator.uniform(0, 1e-9, count), "y": labels}).with_columns(
            b=1 - pl.col("a")
        )

    made = calibrate(same_shares(2000, 0), model={"probabilities": {"a": "a", "b": "b"}}, score="aps")
    # With one draw for every row, all sets would be alike, and would cover 60% or 100%.
    covered = [made.covers(row, confidence=0.8) for row in same_shares(300, 1).iter_slices(1)]
    assert np.mean(covered) == pytest.approx(0.8, abs=0.07)


def test_no_diamond_gets_a_negative_price_with_a_transform_or_a_bound():
    table = real_table("diamonds").sample(2000, seed=0).select("carat", "price")

    def lowest(**request):
        return calibrate(table, target="price", model=LINEAR, **request).ends(table).min()

    assert lowest() < lowest(bounds={"lower": 0}) == 0 < lowest(transform="log")


def test_aps_gives_one_label_for_a_sure_row():
    made = calibrate(classes(300), model=SHARES, score="aps")
    assert made.answer(pl.DataFrame(np.eye(5)[:1], list("abcde"))).results["set"] == [["a"]]


@pytest.mark.parametrize("score", [*OWN_COLUMNS, *SET_SCORES])
@pytest.mark.parametrize("method", METHODS)
def test_a_row_gets_the_same_answer_alone_and_in_a_batch(method, score):
    sets = score in SET_SCORES
    table = (classes(24, 0, list("abc")) if sets else numbers(24)).select("x", "town", "y")
    predictor = calibrate(table, **recipe(method, score)).predictor
    extras = (
        {"p_values": True} if sets else {} if score == "quantile" else {"quantiles": [0.3], "exceeds": [25]}
    )
    towns = ["Crewe", "Ayr", "Derby", None, "None", "Ely"] * 2
    rows = [{"x": None if at == 4 else at / 3, "town": town} for at, town in enumerate(towns)]

    def results(rows):
        answer = predictor.answer(predictor.reader.read(rows), Question(confidence=0.6, **extras))
        return list(zip(*answer.results.values(), strict=True))

    assert results(rows) == [results([row])[0] for row in rows]


def test_ames_rows_with_gaps_get_the_same_answer_singly_as_in_a_table():
    table = real_table("ames").sample(400, seed=0).select(pl.nth(range(0, 60, 3)), y="Sale_Price")
    gaps = np.random.default_rng(0).random((table.width - 1, 400)) < 0.1
    table = table.with_columns(table[:, at].scatter(np.flatnonzero(gap), None) for at, gap in enumerate(gaps))
    made = calibrate(table[:360], model=QUICK_TREES, score="normalized", spread_model=QUICK_TREES)
    singly = [
        made.predictor.answer(made.predictor.reader.read([row]), Question()) for row in table[360:].to_dicts()
    ]
    assert [answer.results["upper"][0] for answer in singly] == made.ends(table[360:])[:, 1].tolist()


def test_calibrating_or_testing_on_the_training_table_is_refused():
    table = numbers(200)
    for field in ("calibration_dataset", "test_dataset"):
        with pytest.raises(Invalid, match=f"100% of the rows of {field}"):
            calibrate(table, model=LINEAR, **{field: table.reverse()})


def test_duplicate_rows_across_folds_are_named():
    request = recipe("cv_plus", "absolute")
    assert "split_by" in calibrate(pl.concat([numbers(50)] * 2), **request).said("duplicate_rows")[0]
    assert not calibrate(numbers(100), **request).said("duplicate_rows")


def test_cv_plus_never_holds_every_pair_of_rows():
    made, new = (
        calibrate(numbers(10_000).select("x", "y"), **recipe("cv_plus", "absolute")),
        numbers(10_000, 1),
    )
    tracemalloc.start()
    made.ends(new)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 10_000**2 * 8 / 100


@pytest.mark.parametrize("count", [1, 2, 3, 5, 8, 12])
@pytest.mark.parametrize(
    ("method", "score", "more"),
    [
        ("split", "absolute", {}),
        ("split", "quantile", {"group_by": "prediction"}),
        ("split", "normalized", {"split_by": "town"}),
        ("split", "signed", {"time_column": "low"}),
        ("split", "aps", {"group_by": "y"}),
        ("cv_plus", "normalized", {"split_by": "town"}),
        ("cv_plus", "top_k", {"group_by": "town"}),
        ("jackknife_plus", "absolute", {}),
        ("jackknife_after_bootstrap", "signed", {}),
    ],
)
def test_a_tiny_table_gets_an_answer_or_a_reason(method, score, more, count):
    table = (classes if score in SET_SCORES else numbers)(count)
    try:
        made = calibrate(table, features=["x"], **recipe(method, score), **more)
    except Invalid as refusal:
        code = refusal.code
    else:
        assert made.covers(table, confidence=0.99).all()
        assert "too_few_calibration_rows" in codes(made.answer(table, confidence=0.99))
        return
    assert code in ("too_few_rows", "one_class")
    assert count < 12


@pytest.mark.parametrize("score", OWN_COLUMNS)
@pytest.mark.parametrize("method", ["split", "cv_plus", "jackknife_after_bootstrap"])
def test_a_constant_target_is_covered_with_no_width(method, score):
    table = numbers(100).select("x", y=0.1)
    made = calibrate(table, **recipe(method, score))
    assert made.covers(table).all()
    assert_allclose(made.ends(table), 0.1)
