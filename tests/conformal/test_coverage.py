"""Seeded simulations. From 12 scores at 80% the rank is 11, and one rank either way moves coverage by 0.077.

Most take their many calibration sets from one predictor, as its groups.
"""

import numpy as np
import polars as pl
import pytest
from scipy import stats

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

SITES = 120
RIGHT = pytest.approx(11 / 13, abs=0.03)


def at_sites(draw, each, seed):
    return in_turn(draw(SITES * each, seed), site=SITES)


def simulated(draw, **request):
    return calibrate(at_sites(draw, 12, 0), group_by="site", **request), at_sites(draw, 40, 1)


@pytest.mark.parametrize(
    ("score", "transform"),
    [
        *((score, None) for score in OWN_COLUMNS),
        ("absolute", "log"),
        ("signed", "sqrt"),
        ("quantile", "log1p"),
    ],
)
def test_every_interval_score_covers_on_every_side(score, transform):
    made, new = simulated(numbers, model=OWN_COLUMNS[score], score=score, transform=transform)
    for side in ("lower", "upper"):
        assert made.covers(new, confidence=0.8, side=side).mean() == RIGHT
    # Each tail of a signed interval misses once in 13.
    assert made.covers(new, confidence=0.8).mean() == RIGHT
    assert made.answer(new[:1]).guarantee.scope == "per_group"


@pytest.mark.parametrize("score", SET_SCORES)
def test_every_set_score_covers(score):
    made, new = simulated(classes, model=SHARES, score=score)
    covers = made.covers(new, confidence=0.8)
    if score != "top_k":
        assert covers.mean() == RIGHT
        return
    # Places tie, so the chance is summed over thresholds:
    # the 11th of 12 is at least a place if 10 or fewer are before it.
    places = [sum(row[label] > row[row["y"]] for label in "abcde") for row in new.iter_rows(named=True)]
    shares = np.bincount(places) / len(places)
    assert covers.mean() == pytest.approx(
        shares @ stats.binom.cdf(10, 12, shares.cumsum() - shares), abs=0.02
    )


@pytest.mark.parametrize(
    ("method", "score"),
    [
        ("cv_plus", "absolute"),
        ("cv_plus", "signed"),
        ("cv_plus", "normalized"),
        ("cv_plus", "quantile"),
        ("jackknife_plus", "absolute"),
        ("jackknife_after_bootstrap", "absolute"),
        ("cross_conformal", "lac"),
        ("cross_conformal", "aps"),
        ("jackknife_after_bootstrap", "raps"),
    ],
)
def test_methods_that_use_every_row_cover_as_split_does_when_the_model_is_stable(method, score):
    sets = score in SET_SCORES
    made, new = simulated(
        classes if sets else numbers,
        features=["x", "z"] if sets else ["x"],
        model=LOGISTIC if sets else LINEAR,
        method=method,
        score=score,
        spread_model={"normalized": LINEAR, "quantile": QUICK_TREES}.get(score),
        **{"cv_plus": {"folds": 3}, "jackknife_after_bootstrap": {"replicates": 20}}.get(method, {}),
    )
    for side in ["both"] if sets else ["both", "lower", "upper"]:
        assert made.covers(new, confidence=0.8, side=side).mean() == RIGHT


@pytest.mark.parametrize("score", ["absolute", "normalized", "quantile"])
@pytest.mark.parametrize("model", [{"estimator": "decision_tree"}, GUESS])
def test_models_that_learn_their_rows_by_heart_still_cover(model, score):
    spread_model = {"normalized": {"estimator": "decision_tree"}, "quantile": QUICK_TREES}.get(score)
    made = calibrate(
        numbers(300, 2),
        calibration_dataset=at_sites(numbers, 12, 0),
        features=["x"],
        model=model,
        score=score,
        spread_model=spread_model,
    )
    assert made.covers(numbers(5000, 1)).mean() == pytest.approx(0.9, abs=0.025)


def test_coverage_over_calibration_sets_follows_the_beta_law():
    new = numbers(2000, 99)
    made = [calibrate(numbers(12, seed), model=GUESS) for seed in range(60)]
    coverages = [each.covers(new, confidence=0.8).mean() for each in made]
    assert stats.kstest(coverages, stats.beta(11, 2).cdf).pvalue > 0.05
    assert stats.kstest(coverages, stats.beta(10, 3).cdf).pvalue < 0.01


