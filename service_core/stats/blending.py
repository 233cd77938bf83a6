"""Weights for several models' held-out answers, and the scores by which recipes are compared."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize, nnls
from scipy.special import expit, log_softmax

from ..arrays import Floats, Integers
from .conformal.interval_scores import missed_by

# Weights are pulled towards equal shares about as hard as this many rows pull.
_DOUBT_ROWS = 100
_SLIGHT = 0.03


def mean_weights(answers: Floats, targets: Floats) -> Floats:
    """By non-negative least squares. `answers` are [models, rows], and both are centred."""
    # Squares of the targets themselves might overflow.
    unit, count = np.abs(targets).max() or 1, len(answers)
    answers, targets = answers / unit, targets / unit
    # The pull is in units of how far the best models differ, so it matters only between near equals.
    pull = np.sqrt(_DOUBT_ROWS * np.square(answers - targets).mean(axis=1).min()) / 4
    design = np.vstack([answers.T, pull * np.eye(count)])
    weights, _ = nnls(design, np.append(targets, [pull / count] * count))
    return _pruned(weights)


def pooling_weights(logarithms: Floats, classes: Integers) -> Floats:
    """Powers for a product of probabilities, by log loss. `logarithms` are [models, rows, classes]."""
    rows, equal = np.arange(len(classes)), np.full(len(logarithms), 1 / len(logarithms))
    own = logarithms[:, rows, classes].sum(axis=1)

    def loss(weights: Floats) -> tuple[float, Floats]:
        pooled = log_softmax(np.tensordot(weights, logarithms, 1), axis=1)
        slopes = np.tensordot(logarithms, np.exp(pooled), 2) - own + 4 * (weights - equal)
        total = 2 * np.square(weights - equal).sum() - pooled[rows, classes].sum()
        return total / len(rows), slopes / len(rows)

    return _pruned(_least(loss, equal))


def tail_weights(guesses: Floats, errors: Floats, tail: float) -> Floats:
    """For a sum of [guesses, rows] that errors pass with the chance `tail`, by this end's Winkler score.

    Each guess, and the errors' own quantile, are about 1.
    """
    equal, blur = np.full(len(guesses), 1 / len(guesses)), 0.02

    def loss(weights: Floats) -> tuple[float, Floats]:
        ends, doubt = weights @ guesses, _DOUBT_ROWS / 3 / len(errors)
        misses = (errors - ends) / blur
        score = np.mean(ends + blur * np.logaddexp(0, misses) / tail)
        slopes = guesses @ (1 - expit(misses) / tail) / len(errors)
        return score + doubt * np.square(weights - equal).sum(), slopes + 2 * doubt * (weights - equal)

    return _pruned(_least(loss, equal))


def winkler(lower: Floats, upper: Floats, targets: Floats, confidence: float) -> float:
    misses = missed_by(lower, upper, targets)
    return float(np.mean(upper - lower + 2 / (1 - confidence) * misses))


def _least(loss: Callable[[Floats], tuple[float, Floats]], start: Floats) -> Floats:
    """The weights, none negative, that make `loss` least. It gives its value and its slopes."""
    return np.asarray(minimize(loss, start, jac=True, bounds=[(0, None)] * len(start), method="L-BFGS-B").x)


def _pruned(weights: Floats) -> Floats:
    """A model with a slight weight is not worth its time in every prediction."""
    kept: Floats = np.where(weights > _SLIGHT * weights.sum(), weights, 0)
    return kept * weights.sum() / kept.sum() if kept.any() else kept
