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


def _log_loss(probabilities: Floats, classes: Targets, _: Setting) -> Floats:
    return -np.log(np.maximum(_own(probabilities, classes), _LEAST_PROBABILITY))


def _brier(probabilities: Floats, classes: Targets, _: Setting) -> Floats:
    """Halved for two classes, where it is then the squared error of one probability."""
    total: Floats = (probabilities**2).sum(axis=2) - 2 * _own(probabilities, classes) + 1
    return total / 2 if probabilities.shape[2] == 2 else total


def _auc(probabilities: Floats, classes: Targets, _: Setting) -> Floats:
    """The mean over the fold's classes, each against the rest. NaN if it has only one."""
    from scipy.stats import rankdata

    present, counts = np.unique_counts(classes)
    areas = [
        (rankdata(probabilities[:, :, code], axis=0)[classes == code].mean(axis=0) - (count + 1) / 2)
        / (len(classes) - count)
        for code, count in zip(present, counts, strict=True)
        if count < len(classes)
    ]
    return np.full(probabilities.shape[:2], np.mean(areas, axis=0) if areas else np.nan)


LOSSES: dict[LossName, Loss] = {
    "squared": Loss(False, _squared),
    "absolute": Loss(False, _absolute),
    "pinball": Loss(False, _pinball),
    "poisson_deviance": Loss(False, _poisson_deviance),
    "r2": Loss(False, _r2, higher_is_better=True),
    "misclassification": Loss(True, _misclassification),
    "log_loss": Loss(True, _log_loss),
    "brier": Loss(True, _brier),
    "auc": Loss(True, _auc, higher_is_better=True, by_row=False),
}


def entropy(classes: Integers) -> float:
    """In nats: the log loss of the best model that reads no feature."""
    shares = np.unique_counts(classes).counts / len(classes)
    return float(-(shares * np.log(shares)).sum())
