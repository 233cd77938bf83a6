import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

from service_core.errors import Invalid
from service_core.stats.drift.tracking import Tracker
from tests.conformal.calibrating import GUESS, LINEAR, OWN_COLUMNS, SHARES, calibrate, classes, numbers
from tests.feedback.streams import Stream, draw, noisy


def width(stream, **question):
    results = stream.answer(stream.draw(1), **question).results
    return (results["upper"] - results["lower"])[0]


def test_the_tracker_follows_its_definition_in_each_stratum():
    generator, rate = np.random.default_rng(0), 0.1
    first = generator.exponential(size=(100, 1))
    tracker = Tracker.start(np.full((2, 1, 1), 2.0), first, np.arange(100) % 2)
    plain = [[2.0, np.abs(first[at::2] - 2).mean(), 0, 0] for at in range(2)]
    for count in (1, 30, 500, 4, 200):
        scores, strata = 5 * generator.exponential(size=count) ** 2, generator.integers(2, size=count)
        gaps = scores[:, None, None] - tracker.position.thresholds[strata]
        since = tracker.position.rows[strata]
        tracker = tracker.after(gaps, strata, since, np.array([[rate]]), np.zeros(1))
        for at in set(strata):
            (threshold, distance, rows, misses), own = plain[at], scores[strata == at]
            rows, misses, kept = rows + len(own), misses + (own > threshold).sum(), 0.995 ** len(own)
            distance = kept * distance + (1 - kept) * np.minimum(abs(own - threshold), 10 * distance).mean()
            aim = rate - np.clip((misses - rate * rows) / (100 * rows**0.5), 0, rate)
            threshold += 2 * distance * ((own > threshold) - aim).sum() / max(len(own), 48)
            plain[at] = [max(threshold, 0), distance, rows, misses]
        assert_allclose(tracker.position.thresholds.ravel(), [each[0] for each in plain])


@pytest.mark.parametrize("batch", [10, 48, 200])
def test_coverage_holds_through_jumps_in_the_noise(batch):
    stream = Stream(noisy(500, adaptive=True))
    table = pl.concat([stream.draw(2000, noise) for noise in (1, 4, 0.5, 2)])
    assert stream.replay(table, batch).mean() == pytest.approx(0.9, abs=0.02)
    assert stream.answer(table[:1]).guarantee.scope == "long_run"


def test_a_sender_who_hides_misses_in_large_batches_is_still_covered_in_the_long_run():
    stream, covered = Stream(noisy(500, adaptive=True)), []
    for _ in range(60):
        covered += list(stream.replay(stream.draw(1000, 3), 1000))
        covered += list(stream.replay(stream.draw(48 * 3, 0.1), 48))
    assert np.mean(covered[-20_000:]) > 0.88


def test_a_backlog_that_comes_row_by_row_does_not_overshoot():
    stream = Stream(noisy(500, adaptive=True))
    for row in stream.draw(600, noise=2).iter_slices(1):
        stream.feed(row, revision=0)
    assert width(stream) == pytest.approx(2 * 1.645 * 2, rel=0.35)


def test_one_wild_value_hardly_moves_it():
    stream = Stream(noisy(500, adaptive=True))
    stream.feed(stream.draw(1, noise=1e12))
    stream.replay(stream.draw(96), 48)
    assert width(stream) == pytest.approx(2 * 1.645, rel=0.25)


def test_it_is_drifted_only_while_it_lags():
    stream = Stream(noisy(500, adaptive=True))
    stream.feed(stream.draw(1000, noise=5))
    assert stream.answer(stream.draw(1)).guarantee.scope == "none"
    stream.replay(stream.draw(1500, noise=5), 50)
    assert stream.answer(stream.draw(1)).guarantee.scope == "long_run"


