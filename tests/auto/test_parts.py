"""The pieces of a search, each against its plain definition."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax
from sklearn.gaussian_process.kernels import Matern
from sklearn.kernel_ridge import KernelRidge as Peer

from service_core.models.nearness import Nearness
from service_core.models.steps import Bend
from service_core.stats.blending import mean_weights, pooling_weights, tail_weights, winkler
from service_core.stats.kernel_ridge import KernelRidge
from service_core.stats.warp import POWERS, Warp

NUMBERS = st.integers(-(10**9), 10**9).map(lambda whole: whole / 1000)
TARGETS = st.lists(NUMBERS | st.sampled_from([0.0, 5.0]), min_size=1, max_size=30)
# scikit-learn's kernel is ours at this length.
MATERN = Matern(3**0.5, nu=1.5)


@given(TARGETS, st.sampled_from(POWERS), st.lists(NUMBERS, min_size=2, max_size=20), st.booleans())
def test_a_warp_rises_everywhere_and_its_inverse_undoes_it(targets, power, others, piled):
    warp, values = Warp.of(np.array(targets * (5 if piled else 1)), power), np.unique(targets + others)
    assert (np.diff(warp.apply(values)) > 0).all()
    assert_allclose(warp.inverse(warp.apply(values)), values, 1e-7, 1e-7)
    ends = warp.inverse(np.array([-np.inf, *sorted(others), np.inf]))
    assert (ends[1:] >= ends[:-1]).all()
    assert np.isinf(ends).tolist() == [True, *[False] * len(others), True]


def test_between_its_walls_a_warp_is_the_power_and_a_gap_maps_back_to_the_wall():
    targets = np.array([2.0, 3, 5, *[9] * 5])
    for power, plain in {"none": targets, "sqrt": targets**0.5, "log": np.arcsinh(targets / 0.2)}.items():
        warp = Warp.of(targets, power)
        assert (warp.floor, warp.ceiling) == (0, 9)
        assert_allclose(warp.apply(targets), plain)
        assert warp.inverse(np.array([-0.9 * warp.gap, plain[-1] + 0.9 * warp.gap])).tolist() == [0, 9]


def test_a_logarithm_reaches_the_largest_of_targets_that_span_every_size():
    targets = np.array([1e-320, 1e-200, 1e-5, 1])
    warp = Warp.of(targets, "log")
    assert_allclose(warp.inverse(warp.apply(targets))[1:], targets[1:])


def test_a_bend_is_numpys_interpolation():
    generator = np.random.default_rng(0)
    corners, heights = np.sort(generator.normal(size=(3, 6))), generator.normal(size=(3, 6))
    corners[0, 2], heights[0, 2] = corners[0, 1], heights[0, 1]
    values = np.vstack([generator.normal(scale=2, size=(200, 3)), corners.T, [[np.inf, -np.inf, 1e308]]])
    plain = np.column_stack(list(map(np.interp, values.T, corners, heights, strict=True)))
    assert_allclose(Bend(corners=corners, heights=heights).apply(values), plain, atol=1e-12)


def test_with_every_row_a_centre_nearness_is_scikit_learns_kernel_ridge_at_its_best_penalty():
    generator = np.random.default_rng(0)
    values, new = generator.normal(size=(2, 80, 3))
    targets = np.sin(values[:, :1] * [2, 1]) + generator.normal(scale=0.2, size=(80, 2))
    fit = KernelRidge.of(values, targets, 80)
    assert fit.stretches[0] > 1.5 * fit.stretches[1:].max()
    points, new, centred = values * fit.stretches, new * fit.stretches, targets - targets.mean(axis=0)

    def left_out_error(penalty):
        hat = MATERN(points) @ np.linalg.inv(MATERN(points) + penalty * np.eye(80))
        slack = np.maximum(1 - 1 / 80 - hat.diagonal(), 1e-9)
        return np.square((centred - hat @ centred).T / slack).mean()

    peer = Peer(min(np.logspace(-5, 3, 17), key=left_out_error), kernel="precomputed")
    expected = peer.fit(MATERN(points), centred).predict(MATERN(new, points)) + targets.mean(axis=0)
    head = Nearness(centres=fit.centres.T, weights=fit.weights, intercepts=fit.intercepts)
    assert_allclose(head.apply(new), expected, atol=1e-5)


@pytest.mark.parametrize("unit", [1, 1e-200, 1e200])
def test_weights_of_means_are_least_squares_without_the_useless(unit):
    *answers, noise = np.random.default_rng(0).normal(size=(5, 20_000))
    answers = np.array(answers)
    targets = [0.7, 0.3, -0.2, 0.01] @ answers + 0.3 * noise
    plain = np.linalg.lstsq(answers[:2].T, targets)[0]
    weights = mean_weights(answers * unit, targets * unit)
    assert weights[:2] == pytest.approx(plain, abs=0.015)
    assert weights[2:].tolist() == [0, 0]


def test_weights_of_probabilities_make_the_log_loss_least():
    generator = np.random.default_rng(0)
    logarithms = log_softmax(generator.normal(size=(2, 5000, 3)), axis=2)
    shares = softmax(1.5 * logarithms[0] + 0.5 * logarithms[1], axis=1)
    classes = (generator.random((5000, 1)) > shares.cumsum(axis=1)).sum(axis=1)

    def log_loss(weights):
        pooled = log_softmax(weights[0] * logarithms[0] + weights[1] * logarithms[1], axis=1)
        return -pooled[np.arange(5000), classes].mean()

    assert pooling_weights(logarithms, classes) == pytest.approx(minimize(log_loss, [1, 1]).x, abs=0.01)


def test_weights_of_a_tail_find_the_true_scale_and_are_passed_as_often_as_asked():
    generator = np.random.default_rng(0)
    guesses = generator.uniform(0.2, 1.8, (2, 20_000))
    errors = guesses[0] * generator.normal(size=20_000) / 1.645
    weights = tail_weights(guesses, errors, 0.05)
    assert weights == pytest.approx([1, 0], abs=0.04)
    assert np.mean(errors > weights @ guesses) == pytest.approx(0.05, abs=0.004)


def test_the_winkler_score_is_the_width_and_the_price_of_misses():
    assert winkler(np.zeros(3), np.ones(3), np.array([-1, 0.5, 3]), 0.9) == pytest.approx((21 + 1 + 41) / 3)
