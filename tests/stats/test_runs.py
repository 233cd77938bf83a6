import math
from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from pydantic import ValidationError

from service_core.models import committees
from service_core.models.warmup import warm_kernels
from service_core.stats.conformal import runs as runs_module
from service_core.stats.conformal import set_scores
from service_core.stats.conformal.rank import Demand
from service_core.stats.conformal.runs import Runs, in_runs

STRATA, ROWS = 4, 12
DRAWS = {
    "smooth": lambda random, shape: random.normal(size=shape),
    "tied": lambda random, shape: random.integers(-2, 3, shape).astype(float),
    "equal": lambda random, shape: np.ones(shape),
    "wild": lambda random, shape: random.normal(size=shape) * 10.0 ** random.integers(-20, 20, shape),
}


class Case:
    """Random scores and new rows. One stratum has no scores, and members have very unequal shares."""

    def __init__(self, seed, draw):
        random = np.random.default_rng(seed)
        count, self.size = random.choice([1, 9, 60, 700]), random.choice([1, 2, 7, 40])
        self.scores = DRAWS[draw](random, count)
        self.groups = random.choice(np.delete(np.arange(STRATA), seed % STRATA), count, p=[0.8, 0.15, 0.05])
        self.members = random.choice(self.size, count, p=random.dirichlet(np.ones(self.size)))
        self.runs = Runs.of(self.groups, self.members, STRATA)
        self.sorted = in_runs(self.scores, self.groups, self.members)
        self.runs.check(self.sorted, self.size)
        self.centres = DRAWS[draw](random, (ROWS, self.size))
        self.scales = random.choice([0.5, 1, 3.7], (ROWS, self.size)) if seed % 3 else 1.5
        self.strata = random.integers(STRATA, size=ROWS) if seed % 5 else int(self.groups[0])
        self.values = DRAWS[draw](random, (ROWS, self.size, 3))
        self.random = random

    def kth_smallest(self, ranks):
        scales = np.broadcast_to(self.scales, self.centres.shape)
        for row, stratum in enumerate(np.broadcast_to(self.strata, ROWS)):
            values = self.centres[row, self.members] + scales[row, self.members] * self.scores
            yield [*sorted(values[self.groups == stratum]), math.inf][ranks[stratum] - 1]

    def count_below(self, strata):
        below = self.scores[:, np.newaxis] < self.values[:, self.members]
        own = self.groups[:, np.newaxis] == np.broadcast_to(strata, (ROWS, 3))[:, np.newaxis]
        return (below & own).sum(axis=1)


@pytest.fixture(params=DRAWS)
def cases(request):
    return [Case(seed, request.param) for seed in range(60)]


@pytest.fixture(params=[0, math.inf], ids=["searching", "listing"])
def either_path(request, monkeypatch):
    monkeypatch.setattr(runs_module, "_SHORT_RUN", request.param)


def test_kth_smallest_matches_sorting(cases, either_path):
    for case in cases:
        counts = np.bincount(case.groups, minlength=STRATA)
        assert_array_equal(case.runs.counts, counts)
        for ranks in (counts * 0 + 1, counts.clip(1), counts + 1, case.random.integers(1, counts + 2)):
            found = case.runs.kth_smallest(case.sorted, case.centres, case.scales, case.strata, ranks)
            assert_array_equal(found, list(case.kth_smallest(ranks)))


def test_kth_smallest_ends_whatever_the_centres(either_path):
    members = np.arange(900) % 3
    runs, scores = Runs.of(members * 0, members, 1), in_runs(np.arange(900.0), members * 0, members)
    centres = np.array([[np.inf, 0, -np.inf], [1e308, 1e308, 1e308], [np.nan] * 3, [0, np.nan, 0]])
    found = runs.kth_smallest(scores, centres, 1.0, 0, np.array([302]))
    assert_array_equal(found[:3], [4, 1e308, np.nan])


