"""Degrees of freedom and leverages, against their definitions and statsmodels."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.linalg import block_diag
from scipy.stats import zscore

from service_core.models.fitting import fit_briefly
from service_core.models.recipes import Recipe
from tests.selection.running import signal
from tests.selection.test_paths import inputs, whole_fit

FEATURES, ROWS, Y = inputs(signal(40, 4))
COUNTS = np.round(np.exp(Y / 3)) + 1


def whole(estimator, targets, class_count=None, **params):
    return whole_fit([Recipe(estimator=estimator, params=params)], FEATURES, ROWS, targets, class_count)


@pytest.mark.parametrize(
    ("estimator", "params"),
    [
        ("linear", {"fit_intercept": False}),
        ("linear", {"positive": True}),
        ("ridge", {"alpha": 9}),
        ("ridge", {"alpha": 0}),
        ("ridge", {"alpha": 9, "solver": "lsqr", "tol": 1e-14}),
        ("lasso", {"alpha": 0.4}),
        ("elastic_net", {"alpha": 0.6}),
        ("elastic_net", {"alpha": 0.6, "l1_ratio": 0}),
        ("elastic_net", {"alpha": 0.6, "tol": 1e-14}),
        ("poisson", {"alpha": 2}),
    ],
)
def test_freedom_is_how_far_the_fit_follows_its_own_targets(estimator, params):
    targets, step = COUNTS if estimator == "poisson" else Y, 1e-4
    fit = whole(estimator, targets, **params)
    moves = [
        whole(estimator, targets + nudge, **params).outputs[row, 0] - fit.outputs[row, 0]
        for row, nudge in enumerate(step * np.eye(len(Y)))
    ]
    assert fit.degrees_of_freedom == pytest.approx(sum(moves) / step, abs=1e-3)
    if fit.leverages is not None:
        assert fit.leverages == pytest.approx(np.array(moves) / step, abs=1e-4)


def test_a_logistic_models_leverages_are_statsmodels():
    classes = (Y > 0).astype(np.int64)
    theirs = sm.GLM(classes, sm.add_constant(ROWS.values), sm.families.Binomial()).fit(tol=1e-13)
    assert whole("logistic", classes, 2).leverages == pytest.approx(theirs.get_hat_matrix_diag(), abs=1e-6)


@pytest.mark.parametrize("params", [{"C": 0.2}, {"alpha": 5}, {"alpha": 5, "l1_ratio": 0.5}])
@pytest.mark.parametrize(("count", "columns"), [(2, 4), (3, 4), (3, 50)])
def test_a_penalised_logistic_models_freedom_is_the_trace_on_its_active_set(count, columns, params):
    features, rows, targets = inputs(signal(40, columns))
    classes, recipe = targets.argsort().argsort() * count // 40, Recipe(estimator="logistic", params=params)
    fit = whole_fit([recipe], features, rows, classes, count)
    weights = fit_briefly(recipe, features, rows, classes, class_count=count, seed=0)[1].coef_
    values, shares = sm.add_constant(zscore(rows.values)), fit.outputs[:, -len(weights) :]
    hessian = sum(
        np.kron(np.diag(own) - np.outer(own, own), np.outer(row, row))
        for own, row in zip(shares, values, strict=True)
    )
    penalty = (
        block_diag(*[np.diag([0] + [1] * columns)] * len(weights)) * (1 - params.get("l1_ratio", 0)) / 0.2
    )
    active = np.ix_(*[np.c_[np.ones(len(weights)), weights].ravel() != 0] * 2)
    trace = np.trace(np.linalg.pinv((hessian + penalty)[active], rcond=1e-11) @ hessian[active])
    assert (fit.degrees_of_freedom, fit.nonzero) == (pytest.approx(trace), np.count_nonzero(weights))


def test_a_class_without_rows_has_no_parameters():
    assert whole("logistic", np.arange(40) % 3 * 2, 5).degrees_of_freedom == 2 * 5
