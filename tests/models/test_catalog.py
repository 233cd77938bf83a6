from typing import get_args

import pytest

from service_core.errors import Invalid
from service_core.models.catalog import CATALOG, check_recipe
from service_core.models.recipes import EstimatorName, Recipe


def test_the_catalog_has_every_name_that_a_request_can_give():
    assert tuple(CATALOG) == get_args(EstimatorName)


@pytest.mark.parametrize(
    ("estimator", "params", "code", "words"),
    [
        ("ridge", {}, "wrong_estimator", 'does not do classification; choose from "logistic"'),
        ("random_forest", {"n_estimator": 5}, "unknown_parameter", 'did you mean "n_estimators"'),
        ("random_forest", {"n_estimators": 0}, "invalid_parameter", "an int in the range [1, inf), not 0"),
        ("random_forest", {"n_estimators": "ten"}, "invalid_parameter", 'not "ten"'),
        ("random_forest", {"n_estimators": 10**6}, "invalid_parameter", "at most 10,000"),
        ("random_forest", {"min_samples_leaf": 10**30}, "invalid_parameter", "min_samples_leaf"),
        ("random_forest", {"criterion": ["gini"]}, "invalid_parameter", "'entropy'"),
        ("random_forest", {"n_jobs": -1}, "reserved_parameter", "one thread"),
        ("gradient_boosting", {"random_state": 1}, "reserved_parameter", "`seed`"),
        ("gradient_boosting", {"max_iter": 10**6}, "invalid_parameter", "at most"),
        ("nearest_neighbors", {"metric": "precomputed"}, "invalid_parameter", '"manhattan"'),
        ("logistic", {"class_weight": {"yes": 2}}, "invalid_parameter", "'balanced'"),
    ],
)
def test_a_wrong_recipe_is_refused_with_the_remedy(estimator, params, code, words):
    with pytest.raises(Invalid) as refusal:
        check_recipe(Recipe(estimator=estimator, params=params), "classification")
    assert refusal.value.code == code
    assert words in refusal.value.detail


def test_ordinary_parameters_pass():
    params = {"max_iter": 5_000, "learning_rate": 0.02, "max_depth": None, "monotonic_cst": [1, 0]}
    check_recipe(Recipe(estimator="gradient_boosting", params=params), "regression")
