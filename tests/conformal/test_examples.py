"""The rows and the histogram that a report keeps for drawing."""

import numpy as np
import polars as pl
import pytest

from service_core.parts import pack
from service_core.predictors.predictor import Predictor
from tests.conformal.calibrating import GUESS, LINEAR, SHARES, calibrate, classes, numbers


@pytest.mark.parametrize("options", [{"method": "cv_plus"}, {"score": "normalized"}])
def test_examples_and_widths_are_those_of_the_served_answers(options):
    test = numbers(500, 1)
    made = calibrate(numbers(600), test_dataset=test, features=["x"], model=LINEAR, confidence=0.7, **options)
    ends, report = made.ends(test, confidence=0.7), made.report
    served = dict(zip(test["y"], ends, strict=True))
    assert len({each.truth for each in report.examples}) == 200
    for each in report.examples:
        assert (each.lower, each.upper) == pytest.approx(tuple(served[each.truth]))
    assert report.sizes.counts == np.histogram(ends[:, 1] - ends[:, 0], 40)[0].tolist()


def test_sets_are_those_served_and_a_new_class_has_no_truth():
    test = classes(150, 1).with_columns(pl.col("y").replace("e", "new"))
    made = calibrate(classes(400), test_dataset=test, model=SHARES)
    sets, report = made.answer(test).results["set"], made.report
    assert [each.set for each in report.examples] == sets
    assert [each.truth for each in report.examples] == test["y"].replace("new", None).to_list()
    assert np.mean([each.covered for each in report.examples]) == report.overall[1].coverage
    sizes = np.array([len(each) for each in sets])
    assert report.sizes.counts == np.bincount(sizes)[sizes.min() :].tolist()
    assert Predictor.load(pack(made.predictor)).report == report


def test_unbounded_ends_are_null_and_warnings_stay_with_the_predictor():
    made = calibrate(numbers(30), model=GUESS, score="absolute", confidence=0.99)
    report = Predictor.load(pack(made.predictor)).report
    assert {(each.lower, each.upper) for each in report.examples} == {(None, None)}
    assert report.sizes is None
    assert made.said("too_few_calibration_rows")
    assert list(report.warnings) == made.warnings
