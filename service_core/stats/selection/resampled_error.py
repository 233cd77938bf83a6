"""Prediction error from bootstrap resamples (Efron, 1983; Efron and Tibshirani, 1997)."""

import numpy as np

from ...arrays import Floats
from .losses import Loss, Setting, Targets

LEFT_OUT_WEIGHT = 0.632
_MOST_PREDICTIONS = 500


def no_information(loss: Loss, outputs: Floats, targets: Targets, setting: Setting) -> float:
    """The mean loss over every pairing of a target with a row's outputs, which are [rows, outputs].

    Where both are many, neighbouring predictions are averaged first, so that the time stays linear.
    """
    values, counts = np.unique_counts(targets)
    if loss.of_each_class:
        return float(np.average(loss.of_each_class(outputs).mean(axis=0)[values], weights=counts))
    if len(values) <= _MOST_PREDICTIONS:
        losses = [
            loss.of(outputs[:, np.newaxis], np.full(len(outputs), each), setting).mean() for each in values
        ]
        return float(np.average(losses, weights=counts))
    bins = np.array_split(np.sort(outputs[:, 0]), _MOST_PREDICTIONS)
    losses = [loss.of(np.full((len(targets), 1, 1), each.mean()), targets, setting).mean() for each in bins]
    return float(np.average(losses, weights=list(map(len, bins))))


def plus_weight(training: float, left_out: float, uninformed: float) -> float:
    """What .632+ gives the left-out error: 0.632, rising to 1 as that nears the no-information rate."""
    overfits = left_out > training and uninformed > training
    rate = min((left_out - training) / (uninformed - training), 1) if overfits else 0
    return LEFT_OUT_WEIGHT / (1 - (1 - LEFT_OUT_WEIGHT) * rate)


def point_632(training: float, left_out: float) -> float:
    return training + LEFT_OUT_WEIGHT * (left_out - training)


def point_632_plus(training: float, left_out: float, uninformed: float) -> float:
    """The left-out error is capped at the no-information rate, so this never passes it."""
    return training + plus_weight(training, left_out, uninformed) * (min(left_out, uninformed) - training)
