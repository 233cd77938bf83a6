"""The report's figures, and the warnings that it and the doubts raise."""

import math

import numpy as np
import polars as pl
import pytest
from scipy import stats
from statsmodels.regression.linear_model import OLS
from statsmodels.stats.multitest import multipletests

from service_core.analyses.calibration.trials import random_parts
from service_core.errors import Invalid
from service_core.stats.coverage import holm
from tests.conformal.calibrating import GUESS, LINEAR, LOGISTIC, SHARES, calibrate, classes, numbers
from tests.real_tables import real_table

TEST = numbers(500, 1)
PLAIN = {"model": GUESS, "score": "absolute"}


@pytest.mark.parametrize("method", ["split", "cv_plus"])
def test_figures_on_a_test_dataset_are_those_of_the_served_answers(method):
    made = calibrate(
        numbers(600), test_dataset=TEST, features=["x"], model=LINEAR, method=method, confidence=0.7
    )
    report, truths = made.report, TEST["y"].to_numpy()
    assert (report.judged_on, report.right_by_construction) == ("test_dataset", False)
    assert [level.confidence for level in report.overall] == [0.7, 0.8, 0.9, 0.95, 0.99]
    for level in report.overall:
        lower, upper = made.ends(TEST, confidence=level.confidence).T
        misses = np.abs(truths - truths.clip(lower, upper))
        exact = stats.binomtest(int((misses == 0).sum()), 500).proportion_ci()
        assert (level.coverage, *dict(level.coverage_interval).values()) == pytest.approx(
            (np.mean(misses == 0), *exact)
        )
        assert level.mean_width == pytest.approx(np.mean(upper - lower))
        assert level.winkler == pytest.approx(np.mean(upper - lower + 2 / (1 - level.confidence) * misses))
    by_fifth = made.covers(TEST.sort("x"), confidence=0.7).reshape(5, -1).mean(axis=1)
    assert [each.coverage for each in report.slices if each.kind == "prediction"] == pytest.approx(by_fifth)


def test_figures_for_sets_are_those_of_the_served_answers_and_a_new_class_is_missed():
    test = classes(400, 1).with_columns(pl.col("y").replace("e", "new"))
    made = calibrate(classes(300), model=SHARES, score="aps", test_dataset=test)
    served = test.with_columns(set=pl.Series(made.answer(test).results["set"]))
    served = served.group_by("y").agg(
        hit=pl.col("set").list.contains(pl.col("y")).mean(), size=pl.col("set").list.len().mean()
    )
    told = [
        (each.value or "new", each.coverage, each.mean_set_size)
        for each in made.report.slices
        if each.kind == "class"
    ]
    assert sorted(told) == sorted(served.rows())
    assert made.said("drifted")


def test_a_calibration_row_is_judged_by_the_others():
    # Without the largest of 10 scores, the threshold is 9; without any other, it is 10.
    report = calibrate(pl.DataFrame({"guess": 0.0, "y": np.arange(1.0, 11)}), model=GUESS).report
    level = report.overall[1]
    assert (report.right_by_construction, level.coverage, level.mean_width) == (True, 0.9, 19.8)
    assert report.overall[2].mean_width is None


@pytest.mark.parametrize(("score", "gaps"), [("absolute", 46), ("signed", 47)])
def test_the_range_of_true_coverage_is_the_beta_laws(score, gaps):
    span = calibrate(numbers(50), model=GUESS, score=score).report.overall[1].true_coverage
    assert (span.lower, span.upper) == pytest.approx(stats.beta(gaps, 51 - gaps).interval(0.9))


def test_holm_matches_statsmodels():
    p_values = np.random.default_rng(0).random(30) ** 4
    assert holm(p_values) == pytest.approx(multipletests(p_values, method="holm")[1])


def test_the_dearest_diamonds_are_short_until_the_named_option_is_used():
    table = real_table("diamonds").sample(8000, seed=0).select("carat", "price")
    request = {"target": "price", "model": {"estimator": "gradient_boosting", "params": {"max_iter": 40}}}
    made = calibrate(table, **request)
    assert [each.short for each in made.report.slices] == [False] * 4 + [True]
    assert made.report.slices[-1].coverage < 0.7
    (message,) = made.said("uneven_coverage")
    assert '"score": "normalized"' in message
    assert '"group_by": {"bins": 5}' in message
    for remedy in ({"score": "normalized"}, {"group_by": {"bins": 5}}):
        assert not calibrate(table, **request, **remedy).said("uneven_coverage")


def test_the_remedy_for_cv_plus_is_one_that_is_not_refused():
    made = calibrate(numbers(2000).select("x", "y"), model=LINEAR, method="cv_plus", folds=2)
    assert '{"bins": 5} and "method": "split"' in made.said("uneven_coverage")[0]


def test_a_rare_class_is_short_until_each_class_is_asked_for():
    table = classes(4000).select(
        "x", "z", y=pl.when(pl.int_range(4000) % 30 > 0).then("y").otherwise(pl.lit("rare"))
    )
    made = calibrate(table, model=LOGISTIC)
    assert [each.value for each in made.report.slices if each.kind == "class" and each.short] == ["rare"]
    assert any('"group_by": "y"' in message for message in made.said("uneven_coverage"))
    mended = calibrate(table, model=LOGISTIC, group_by="y").report
    assert not any(each.short for each in mended.slices if each.kind == "class")


