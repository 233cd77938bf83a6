"""Equality with MAPIE, crepes, statsmodels and R, and with plain definitions where no peer is fair.

The counts of rows keep c (n + 1) off whole numbers, where the peers' floats may give the next rank.
"""

import crepes
import numpy as np
import polars as pl
import pytest
import statsmodels.formula.api as smf
from mapie import regression
from mapie.classification import SplitConformalClassifier
from mapie.conformity_scores import AbsoluteConformityScore
from mapie.subsample import Subsample
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LinearRegression, LogisticRegression, QuantileRegressor
from sklearn.model_selection import LeaveOneOut, PredefinedSplit

from service_core.analyses.calibration.textbook import prediction_intervals
from service_core.models.path_fits import PenaltyPath
from service_core.models.recipes import Recipe
from service_core.stats.conformal.set_scores import uniform_draws
from service_core.tables.frames import describe_features, frame_rows
from tests.conformal.calibrating import (
    LABELS,
    LINEAR,
    LOGISTIC,
    OWN_COLUMNS,
    SHARES,
    calibrate,
    classes,
    in_turn,
    numbers,
)
from tests.real_tables import real_table

TRAINING, HELD, NEW = numbers(103), numbers(302, 1), numbers(40, 2)
KNOWN, ASKED = classes(402), classes(60, 1)
POWERS = pl.DataFrame({"horsepower": [50, 98, 200]})
MPG = {"target": "mpg", "features": ["horsepower"], "model": LINEAR}


def xy(table):
    return table.select("x").to_numpy(), table["y"].to_numpy()


def mapies(peer, **options):
    return peer.predict_interval(xy(NEW)[0], **options)[1][:, :, 0]


@pytest.fixture(scope="module")
def auto():
    return real_table("auto").with_columns(
        fold=np.random.RandomState(577).permutation(np.arange(392) % 10 + 1)
    )


@pytest.mark.parametrize("score", ["absolute", "signed"])
def test_split_matches_mapie(score):
    made = calibrate(TRAINING, calibration_dataset=HELD, features=["x"], model=LINEAR, score=score)
    peer = regression.SplitConformalRegressor(
        LinearRegression().fit(*xy(TRAINING)), conformity_score=AbsoluteConformityScore(score == "absolute")
    )
    assert_allclose(made.ends(NEW), mapies(peer.conformalize(*xy(HELD))))


def test_quantile_columns_match_mapies_cqr():
    models = [QuantileRegressor(quantile=level, alpha=0).fit(*xy(TRAINING)) for level in (0.05, 0.95, 0.5)]

    def predicted(table):
        names = ["low", "high", "guess"]
        return table.with_columns(**{n: m.predict(xy(table)[0]) for n, m in zip(names, models, strict=True)})

    peer = regression.ConformalizedQuantileRegressor(models, prefit=True).conformalize(*xy(HELD))
    made = calibrate(predicted(HELD), model=OWN_COLUMNS["quantile"])
    assert_allclose(made.ends(predicted(NEW)), mapies(peer, symmetric_correction=True))


@pytest.mark.parametrize("score", ["absolute", "signed"])
@pytest.mark.parametrize("method", ["cv_plus", "jackknife_plus"])
def test_cv_plus_and_jackknife_plus_match_mapie(method, score):
    table, by_folds = in_turn(TRAINING, fold=4), method == "cv_plus"
    folds = {"column": "fold"} if by_folds else None
    made = calibrate(table, features=["x"], model=LINEAR, method=method, score=score, folds=folds)
    peer = regression.CrossConformalRegressor(
        LinearRegression(),
        conformity_score=AbsoluteConformityScore(score == "absolute"),
        cv=PredefinedSplit(table["fold"]) if by_folds else LeaveOneOut(),
    )
    assert_allclose(made.ends(NEW), mapies(peer.fit_conformalize(*xy(table))))


