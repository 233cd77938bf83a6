import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from service_core.parts import pack
from service_core.stats.drift.martingale import NO_STAKES, POWERS, bet
from service_core.stats.drift.ranking import Ladder, p_values
from tests.conformal.calibrating import GUESS, LINEAR, LOGISTIC, SHARES, calibrate, classes, numbers
from tests.feedback.streams import Stream, noisy


def test_wealth_is_the_mixture_over_starts_and_bets_however_it_is_batched():
    shares = np.random.default_rng(0).random(40) ** 2
    plain = [
        1 / (end + 1)
        + sum(
            np.prod(power * shares[start - 1 : end] ** (power - 1)) / (start * (start + 1)) / len(POWERS)
            for start in range(1, end + 1)
            for power in POWERS
        )
        for end in range(1, 41)
    ]
    early, stakes = bet(NO_STAKES, 0, shares[:7])
    assert_allclose(np.exp([*early, *bet(stakes, 7, shares[7:])[0]]), plain)


def test_p_values_are_ranks_among_all_earlier_scores_of_the_stratum_by_bin():
    generator = np.random.default_rng(0)
    counts, scores = np.array([30, 0, 200]), generator.normal(size=230)
    new, strata, draws = generator.normal(size=300), generator.integers(3, size=300), generator.random(300)
    ladder = Ladder.of(scores, counts, generator)
    own = np.split(scores, counts.cumsum()[:-1])

    def bin_of(gap, stratum):
        return np.searchsorted(ladder.edges[stratum], gap, "right") - 1

    urns, plain = [list(bin_of(np.arange(count + 1), at)) for at, count in enumerate(counts)], []
    for score, stratum, draw in zip(new, strata, draws, strict=True):
        urn, at = np.array(urns[stratum]), bin_of((own[stratum] < score).sum(), stratum)
        plain.append(((urn > at).sum() + draw * (urn == at).sum()) / len(urn))
        urns[stratum].append(at)
    bins = ladder.bins(new, strata, generator)
    early, urn = p_values(ladder.urn, bins[:100], strata[:100], draws[:100])
    assert_allclose([*early, *p_values(urn, bins[100:], strata[100:], draws[100:])[0]], plain)


@pytest.mark.parametrize("values", [1, 3, 10**9])
def test_p_values_are_uniform_and_uncorrelated_with_few_scores_and_with_ties(values):
    generator, streams, length = np.random.default_rng(values), 3000, 30
    ladder = Ladder.of(generator.integers(values, size=streams * 20) / 7, np.full(streams, 20), generator)
    strata = np.arange(streams).repeat(length)
    bins = ladder.bins(generator.integers(values, size=len(strata)) / 7, strata, generator)
    shares = p_values(ladder.urn, bins, strata, generator.random(len(strata)))[0].reshape(streams, length)
    assert stats.kstest(shares.ravel(), "uniform").pvalue > 0.001
    # Ranks among the calibration scores alone would share their luck, and more than double this.
    assert shares.mean(axis=1).var() == pytest.approx(1 / 12 / length, rel=0.1)


def test_false_alarms_stay_within_the_stated_rate():
    fired = 0
    for seed in range(200):
        generator, strata = np.random.default_rng(seed), np.zeros(2000, np.int64)
        ladder = Ladder.of(generator.normal(size=100), np.array([100]), generator)
        bins = ladder.bins(generator.normal(size=2000), strata, generator)
        shares, _ = p_values(ladder.urn, bins, strata, generator.random(2000))
        fired += bet(NO_STAKES, 0, shares)[0].max() >= np.log(100)
    assert fired <= 2


@pytest.mark.parametrize("quiet", [0, 20_000])
@pytest.mark.parametrize("score", ["absolute", "signed"])
def test_doubled_noise_is_flagged_within_200_rows_and_the_alarm_stays_on(quiet, score):
    stream = Stream(noisy(1000, score=score))
    stream.feed(stream.draw(quiet + 1))
    assert not stream.watch.drift
    stream.replay(stream.draw(200, noise=2), 20)
    assert stream.watch.drift
    stream.feed(stream.draw(5000))
    answer = stream.answer(stream.draw(1))
    assert (answer.guarantee.scope, answer.guarantee.coverage, answer.warnings[0].code) == (
        "none",
        None,
        "drifted",
    )


def test_neither_a_sorted_batch_nor_smaller_errors_set_it_off():
    stream = Stream(noisy(1000))
    stream.feed(stream.draw(3000).sort((pl.col("y") - pl.col("guess")).abs()))
    stream.feed(stream.draw(3000, noise=0.5))
    assert not stream.watch.drift


def test_a_new_mix_of_groups_breaks_no_guarantee_for_each():
    request = {"model": GUESS, "group_by": {"column": "x", "edges": [4]}}
    grouped, plain = (
        Stream(calibrate(numbers(1000), score="absolute", **each).predictor)
        for each in (request, {"model": GUESS})
    )
    for stream in (grouped, plain):
        stream.feed(numbers(4000, 1).filter(pl.col("x") >= 4))
    assert plain.watch.drift
    assert not grouped.watch.drift


def test_the_state_does_not_grow_and_its_history_adds_up():
    stream, covered = Stream(noisy(200)), []
    for count in (1, 9999, 7, 60_000):
        covered += list(stream.replay(stream.draw(count), count))
        assert len(pack(stream.watch)) < 55_000
    ledger = stream.watch.ledger
    assert (ledger.period_rows, len(ledger.by_period)) == (800, 88)
    assert_allclose(ledger.by_period[:, 1, 1], np.add.reduceat(np.array(covered, int), range(0, 70_007, 800)))
    assert ledger.recent[1, 1] == sum(covered[-1000:])
    assert ledger.period_ends[[0, 11, 12]].tolist() == [2, 2, 4]


NUMBERS = {"model": LINEAR, "features": ["x"]}
CLASSES = {"model": LOGISTIC, "features": ["x", "z"]}


@pytest.mark.parametrize(
    "request_",
    [
        *(NUMBERS | {"score": score} for score in ("absolute", "signed", "normalized", "quantile", "auto")),
        *(NUMBERS | {"method": each} for each in ("cv_plus", "jackknife_plus", "jackknife_after_bootstrap")),
        NUMBERS | {"transform": "log", "group_by": {"bins": 3}, "assurance": 0.9},
        NUMBERS | {"method": "cv_plus", "score": "signed", "group_by": "town"},
        *({"model": SHARES, "score": score} for score in ("lac", "aps", "raps", "top_k", "auto")),
        CLASSES | {"method": "cross_conformal", "group_by": "y"},
        CLASSES | {"group_by": "town"},
    ],
    ids=str,
)
def test_every_kind_counts_what_it_served_and_tells_drift_from_none(request_):
    make = numbers if request_["model"] is LINEAR else classes
    stream = Stream(calibrate(make(600), **request_).predictor)
    covered = stream.replay(make(1000, 1), 500)
    assert stream.watch.ledger.overall[stream.watch.level, :2].tolist() == [1000, covered.sum()]
    assert not stream.watch.drift
    spoiled = pl.col("y") + 6 if make is numbers else pl.col("y").reverse()
    stream.feed(make(300, 2).with_columns(spoiled))
    assert stream.watch.drift
