from functools import partial

import numpy as np
import pytest
from sklearn import metrics

from service_core.stats.selection.losses import LOSSES, Setting

FOR_NUMBERS = {
    "squared": metrics.mean_squared_error,
    "absolute": metrics.mean_absolute_error,
    "pinball": partial(metrics.mean_pinball_loss, alpha=0.8),
    "poisson_deviance": metrics.mean_poisson_deviance,
    "r2": metrics.r2_score,
}
FOR_CLASSES = {
    "misclassification": lambda classes, shares: metrics.zero_one_loss(classes, shares.argmax(axis=1)),
    "log_loss": metrics.log_loss,
    "brier": metrics.brier_score_loss,
    "auc": lambda classes, shares: metrics.roc_auc_score(
        classes, shares[:, 1] if shares.shape[1] == 2 else shares, multi_class="ovr"
    ),
}


@pytest.mark.parametrize("name", [name for name, loss in LOSSES.items() if not loss.for_classes])
def test_losses_of_numbers_are_scikit_learns(name):
    generator = np.random.default_rng(0)
    counts, outputs = generator.poisson(2, 60).astype(float), generator.uniform(0.1, 5, (60, 3, 1))
    found = LOSSES[name].of(outputs, counts, Setting(0.8, counts.var())).mean(axis=0)
    assert found == pytest.approx([FOR_NUMBERS[name](counts, outputs[:, at, 0]) for at in range(3)])


@pytest.mark.parametrize("count", [2, 4])
@pytest.mark.parametrize("name", [name for name, loss in LOSSES.items() if loss.for_classes])
def test_losses_of_classes_are_scikit_learns_with_ties_and_zeros(name, count):
    generator = np.random.default_rng(0)
    classes, shares = (
        generator.integers(0, count, 80),
        generator.multinomial(4, [1 / count] * count, (80, 3)) / 4,
    )
    found = LOSSES[name].of(shares, classes, Setting()).mean(axis=0)
    assert found == pytest.approx([FOR_CLASSES[name](classes, shares[:, at]) for at in range(3)])
