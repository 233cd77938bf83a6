import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from service_core.models.auto.learners import Lesson, Smoother
from service_core.models.cycles import calendar_of
from service_core.models.fitting import fit_model
from service_core.models.leave_one_out import leave_each_out
from service_core.models.paths import cross_predict
from service_core.models.recipes import Recipe
from service_core.parts import pack, unpack
from service_core.stats.selection.folds import Folds
from service_core.tables.schema import Feature, Rows

DATE = (Feature(name="at", type="datetime"),)
HOUR, DAY, START = 3_600, 86_400, 1_704_067_200


def dated(count, days, seed=0):
    """Whole hours, and a target that is high in the afternoon and at weekends."""
    random = np.random.default_rng(seed)
    times = START + random.integers(0, days * 24, count) * float(HOUR)
    moments = pl.Series(times * 1e6).cast(pl.Int64).cast(pl.Datetime("us")).dt
    signal = -3 * np.cos(moments.hour().to_numpy() / 4) + 4 * (moments.weekday().to_numpy() > 5)
    return Rows(times[:, np.newaxis], {}), signal + random.normal(0, 0.3, count)


def fitted(recipe, rows, targets):
    return fit_model(recipe, DATE, rows, targets, class_count=None, seed=0)


def test_places_match_polars_calendar_before_and_after_1970():
    times = np.random.default_rng(0).integers(-(10**9), 3 * 10**9, (500, 1)).astype(float)
    moments = pl.Series(times[:, 0] * 1e6).cast(pl.Int64).cast(pl.Datetime("us")).dt
    _, seconds, weekday, day = calendar_of(DATE, times, 0).apply(times).T
    assert_array_equal(seconds // HOUR, moments.hour())
    assert_array_equal(weekday + 1, moments.weekday())
    assert np.abs((day + 1 - moments.ordinal_day().to_numpy() + 9) % 365.25 - 9).max() < 2


@pytest.mark.parametrize(
    ("step", "count", "periods"),
    [
        (HOUR, 100, [DAY]),
        (DAY, 300, [7]),
        (DAY, 600, [7, 365.2425]),
        (7 * DAY, 99, [365.2425]),
        (DAY, 49, []),
    ],
)
def test_only_cycles_that_vary_and_repeat_are_added(step, count, periods):
    calendar = calendar_of(DATE, START + step * np.arange(float(count))[:, np.newaxis], 0)
    assert (calendar.periods.tolist() if calendar else []) == periods


@pytest.mark.parametrize("name", ["linear", "ridge", "decision_tree", "gradient_boosting", "kernel"])
def test_every_family_learns_hours_and_weekends_and_answers_a_row_as_in_a_batch(name):
    (rows, targets), (new, truths) = dated(800, 200), dated(100, 200, seed=1)
    if name == "kernel":
        model = Smoother(100).model(Lesson(DATE, rows, targets, np.arange(800), None, 0))
    else:
        model = fitted(Recipe(estimator=name), rows, targets)
    assert np.std(model.predict(new)[:, 0] - truths) < truths.std() / 3
    new.values[0] = np.nan
    stored = unpack(type(model), pack(model))
    assert_array_equal([stored.predict(new.take([row]))[0] for row in range(100)], model.predict(new))


def edge_cases():
    """Tables in which one row, or one fold, decides which waves there are."""
    far, gaps, lone = dated(70, 9), dated(70, 30), dated(70, 30)
    far[0].values[0] += 600 * DAY
    gaps[0].values[:3] = np.nan
    lone[0].values[1:] -= lone[0].values[1:] % DAY
    return {
        "far": far,
        "gaps": gaps,
        "lone hour": lone,
        "at a threshold": dated(50, 30),
        "plain": dated(110, 30),
    }


@pytest.mark.parametrize("case", edge_cases())
@pytest.mark.parametrize("name", ["linear", "ridge"])
def test_fast_paths_match_refits(name, case):
    (rows, targets), recipe, new = edge_cases()[case], Recipe(estimator=name), dated(3, 9, seed=2)[0]
    count = len(rows)
    others = [np.delete(np.arange(count), row) for row in range(count)]
    refits = [fitted(recipe, rows.take(own), targets[own]) for own in others]
    members = leave_each_out(recipe, DATE, rows, targets).predict(new)
    assert_allclose(members, np.stack([model.predict(new) for model in refits], axis=1), atol=1e-6)
    for k in (5, count):
        folds = Folds(tested_in=(np.arange(count) % k)[np.newaxis])
        for _, test, found in cross_predict([recipe], DATE, rows, targets, folds):
            if k == count:
                expected = [refits[row].predict(rows.take([row]))[0] for row in test]
            else:
                own = np.delete(np.arange(count), test)
                expected = fitted(recipe, rows.take(own), targets[own]).predict(rows.take(test))
            assert_allclose(found, expected, atol=1e-6)
