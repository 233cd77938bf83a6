import numpy as np
import polars as pl
import pytest
from sklearn.model_selection import TimeSeriesSplit

from tests.selection.running import noise, study_of

CLASSES = np.random.default_rng(0).permutation(np.repeat(["a", "b", "c"], [70, 29, 4]))
UNITS = np.random.default_rng(1).integers(0, 17, 103)
TABLE = noise(103, 2).with_columns(y=CLASSES, unit=UNITS)


def splits(seed=0, **scheme):
    folds = study_of(TABLE, {"estimator": "logistic"}, folds=scheme, seed=seed)[1].folds()
    return [folds.split(fold) for fold in range(folds.count)]


@pytest.mark.parametrize(
    ("scheme", "count", "repeats"),
    [
        ({}, 10, 1),
        ({"k": 4, "repeats": 3}, 12, 3),
        ({"scheme": "leave_one_out"}, 103, 1),
        ({"scheme": "group", "column": "unit", "k": 5, "repeats": 2}, 10, 2),
        ({"column": "unit"}, 17, 1),
    ],
)
def test_each_repeat_is_another_partition_of_the_rows(scheme, count, repeats):
    made = splits(**scheme)
    assert len({tuple(test) for _, test in made}) == len(made) == count
    assert all(sorted([*training, *test]) == list(range(103)) for training, test in made)
    assert set(np.bincount(np.concatenate([test for _, test in made]), minlength=103)) == {repeats}


def test_folds_are_stratified_unless_told_otherwise():
    def unevenness(**scheme):
        counts = [[(CLASSES[test] == label).sum() for label in "abc"] for _, test in splits(**scheme)]
        return np.ptp(counts, axis=0).max(), np.ptp(np.sum(counts, axis=1))

    assert unevenness(k=5, repeats=4) == (1, 1)
    assert unevenness(k=5, repeats=4, stratify=False)[0] > 1


def test_a_holdout_tests_its_share_of_each_class():
    [(training, test)] = splits(scheme="holdout", fraction=0.3)
    assert (len(training), len(test)) == (72, 31)
    assert [(CLASSES[test] == label).sum() for label in "abc"] == pytest.approx([21, 8.7, 1.2], abs=1)


@pytest.mark.parametrize("scheme", ["k_fold", "holdout"])
def test_the_seed_decides_the_folds(scheme):
    first, again, other = (splits(seed, scheme=scheme)[0][1].tolist() for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize("k", [2, 5, 17])
def test_a_group_is_never_on_both_sides(k):
    for training, test in splits(scheme="group", column="unit", k=k, repeats=3):
        assert len(test)
        assert set(UNITS[training]).isdisjoint(UNITS[test])


@pytest.mark.parametrize("k", [2, 5, 16])
def test_time_trains_on_all_that_came_before_and_nothing_else(k):
    made = splits(scheme="time", column="unit", k=k)
    assert k / 2 < len(made) <= k
    for training, test in made:
        assert training.tolist() == np.flatnonzero(UNITS[test].min() > UNITS).tolist() != []


def test_time_by_row_order_is_scikit_learns():
    for ours, theirs in zip(splits(scheme="time"), TimeSeriesSplit(5).split(UNITS), strict=True):
        assert [side.tolist() for side in ours] == [side.tolist() for side in theirs]


def test_the_schemes_column_is_no_feature_and_rows_without_a_target_are_in_no_fold():
    table = noise(20, 2).with_columns(pl.col("y").shift(2), unit=np.arange(20) // 2)
    _, study, features, _ = study_of(table, folds={"column": "unit"})
    assert features == ["x0", "x1"]
    assert study.sample.positions[study.folds().split(0)[1]].tolist() == [2, 3]