def test_after_bootstrap_matches_mapie_on_the_same_resamples():
    made = calibrate(TRAINING, features=["x"], model=LINEAR, method="jackknife_after_bootstrap")
    rotation = made.work.rotation

    class Same(Subsample):
        def split(self, table, *_, **__):
            for drawn in map(rotation.training, range(rotation.fits)):
                yield drawn, np.setdiff1d(np.arange(len(table)), drawn)

    peer = regression.JackknifeAfterBootstrapRegressor(LinearRegression(), resampling=Same(rotation.fits))
    assert_allclose(made.ends(NEW), mapies(peer.fit_conformalize(*xy(TRAINING))))


@pytest.mark.parametrize("score", ["lac", "top_k"])
def test_sets_match_mapie(score):
    training, held, new = (table.select("x", "z").to_numpy() for table in (classes(300, 2), KNOWN, ASKED))
    model = LogisticRegression().fit(training, classes(300, 2)["y"].to_numpy())
    peer = SplitConformalClassifier(model, conformity_score=score).conformalize(held, KNOWN["y"].to_numpy())
    made = calibrate(
        pl.DataFrame(model.predict_proba(held), LABELS).hstack([KNOWN["y"]]), model=SHARES, score=score
    )
    ours = made.members(pl.DataFrame(model.predict_proba(new), LABELS))
    assert_array_equal(ours, peer.predict_set(new)[1][:, :, 0])


@pytest.mark.parametrize("group", [None, "town"])
@pytest.mark.parametrize("score", ["absolute", "normalized"])
def test_intervals_and_predictive_distributions_match_crepes(score, group):
    def beside(table):
        return {
            "sigmas": table["scale"].to_numpy() if score == "normalized" else None,
            "bins": table["town"].rank("dense").to_numpy() if group else None,
        }

    made = calibrate(HELD, model=OWN_COLUMNS[score], group_by=group)
    errors, guesses = (HELD["y"] - HELD["guess"]).to_numpy(), NEW["guess"].to_numpy()
    peer = crepes.ConformalRegressor().fit(errors, **beside(HELD))
    assert_allclose(
        made.ends(NEW, confidence=0.87), peer.predict_int(guesses, **beside(NEW), confidence=0.87)
    )

    system = crepes.ConformalPredictiveSystem().fit(errors, **beside(HELD))
    theirs = system.predict_percentiles(
        guesses, **beside(NEW), lower_percentiles=[13], higher_percentiles=[71]
    )
    assert_allclose(made.points(NEW, quantiles=[0.13, 0.71]), theirs)
    for value in (22.0, 27.5):
        at_most = system.predict_p(guesses, np.full(len(NEW), value), **beside(NEW), smoothing=False)
        assert_allclose(made.points(NEW, exceeds=[value]).ravel(), 1 - at_most.ravel(), atol=1e-12)


@pytest.mark.parametrize("group", [None, "town", "y"])
def test_p_values_and_sets_match_crepes(group):
    made = calibrate(KNOWN, model=SHARES, score="lac", group_by=group)
    own = 1 - KNOWN[LABELS].to_numpy()[np.arange(len(KNOWN)), KNOWN["y"].rank("dense") - 1]
    peer = crepes.ConformalClassifier().fit(own, bins=group and KNOWN[group].to_numpy())
    theirs = np.hstack(
        [
            peer.predict_p(
                1 - ASKED.select(label).to_numpy(),
                bins=group and ASKED.with_columns(y=pl.lit(label))[group].to_numpy(),
                smoothing=False,
            )
            for label in LABELS
        ]
    )
    assert_allclose(made.points(ASKED, p_values=True), theirs)
    assert_array_equal(made.members(ASKED, confidence=0.873), theirs > 0.127)


@pytest.mark.parametrize(("score", "penalty"), [("aps", 0), ("raps", 0.2)])
def test_aps_and_raps_match_their_definition(score, penalty):
    def scores(table):
        shares = np.ascontiguousarray(table[LABELS].to_numpy())
        return np.array(
            [
                [row[row > own].sum() + draw * own + penalty * max((row >= own).sum() - 1, 0) for own in row]
                for row, draw in zip(shares, uniform_draws(shares, 7), strict=True)
            ]
        )

    raps = {"penalty": penalty, "free_labels": 1} if penalty else None
    made = calibrate(KNOWN, model=SHARES, score=score, raps=raps, seed=7)
    own = np.sort(scores(KNOWN)[np.arange(402), KNOWN["y"].rank("dense") - 1])
    assert_array_equal(made.members(ASKED), scores(ASKED) <= own[363 - 1])