@pytest.mark.parametrize("score", ["lac", "aps"])
def test_each_class_is_covered(score):
    labels = list(range(100))
    pool = classes(12_000, 0, labels)
    model = {"probabilities": {str(label): str(label) for label in labels}}
    made = calibrate(
        pool[:6000].group_by("y", maintain_order=True).head(12), model=model, score=score, group_by="y"
    )
    assert made.covers(pool[6000:], confidence=0.8).mean() == RIGHT
    assert made.answer(pool[:1]).guarantee.scope == "per_class"


def test_split_by_covers_new_patients_where_all_rows_would_not():
    def visits(patients, each, seed):
        generator = np.random.default_rng(seed)
        patient = np.repeat(np.arange(patients), each)
        y = generator.normal(size=patients)[patient] + generator.normal(0, 0.05, len(patient))
        return pl.DataFrame({"patient": patient, "site": patient % SITES, "guess": 0.0, "y": y})

    known, new = visits(4 * SITES, 20, 0), visits(40 * SITES, 1, 1)
    apart, pooled = (
        calibrate(known, model=GUESS, score="absolute", group_by="site", split_by=by)
        for by in ("patient", None)
    )
    assert apart.covers(new, confidence=0.7).mean() == pytest.approx(4 / 5, abs=0.04)
    assert pooled.covers(new, confidence=0.7).mean() == pytest.approx(3 / 5, abs=0.05)
    assert apart.report.calibration_rows == 4 * SITES
    assert apart.answer(new[:1]).guarantee.assumes == "exchangeability of groups"


@pytest.mark.parametrize("method", ["split", "cv_plus", "jackknife_plus", "jackknife_after_bootstrap"])
def test_split_by_keeps_each_patient_from_the_model_that_scores_them(method):
    generator = np.random.default_rng(0)
    patients = pl.DataFrame(
        {"patient": range(2080), "x": generator.random(2080), "y": generator.normal(size=2080)}
    )
    known = pl.concat([patients[:80].with_columns(pl.col("y") + visit / 1000) for visit in range(4)])
    made = calibrate(known, model={"estimator": "decision_tree"}, method=method, split_by="patient")
    assert [feature.name for feature in made.predictor.features] == ["x"]
    assert made.covers(patients[80:]).mean() > 0.8


@pytest.mark.parametrize(("score", "least", "most"), [("absolute", 0.87, 0.94), ("signed", 0.9, 1)])
def test_assurance_is_the_share_of_calibration_sets_that_reach_the_confidence(score, least, most):
    # From 25 scores, the ranks 22, 23 and 24 reach 0.8 with the chances 0.77, 0.90 and 0.97.
    errors = np.random.default_rng(0).uniform(-1, 1, 600 * 25)
    table = in_turn(pl.DataFrame({"guess": 0.0, "y": errors}), site=600)
    made = calibrate(table, model=GUESS, score=score, group_by="site", assurance=0.9)
    coverages = np.diff(made.ends(table[:600], confidence=0.8)).clip(max=2) / 2
    assert least <= (coverages >= 0.8).mean() <= most
    assert made.answer(table[:1]).guarantee.assurance == 0.9


def test_quantiles_and_exceedances_are_calibrated():
    made, new = simulated(numbers, model=OWN_COLUMNS["normalized"])
    truths = new["y"].to_numpy()
    low, high = made.points(new, quantiles=[0.2, 0.8]).T
    assert (np.mean(truths >= low), np.mean(truths <= high)) == (RIGHT, RIGHT)
    assert made.points(new, exceeds=[26]).mean() == pytest.approx(np.mean(truths > 26) * 12 / 13, abs=0.02)


def sine(count, seed):
    generator = np.random.default_rng(seed)
    x = generator.uniform(0, 5, count)
    return pl.DataFrame({"x": x, "y": np.sin(2 * x) + generator.normal(scale=0.2 + 0.3 * x)})


@pytest.mark.parametrize(("score", "even"), [("absolute", False), ("normalized", True), ("quantile", True)])
def test_adaptive_scores_cover_each_fifth_of_a_sine_whose_noise_grows(score, even):
    request = {"model": {"estimator": "gradient_boosting"}, "score": score}
    made, new = calibrate(sine(5000, 0), calibration_dataset=sine(5000, 1), **request), sine(50_000, 2)
    covered, fifths = made.covers(new), new["x"].to_numpy().astype(int)
    by_fifth = np.bincount(fifths, covered) / np.bincount(fifths)
    assert covered.mean() == pytest.approx(0.9, abs=0.015)
    assert (by_fifth.min() >= 0.85, by_fifth.max() <= 0.95) == (even, even), by_fifth
