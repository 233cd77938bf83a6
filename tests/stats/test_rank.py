import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from service_core.stats.conformal.rank import Demand, conformal_rank, scores_needed
from service_core.stats.conformal.runs import Runs


def threshold(sorted_scores, confidence):
    zeros = np.zeros(len(sorted_scores), int)
    return Runs.of(zeros, zeros, 1).limit(sorted_scores, Demand.of(confidence)).thresholds[0]


def test_scores_1_to_19_at_90_percent_give_18():
    assert threshold(np.arange(1.0, 20), 0.9) == 18


def test_8_scores_are_unbounded_at_90_percent_and_9_give_the_largest():
    assert threshold(np.arange(1.0, 9), 0.9) == math.inf
    assert threshold(np.arange(1.0, 10), 0.9) == 9


@given(count=st.integers(0, 10**7), thousandths=st.integers(1, 999))
def test_rank_matches_whole_number_arithmetic(count, thousandths):
    assert conformal_rank(count, Demand.of(thousandths / 1000)) == -(-thousandths * (count + 1) // 1000)


def test_rank_is_exact_where_floats_round_up():
    assert conformal_rank(99, Demand.of(0.55)) == 55


@given(thousandths=st.integers(1, 999))
def test_scores_needed_is_the_fewest_that_give_a_finite_threshold(thousandths):
    confidence = Demand.of(thousandths / 1000)
    needed = scores_needed(confidence)
    assert conformal_rank(needed, confidence) <= needed
    assert conformal_rank(needed - 1, confidence) > needed - 1


@pytest.mark.parametrize(("count", "confidence", "exact"), [(19, 0.9, 18 / 20), (12, 0.8, 11 / 13)])
def test_simulated_coverage_is_the_rank_over_n_plus_1(count, confidence, exact):
    # One rank either way moves coverage by 0.05 or more.
    rank = conformal_rank(count, Demand.of(confidence))
    draws = np.random.default_rng(0).exponential(size=(20_000, count + 1))
    covered = [scores[0] <= np.sort(scores[1:])[rank - 1] for scores in draws]
    assert np.mean(covered) == pytest.approx(exact, abs=0.01)
