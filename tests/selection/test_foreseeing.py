import numpy as np
import pytest

from service_core.analyses.cross_validation.foreseeing import check_course
from service_core.analyses.cross_validation.resampled import course_of
from service_core.errors import Invalid
from tests.selection.running import LINEAR, cross_validate, signal, study_of

TABLE = signal(30, 2).with_columns(two=np.arange(30) // 20, three=np.arange(30) // 10)


def neighbours(*counts):
    return {"estimator": "nearest_neighbors", "grid": {"n_neighbors": counts}}


def refusal(run):
    try:
        run()
    except Invalid as problem:
        return problem.code
    return None


@pytest.mark.parametrize(
    ("candidates", "fields", "code"),
    [
        ([{"estimator": "poisson"}], {}, "cannot_fit"),
        ([{"estimator": "poisson"}, LINEAR], {}, None),
        ([neighbours(11, 40)], {"folds": {"column": "two"}}, "cannot_fit"),
        ([neighbours(11, 10)], {"folds": {"column": "two"}}, None),
        ([neighbours(11)], {"folds": {"scheme": "time", "column": "three"}}, "cannot_fit"),
        ([neighbours(30)], {"folds": {"scheme": "bootstrap", "replicates": 20}}, None),
        ([], {"nested": True, "folds": {"column": "two"}}, "too_few_rows"),
        ([], {"nested": True, "folds": {"column": "three"}}, None),
        ([], {"nested": True, "folds": {"scheme": "group", "column": "three", "k": 2}}, "too_few_rows"),
        ([], {"nested": True, "folds": {"scheme": "time", "column": "three"}}, "too_few_rows"),
    ],
)
def test_a_request_is_refused_just_if_its_job_would_fail(candidates, fields, code):
    request, study, *_ = study_of(TABLE, *candidates, **fields)
    assert refusal(lambda: check_course(course_of(study), nested=request.nested)) == code
    assert refusal(lambda: cross_validate(TABLE, *candidates, **fields)) == code