def test_count_below_matches_comparing_every_score(cases):
    for case in cases:
        for strata in (np.reshape(case.strata, (-1, 1)), np.arange(3), 3):
            assert_array_equal(
                case.runs.count_below(case.sorted, case.values, strata), case.count_below(strata)
            )


@pytest.mark.parametrize("confidence", ["0.5", "0.9"])
def test_a_limit_matches_the_definitions(cases, confidence):
    for case in cases:
        counts = np.bincount(case.groups, minlength=STRATA)
        ranks = np.array([math.ceil(Fraction(confidence) * (count + 1)) for count in counts.tolist()])
        limit = case.runs.limit(case.sorted, Demand(Fraction(confidence)))
        assert_array_equal(np.isinf(limit.thresholds), ranks > counts)
        assert_array_equal(
            limit.bound(case.centres, case.scales, case.strata), list(case.kth_smallest(ranks))
        )
        for strata in (np.reshape(case.strata, (-1, 1)), np.arange(3)):
            assert_array_equal(limit.admits(case.values, strata), case.count_below(strata) < ranks[strata])


SOUND = {"starts": [0, 2, 3, 5], "members": [0, 1, 0], "strata": [0, 2, 3]}
SCORES = [1.0, 2.0, 0.0, -1.0, 4.0]
HUGE = 2**63 - 1


@pytest.mark.parametrize(
    "damage",
    [
        {"starts": []},
        {"starts": [0, 2, 5]},
        {"starts": [1, 2, 3, 5]},
        {"starts": [-1, 2, 3, 5]},
        {"starts": [0, 2, 2, 5]},
        {"starts": [0, 3, 2, 5]},
        {"starts": [0, HUGE, -HUGE, 5]},
        {"starts": [0, HUGE, -2, 5]},
        {"strata": []},
        {"strata": [0]},
        {"strata": [-1, 3]},
        {"strata": [0, 4]},
        {"strata": [0, 3, 2]},
        {"strata": [0, HUGE, -2, 3]},
        {"strata": [1, 3]},
        {"strata": [0, 2]},
        {"members": [[0, 1, 0]]},
    ],
)
def test_runs_out_of_order_are_refused(damage):
    with pytest.raises(ValidationError):
        Runs(**SOUND | damage)


@pytest.mark.parametrize(
    ("members", "scores", "complaint"),
    [
        ([0, 1, 0], SCORES[:-1], "one finite score"),
        ([0, 1, 0], [*SCORES, 5], "one finite score"),
        ([0, 1, 0], [*SCORES[:-1], np.nan], "one finite score"),
        ([0, 1, 0], [*SCORES[:-1], np.inf], "one finite score"),
        ([0, 1, 0], [*SCORES[:-1], -2], "not sorted"),
        ([0, 2, 0], SCORES, "out of range"),
        ([0, -1, 0], SCORES, "out of range"),
    ],
)
def test_scores_that_do_not_fit_their_runs_are_refused(members, scores, complaint):
    Runs(**SOUND).check(np.array(SCORES), 2)
    with pytest.raises(ValueError, match=complaint):
        Runs(**SOUND | {"members": members}).check(np.array(scores), 2)


def test_having_no_scores_is_refused():
    with pytest.raises(ValueError, match="one finite score"):
        Runs(starts=[0], members=[], strata=[0, 0]).check(np.zeros(0), 1)


def test_warming_loads_the_kernels_as_they_will_be_called(cases):
    kernels = (runs_module._select_across, runs_module._count_below, committees._mix, set_scores._hash_rows)
    warm_kernels()
    assert all(kernel.signatures for kernel in kernels)
    for case in cases:
        limit = case.runs.limit(case.sorted, Demand.of(0.5))
        limit.bound(np.asfortranarray(case.centres), case.scales, case.strata)
        limit.admits(np.asfortranarray(case.values), np.arange(3))
        set_scores.uniform_draws(case.centres, 2**32 - 1)
    assert all(len(kernel.signatures) == 1 for kernel in kernels)
