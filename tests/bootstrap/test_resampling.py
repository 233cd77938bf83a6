"""What each scheme draws."""

import numpy as np
import polars as pl
import pytest
from scipy import signal, stats

from service_core.analyses.bootstrap.plan import joined
from service_core.stats.bootstrap.blocks import block_length
from service_core.stats.bootstrap.resampling import Resampler
from tests.bootstrap.running import work_of

LABELS = np.random.default_rng(0).permutation(np.arange(5).repeat([1, 2, 5, 9, 14]))
RESAMPLERS = {
    "rows": Resampler.of_rows(31, 1),
    "strata": Resampler.within_strata(LABELS, 1),
    "clusters": Resampler.of_clusters(LABELS, 1),
    "blocks": Resampler.of_clusters(np.arange(31), 1, block=4),
}


@pytest.mark.parametrize("resampler", RESAMPLERS.values(), ids=RESAMPLERS)
def test_a_replicate_depends_on_its_number_and_draws_each_row_once_on_average(resampler):
    weights = resampler.weights(range(20_000))
    np.testing.assert_array_equal(weights[777:790], resampler.weights(range(777, 790)))
    np.testing.assert_allclose(weights.mean(axis=0), 1, atol=0.03)
    assert (resampler.counts(range(100)).sum(axis=1) == resampler.unit_count).all()


@pytest.mark.parametrize("size", [2, 3, 31, 2_049])
def test_counts_have_the_multinomial_covariances(size):
    counts = Resampler.of_rows(size, 5).counts(range(4_000))
    some = min(size, 40)
    np.testing.assert_allclose(np.cov(counts[:, -some:].T), np.eye(some) - 1 / size, atol=0.1)
    assert (counts == 0).mean() == pytest.approx((1 - 1 / size) ** size, abs=0.012)
    assert abs(np.corrcoef(counts[1:, 0], counts[:-1, 0])[0, 1]) < 0.05


@pytest.mark.parametrize("size", [2**15, 2**15 + 1])
def test_many_rows_are_drawn_as_poisson_counts(size):
    tallies = Resampler.of_rows(size, 0).tallies(range(30))
    assert (tallies.sum(axis=1) == size).all()
    assert np.bincount(tallies.ravel())[:5] / tallies.size == pytest.approx(
        stats.poisson(1).pmf(range(5)), abs=0.002
    )


def test_the_two_draws_of_a_pair_are_independent_and_seeds_differ():
    picks = Resampler.of_rows(7, 0).picks(range(10), 20_000)
    assert stats.chisquare(np.bincount((7 * picks[:, ::2] + picks[:, 1::2]).ravel())).pvalue > 0.001
    assert (picks == Resampler.of_rows(7, 1).picks(range(10), 20_000)).mean() == pytest.approx(1 / 7, 0.03)


def test_strata_keep_their_sizes_and_clusters_stay_whole():
    for label in range(5):
        own = label == LABELS
        assert (RESAMPLERS["strata"].weights(range(50))[:, own].sum(axis=1) == own.sum()).all()
        assert not np.ptp(RESAMPLERS["clusters"].weights(range(50))[:, own], axis=1).any()


def test_blocks_are_runs_around_a_circle():
    runs = np.array([np.roll(np.arange(10) < 5, start) for start in range(10)], int)
    drawn = Resampler.of_clusters(np.arange(10), 0, block=5).counts(range(2_000))
    assert set(map(tuple, drawn)) == {tuple(one + other) for one in runs for other in runs}


@pytest.mark.parametrize("memory", [0.3, 0.8])
def test_block_length_is_near_the_best_for_an_autoregression(memory):
    series = signal.lfilter([1], [1, -memory], np.random.default_rng(0).normal(size=(15, 5_000)))
    best = (1.5 * (2 * memory / (1 - memory**2)) ** 2 * 5_000) ** (1 / 3)
    assert np.median([block_length(each) for each in series]) == pytest.approx(best, rel=0.25)


def test_a_series_with_no_memory_has_short_blocks():
    assert block_length(np.random.default_rng(0).normal(size=5_000)) <= 3
    assert block_length(np.ones(100)) == block_length(np.arange(5.0)) == 1


@pytest.mark.parametrize(
    "text", ["mean(x)", "median(x)", "quantile(x, 0.9)", "trimmed_mean(x, 0.2)", "sd(x)"]
)
def test_every_aggregate_shows_that_a_series_remembers(text):
    series = signal.lfilter([1], [1, -0.9], np.random.default_rng(0).normal(size=2_000))
    assert work_of(pl.DataFrame({"x": series}), statistics=[text], resampling="blocks").resampler.block > 15


@pytest.mark.parametrize("resampling", ["rows", "blocks", {"scheme": "clusters", "column": "unit"}])
def test_shards_change_no_bit(resampling):
    table = pl.DataFrame({"x": np.random.default_rng(0).normal(size=3_000), "unit": np.arange(3_000) // 7})
    asked = {"statistics": ["corr(x, x^2)", "median(x)"], "replicates": 750, "resampling": resampling}
    whole = joined([work_of(table, **asked).draw()])
    np.testing.assert_array_equal(joined([work_of(table, **asked).draw(at, 3) for at in range(3)]), whole)