@pytest.mark.parametrize("score", OWN_COLUMNS)
@pytest.mark.parametrize(("side", "confidence"), [("both", 0.8), ("upper", 0.95), ("lower", 0.9)])
def test_every_score_and_side_follows_a_shift(score, side, confidence):
    stream = Stream(calibrate(numbers(300), model=OWN_COLUMNS[score], score=score, adaptive=True).predictor)
    table = numbers(4000, 1).with_columns(pl.col("y") + 2 * (pl.col("y") - pl.col("guess")) + 2)
    covered = stream.replay(table, 50, side=side, confidence=confidence)
    assert covered[1000:].mean() == pytest.approx(confidence, abs=0.015)


@pytest.mark.parametrize("score", ["lac", "aps", "raps", "top_k", "auto"])
def test_each_class_is_covered_after_labels_are_scrambled(score):
    stream = Stream(calibrate(classes(500), model=SHARES, score=score, group_by="y", adaptive=True).predictor)
    table = classes(8000, 1).with_columns(pl.col("y").reverse())
    shares = table.select("y", covered=stream.replay(table, 100))[3000:].group_by("y").mean()["covered"]
    assert_allclose(shares, 0.905, atol=0.025)


def test_intervals_are_finite_and_nested_with_few_rows_and_unseen_groups():
    made = calibrate(numbers(12), model=GUESS, score="signed", group_by="town", adaptive=True)
    stream, table = Stream(made.predictor), numbers(40, 1).with_columns(town=pl.lit("Wick"))
    assert not made.said("too_few_calibration_rows")
    for _ in range(20):
        answers = [stream.answer(table, confidence=each).results for each in (0.8, 0.9, 0.99)]
        widths = np.array([each["upper"] - each["lower"] for each in answers])
        assert np.isfinite(widths).all()
        assert (np.diff(widths, axis=0, prepend=0) >= 0).all()
        stream.feed(table)


def test_a_constant_calibration_still_finds_a_scale():
    stream = Stream(
        calibrate(
            pl.DataFrame({"guess": [1.0] * 50, "y": 1.0}), model=GUESS, task="regression", adaptive=True
        ).predictor
    )
    assert stream.replay(stream.draw(4000, 1000), 50)[2000:].mean() > 0.88


@pytest.mark.parametrize("score", [None, "auto"])
def test_by_default_the_interval_moves_with_a_shift_in_level(score):
    made = calibrate(draw(np.random.default_rng(0), 600), model=LINEAR, score=score, adaptive=True)
    stream = Stream(made.predictor)
    covered = stream.replay(stream.draw(3000).with_columns(pl.col("y") + 10), 50)
    assert covered[1500:].mean() == pytest.approx(0.9, abs=0.025)
    assert width(stream) < 5


def test_a_time_column_adapts_unless_told_not_to():
    def tracked(**request):
        return calibrate(numbers(100), model=GUESS, **request).predictor.calibration.tracked

    assert tracked() == tracked(time_column="x", adaptive=False) == ()
    assert tracked(time_column="x", confidence=0.5) == (0.5, 0.8, 0.9, 0.95, 0.99)
    assert tracked(adaptive={"confidences": [0.7]}) == (0.7, 0.9)


@pytest.mark.parametrize(
    ("request_", "reason"),
    [({"method": "cv_plus"}, "no one threshold"), ({"assurance": 0.9}, "away from those that were assured")],
)
def test_what_cannot_adapt_is_refused(request_, reason):
    with pytest.raises(Invalid, match=reason):
        calibrate(numbers(100), model=LINEAR, adaptive=True, **request_)


@pytest.mark.parametrize(
    ("question", "remedy"),
    [({"confidence": 0.85}, '"confidences": \\[0.85\\]'), ({"quantiles": [0.5]}, '"adaptive": false')],
)
def test_what_is_not_tracked_is_refused(question, remedy):
    stream = Stream(noisy(100, adaptive=True))
    with pytest.raises(Invalid, match=remedy):
        stream.answer(stream.draw(1), **question)
