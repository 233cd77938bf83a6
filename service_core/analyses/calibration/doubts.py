"""Signs that a calibration, though its arithmetic is right, is not of what the user thinks."""

import numpy as np

from ...arrays import Floats, Integers
from ...errors import Invalid, quoted
from ...models.choices import Stored
from ...predictors.intervals import Intervals
from ...predictors.sets import Sets
from ...shapes import Notice
from ...tables.frames import column_type
from ..samples import Sample
from .split import Split

_FEWEST_ROWS = 100
_FEWEST_LONE_CLASSES = 5
_MANY_VALUES = 20
_NEARLY_ALL = 0.95
_MUCH_WORSE = 1.5


def about_own_model(split: Split, rule: Intervals | Sets, sample: Sample, outputs: Floats) -> list[Notice]:
    """`outputs` are those of a model that was fitted elsewhere, for the calibration rows."""
    targets = sample.targets
    guesses: Floats | Integers
    if isinstance(rule, Sets):
        guesses = outputs[:, 0].argmax(axis=1)
        error, baseline = np.mean(guesses != targets), 1 - np.bincount(targets).max() / len(targets)
        # A classifier with weighted classes may well lose to the commonest label, but not to a coin.
        if error <= 0.5:
            return []
        cause = "its classes may be in another order"
    else:
        guesses = rule.summary(outputs)
        _refuse_memory(split, guesses, targets)
        error, baseline = np.abs(guesses - targets).mean(), np.abs(targets - np.median(targets)).mean()
        cause = (
            "it may predict on another scale, such as the logarithm, or take its features in another order"
        )
    if len(targets) < _FEWEST_ROWS or np.ptp(guesses) == 0 or not 0 < _MUCH_WORSE * baseline < error:
        return []
    message = f"the model errs {error / baseline:.1f} times as much as a constant guess would; {cause}"
    return [Notice(code="worse_than_constant", message=message)]


def _refuse_memory(split: Split, guesses: Floats, targets: Floats) -> None:
    repeated = isinstance(split.request.model, Stored) and split.request.model.same_design
    # A transform, there and back, rounds.
    exact = np.isclose(guesses, targets, rtol=1e-14, atol=0).mean()
    if exact > _NEARLY_ALL and len(np.unique(targets)) > _MANY_VALUES and not repeated:
        raise Invalid(
            "calibration_is_training",
            f"the model gives the exact target for {exact:.0%} of these rows, so it has seen them, and its "
            "intervals would have no width. Calibrate on rows that it has never seen",
        )


def about_new_classes(split: Split) -> list[Notice]:
    """No set holds a label that no row had. Those that one row had tell how often one comes (Good, 1953)."""
    if not split.labels:
        return []
    counts = np.bincount(np.concatenate([sample.targets for sample in split.used]))
    lone = int((counts == 1).sum())
    if lone < _FEWEST_LONE_CLASSES or lone / counts.sum() < (1 - split.request.confidence) / 2:
        return []
    message = (
        f"{lone:,} classes of {quoted(split.roles.target)} have one row each, so about "
        f"{lone / counts.sum():.0%} of new rows will be of a class that no set can hold. The guarantee and "
        "the report are for the known classes; merge the rare ones into one"
    )
    return [Notice(code="unseen_classes", message=message)]


def about_order(split: Split) -> list[Notice]:
    """A table that is sorted by a time is most likely a series, whose next rows are not like a random one."""
    table = split.frames["dataset"]
    if split.roles.time or table.height < _FEWEST_ROWS:
        return []
    for column in table:
        if column_type(column) == "datetime" and column.n_unique() > _MANY_VALUES and column.is_sorted():
            message = (
                f"the rows are in the order of {quoted(column.name)}. The guarantee is for rows like a "
                "random one of these, and not for later ones; to predict the future, set "
                f'"time_column": {quoted(column.name)}'
            )
            return [Notice(code="ordered_in_time", message=message)]
    return []
