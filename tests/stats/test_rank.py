import math
from fractions import Fraction
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from service_core.stats.conformal.rank import Demand, conformal_rank, cross_coverage, scores_needed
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


@given(count=st.integers(0, 5000), confidence=st.integers(50, 99), assurance=st.integers(60, 99))
def test_an_assured_rank_is_the_least_that_the_beta_law_allows(count, confidence, assurance):
    confidence, assurance = confidence / 100, assurance / 100
    ranks = np.arange(conformal_rank(count, Demand.of(confidence)), count + 1)
    # The k-th score covers enough if fewer than k scores fall below the true quantile.
    chances = stats.binom.cdf(ranks - 1, count, confidence)
    least, most = (ranks[chances >= assurance + slack].min(initial=count + 1) for slack in (-1e-12, 1e-12))
    assert least <= conformal_rank(count, Demand.of(confidence, assurance)) <= most


def test_scores_needed_with_an_assurance_is_the_fewest_that_give_a_finite_threshold():
    assert scores_needed(Demand.of(0.95, 0.95)) == 59
    for confidence, assurance in product([0.5, 0.8, 0.9, 0.99], [0.1, 0.5, 0.75, 0.9, 0.999]):
        needed = scores_needed(demand := Demand.of(confidence, assurance))
        assert conformal_rank(needed, demand) <= needed
        assert conformal_rank(needed - 1, demand) > needed - 1


@pytest.mark.parametrize(
    ("sizes", "tails", "promise"),
    [([1] * 50, 1, 0.8), ([99] * 10, 1, 0.782), ([99] * 10, 2, 0.764), ([2] * 9, 1, 0.75)],
)
def test_cv_plus_promises_the_bound_of_barber_and_others(sizes, tails, promise):
    assert cross_coverage(Fraction(9, 10), sizes, tails) == promise