@pytest.mark.parametrize("group", [None, "y"])
def test_cross_conformal_p_values_match_their_definition(group):
    table = in_turn(KNOWN, fold=3)
    request = {"features": ["x", "z"], "model": LOGISTIC, "group_by": group}
    made = calibrate(table, **request, method="cross_conformal", folds={"column": "fold"})
    as_odd, counts = np.zeros((len(ASKED), 5)), np.zeros(5)
    for fold in range(3):
        held = table.filter(fold=fold)
        model = calibrate(table.filter(pl.col("fold") != fold), calibration_dataset=held, **request)
        counts += (own := model.predictor.calibration.runs.counts)
        as_odd += model.points(ASKED, p_values=True) * (own + 1) - 1
    p_values = (as_odd + 1) / (counts + 1)
    assert_allclose(made.points(ASKED, p_values=True), p_values)
    assert_array_equal(made.members(ASKED, confidence=0.873), p_values > 0.127)


def test_split_thresholds_match_r_on_auto(auto):
    training, held = auto.filter(pl.col("fold") <= 5), auto.filter(pl.col("fold") > 5)
    made = calibrate(training, calibration_dataset=held, **MPG)
    centres = 39.4617443990916 - 0.154687708881225 * POWERS.to_numpy()
    radii = {0.8: 6.32422935964341, 0.9: 8.71328914418749, 0.95: 11.3632656272072, 0.99: 17.192956678188}
    for confidence, radius in (radii | {0.995: np.inf}).items():
        assert_allclose(made.ends(POWERS, confidence=confidence), centres + np.array([-radius, radius]), 1e-9)


@pytest.mark.parametrize(
    ("request_", "lower", "upper", "promise"),
    [
        (
            {"method": "jackknife_plus"},
            [24.0323507234736, 16.4666914372599, 0.389665454055987],
            [39.9894802682524, 32.4238209820388, 16.3467949988349],
            0.8,
        ),
        (
            {"method": "cv_plus", "folds": {"column": "fold"}},
            [23.8228147165442, 16.3427249259077, 0.366335783501082],
            [40.0350923330308, 32.5209052572247, 16.4902960775212],
            0.8 - 2 * (1 - 1 / 10) / (39 + 1),
        ),
    ],
)
def test_jackknife_plus_and_cv_plus_match_r_on_auto(auto, request_, lower, upper, promise):
    made = calibrate(auto, **MPG, **request_)
    assert_allclose(made.ends(POWERS).T, [lower, upper], 1e-9)
    assert made.answer(POWERS).guarantee.coverage == pytest.approx(promise)


def test_the_normal_theory_interval_matches_r_on_auto(auto):
    features = describe_features(auto, ["horsepower"])
    known, new = (frame_rows(table, features) for table in (auto, POWERS))
    fit = PenaltyPath.of([Recipe(**LINEAR)], features, known, auto["mpg"].to_numpy()).fit_all()
    ((lower, upper),) = prediction_intervals(fit, new.values, [0.95])
    assert_allclose(lower, [22.3616550609118, 14.8093960709667, -1.36599947221594], 1e-8)
    assert_allclose(upper, [41.7255936460637, 34.1247582340581, 18.0998281730955], 1e-8)


@pytest.mark.parametrize("offset", [0, 1.7e9])
def test_the_reports_normal_theory_matches_statsmodels(offset):
    training, held = (table.with_columns(pl.col("x") + offset) for table in (TRAINING, HELD))
    report = calibrate(training, calibration_dataset=held, features=["x", "town"], model=LINEAR).report
    fit = smf.ols("y ~ x + town", TRAINING.to_dict(as_series=False)).fit()
    for level in report.overall:
        ends = fit.get_prediction(HELD.to_dict(as_series=False)).conf_int(True, 1 - level.confidence)
        assert level.normal_theory.mean_width == pytest.approx(np.diff(ends).mean())
        assert level.normal_theory.coverage == pytest.approx(
            HELD["y"].is_between(*map(pl.Series, ends.T)).mean()
        )
