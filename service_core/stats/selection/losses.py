"""How wrong an answer is. Outputs are [rows, candidates, outputs]; targets are numbers or classes' codes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from ...arrays import Floats, Integers

LossName = Literal[
    "squared",
    "absolute",
    "pinball",
    "poisson_deviance",
    "r2",
    "misclassification",
    "log_loss",
    "brier",
    "auc",
]
Targets = NDArray[Any]

_LEAST_PROBABILITY = np.finfo(float).eps


@dataclass(frozen=True)
class Setting:
    quantile: float = 0.5
    variance: float = 1
    """Of all the targets that are tested."""


@dataclass(frozen=True)
class Loss:
    for_classes: bool
    of: Callable[[Floats, Targets, Setting], Floats]
    """[rows, candidates]. The mean over any rows is the loss on them."""
    higher_is_better: bool = False
    by_row: bool = True
    """False if it is only defined for a whole fold, whose rows then all get its value."""
    of_each_class: Callable[[Floats], Floats] | None = None
    """From [rows, classes] probabilities to each row's loss, were each class the true one."""


def _errors(outputs: Floats, targets: Targets) -> Floats:
    errors: Floats = targets[:, np.newaxis] - outputs[..., 0]
    return errors


def _squared(outputs: Floats, targets: Targets, _: Setting) -> Floats:
    errors = _errors(outputs, targets)
    return np.square(errors, out=errors)


def _absolute(outputs: Floats, targets: Targets, _: Setting) -> Floats:
    return np.abs(_errors(outputs, targets))


def _pinball(outputs: Floats, targets: Targets, setting: Setting) -> Floats:
    errors = _errors(outputs, targets)
    return np.maximum(setting.quantile * errors, (setting.quantile - 1) * errors)


def _poisson_deviance(outputs: Floats, targets: Targets, _: Setting) -> Floats:
    """Not finite where a prediction is negative, or is 0 for a count that is not."""
    from scipy.special import kl_div

    return np.asarray(2 * kl_div(targets[:, np.newaxis], outputs[..., 0]))


def _r2(outputs: Floats, targets: Targets, setting: Setting) -> Floats:
    """Against the variance of all the rows, so that it pools, and exists for a fold of one."""
    return 1 - _squared(outputs, targets, setting) / setting.variance


def _own(probabilities: Floats, classes: Integers) -> Floats:
    return probabilities[np.arange(len(classes)), :, classes]


def _misclassification(probabilities: Floats, classes: Targets, _: Setting) -> Floats:
    return np.asarray(probabilities.argmax(axis=2) != classes[:, np.newaxis], float)


def _misclassified_as_each(probabilities: Floats) -> Floats:
    return np.asarray(probabilities.argmax(axis=1, keepdims=True) != np.arange(probabilities.shape[1]), float)


def _surprise(probabilities: Floats) -> Floats:
    return -np.log(np.maximum(probabilities, _LEAST_PROBABILITY))


def _log_loss(probabilities: Floats, classes: Targets, _: Setting) -> Floats:
    return _surprise(_own(probabilities, classes))


def _brier_given(probabilities: Floats, own: Floats) -> Floats:
    """Halved for two classes, where it is then the squared error of one probability."""
    total: Floats = np.vecdot(probabilities, probabilities) - 2 * own + 1
    return total / 2 if probabilities.shape[-1] == 2 else total


def _brier(probabilities: Floats, classes: Targets, _: Setting) -> Floats:
    return _brier_given(probabilities, _own(probabilities, classes))


def _auc(probabilities: Floats, classes: Targets, _: Setting) -> Floats:
    """The mean over the fold's classes, each against the rest. NaN if it has only one."""
    present, counts = np.unique_counts(classes)
    members = np.split(classes.argsort(), counts.cumsum()[:-1])
    areas = np.full(probabilities.shape[1], np.nan)
    for candidate in range(len(areas) if len(present) > 1 else 0):
        columns = (probabilities[:, candidate, code] for code in present)
        areas[candidate] = np.mean(list(map(_area, columns, members, strict=True)))
    return np.full(probabilities.shape[:2], areas)


def _area(scores: Floats, members: Integers) -> float:
    """The chance that a member outscores another row, with a tie as half."""
    ordered, own = np.sort(scores), np.sort(scores[members])
    # Among themselves the members win half of their pairings.
    wins = (ordered.searchsorted(own, "left") + ordered.searchsorted(own, "right")).sum() - len(own) ** 2
    return float(wins / 2 / len(own) / (len(scores) - len(own)))


LOSSES: dict[LossName, Loss] = {
    "squared": Loss(False, _squared),
    "absolute": Loss(False, _absolute),
    "pinball": Loss(False, _pinball),
    "poisson_deviance": Loss(False, _poisson_deviance),
    "r2": Loss(False, _r2, higher_is_better=True),
    "misclassification": Loss(True, _misclassification, of_each_class=_misclassified_as_each),
    "log_loss": Loss(True, _log_loss, of_each_class=_surprise),
    "brier": Loss(True, _brier, of_each_class=lambda each: _brier_given(each[:, np.newaxis], each)),
    "auc": Loss(True, _auc, higher_is_better=True, by_row=False),
}


def entropy(classes: Integers) -> float:
    """In nats: the log loss of the best model that reads no feature."""
    shares = np.unique_counts(classes).counts / len(classes)
    return float(-(shares * np.log(shares)).sum())