def test_a_noisy_town_is_found_without_being_asked_for():
    noise = pl.lit(np.random.default_rng(0).normal(size=3000))
    table = numbers(3000).select("x", "town", y=pl.col("x") + noise * (1 + 2 * (pl.col("town") == "Bath")))
    (message,) = calibrate(table, model=LINEAR).said("uneven_coverage")
    assert '"town" is "Bath"' in message
    assert not calibrate(table, model=LINEAR, group_by="town").said("uneven_coverage")


@pytest.mark.parametrize("tested", [False, True])
def test_even_noise_seldom_raises_an_alarm_even_with_an_unlucky_threshold(tested):
    def even(count, seed):
        return pl.DataFrame(np.random.default_rng(seed).normal(size=(count, 2)), ["guess", "y"]).with_columns(
            y=pl.col("guess") + pl.col("y")
        )

    more = {"test_dataset": even(3000, 99)} if tested else {}
    made = [calibrate(even(40 if tested else 400, seed), **PLAIN, **more) for seed in range(40)]
    assert sum(bool(each.said("uneven_coverage") + each.said("drifted")) for each in made) <= 2


def test_a_test_dataset_unlike_the_calibration_rows_is_named():
    assert calibrate(numbers(300), test_dataset=TEST.with_columns(pl.col("y") + 4), **PLAIN).said("drifted")


@pytest.mark.parametrize("transform", [None, "log", "sqrt"])
def test_a_model_that_has_seen_its_rows_is_refused(transform):
    with pytest.raises(Invalid, match="exact target for 100%"):
        calibrate(TEST.with_columns(guess="y"), transform=transform, **PLAIN)


def test_a_model_on_another_scale_or_with_its_classes_mixed_up_is_doubted():
    assert not calibrate(TEST, **PLAIN).said("worse_than_constant")
    assert (
        "logarithm"
        in calibrate(TEST.with_columns(pl.col("guess").log()), **PLAIN).said("worse_than_constant")[0]
    )
    table = classes(500, 0, ["a", "b"])
    for columns, doubted in (("ab", False), ("ba", True)):
        model = {"probabilities": dict(zip("ab", columns, strict=True))}
        assert bool(calibrate(table, model=model).said("worse_than_constant")) == doubted


def test_rows_in_time_order_are_doubted_until_the_column_is_named():
    table = TEST.with_columns(day=np.datetime64("2024-01-01", "us") + np.arange(500).astype("m8[D]"))
    assert '"time_column": "day"' in calibrate(table, **PLAIN).said("ordered_in_time")[0]
    assert not calibrate(table, time_column="day", **PLAIN).said("ordered_in_time")
    assert not calibrate(table.sample(fraction=1, shuffle=True, seed=0), **PLAIN).said("ordered_in_time")


def test_many_classes_of_one_row_foretell_labels_that_no_set_can_hold():
    table = classes(200).select("x", "y")
    tail = table.with_columns(table["y"].clone().scatter(range(40), [f"rare {at}" for at in range(40)]))
    request = {"model": {"estimator": "decision_tree"}}
    assert "about 20% of new rows" in calibrate(tail, **request).said("unseen_classes")[0]
    assert not calibrate(table, **request).said("unseen_classes")


def test_each_group_is_judged_by_the_scores_of_its_other_rows():
    table = numbers(90)
    made = calibrate(table, group_by="town", confidence=0.8, **PLAIN)
    errors, towns = (table["y"] - table["guess"]).abs().to_numpy(), table["town"].to_numpy()
    widths = np.empty(90)
    for part in random_parts(90, seed=0):
        for row in part:
            others = np.sort(np.delete(errors, part)[np.delete(towns, part) == towns[row]])
            widths[row] = 2 * others[math.ceil(4 * (len(others) + 1) / 5) - 1]
    told = {each.value: each.mean_width for each in made.report.slices if each.by == "town"}
    assert told == pytest.approx({town: widths[towns == town].mean() for town in set(towns)})


def test_the_normal_theory_of_a_long_table_is_that_of_each_tenth_left_out():
    table = numbers(6_000)
    report = calibrate(table, features=["x"], model=LINEAR, method="cv_plus", folds=2).report
    design, targets, widths = np.vander(table["x"].to_numpy(), 2), table["y"].to_numpy(), []
    for part in random_parts(6_000, seed=0):
        fit = OLS(np.delete(targets, part), np.delete(design, part, axis=0)).fit()
        widths.append(np.diff(fit.get_prediction(design[part]).conf_int(True, 0.1)))
    assert report.overall[1].normal_theory.mean_width == pytest.approx(np.mean(widths), rel=1e-10)


@pytest.mark.parametrize("unit", [1e-170, 1e200])
def test_the_normal_theory_follows_the_targets_unit(unit):
    plain, scaled = (
        calibrate(
            TEST.with_columns(pl.col("y") * each), features=["x"], model=LINEAR, task="regression"
        ).report
        for each in (1, unit)
    )
    assert scaled.overall[1].normal_theory.mean_width / unit == pytest.approx(
        plain.overall[1].normal_theory.mean_width
    )
