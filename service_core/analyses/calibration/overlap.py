"""Rows that stand on two sides: among the training, the calibration and the test rows.

A model errs less on rows that it has seen, so they make intervals too narrow. But honest tables repeat
rows too. The yardstick is how often a training row has a twin among the other training rows: for fresh
rows from the same source, that is also how often a calibration row has one.
"""

import math
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from ...errors import Invalid
from ...shapes import Notice
from ..samples import Sample, any_repeat

if TYPE_CHECKING:
    from .split import Split

_NEARLY_ALL = 0.9
_WORTH_A_WARNING = 0.1
_STANDARD_ERRORS = 4


def kept_apart(split: Split) -> Split:
    """Without the rows that have leaked."""
    if split.request.calibration_dataset:
        split = _calibration_apart(split)
    if split.test:
        split = _test_apart(split, split.test)
    return split


def about_twins(split: Split) -> list[Notice]:
    if not split.fitted_here or split.roles.split_by:
        return []
    if not any_repeat(np.concatenate([sample.targets for sample in split.used])):
        return []
    training = split.training.fingerprints()
    shared = _share(
        training.is_duplicated()
        if split.request.uses_every_row
        else _among(split.calibration.fingerprints(), training)
    )
    message = (
        f"{shared:.0%} of the calibration rows have an exact twin among the training rows. The guarantee "
        "holds if new rows repeat old ones as often. If not, remove the twins, or name what they share in "
        "split_by"
    )
    return [Notice(code="duplicate_rows", message=message)] if shared > _WORTH_A_WARNING else []


def _calibration_apart(split: Split) -> Split:
    seen, unseen = split.training.fingerprints(), split.calibration.fingerprints()
    leaked = _has_leaked(seen, unseen, "calibration_dataset", "training", "calibration_is_training")
    shared = _among(seen, unseen) & leaked, _among(unseen, seen) & leaked
    if split.roles.split_by:
        ours, theirs = _groups(split, ("dataset", split.training), ("calibration_dataset", split.calibration))
        shared = shared[0] | _among(ours, theirs), shared[1] | _among(theirs, ours)
    # A model that is already fitted cannot forget its rows.
    side, doomed = ("training", shared[0]) if split.fitted_here else ("calibration", shared[1])
    if doomed.all():
        raise Invalid(
            "calibration_is_training",
            f"every {side} row is of a group that both datasets have; send other groups",
        )
    if not doomed.any():
        return split
    kept = getattr(split, side).take(np.flatnonzero(~doomed))
    message = (
        f"{doomed.sum():,} {side} rows, or their groups, stand in both datasets, and were left out of {side}"
    )
    return _warned(replace(split, **{side: kept}), message)


def _test_apart(split: Split, test: Sample) -> Split:
    seen, unseen = (
        pl.concat([sample.fingerprints() for sample in split.used if len(sample)]),
        test.fingerprints(),
    )
    leaked = _has_leaked(seen, unseen, "test_dataset", "training or calibration", "test_is_training")
    doomed = _among(unseen, seen) & leaked
    if split.roles.split_by:
        sides = ("dataset", split.training), (split.request.calibration_field, split.calibration)
        *known, own = _groups(split, *sides, ("test_dataset", test))
        doomed |= _among(own, pl.concat(known))
    if doomed.all():
        raise Invalid(
            "test_is_training",
            "every test row is of a group that trained or calibrated, and the guarantee of split_by is for "
            "new groups; send other groups, or leave test_dataset out",
        )
    if not doomed.any():
        return split
    message = (
        f"{doomed.sum():,} test rows, or their groups, trained or calibrated too, and were left out of the "
        "report"
    )
    return _warned(replace(split, test=test.take(np.flatnonzero(~doomed))), message)


def _groups(split: Split, *samples: tuple[str, Sample]) -> list[pl.Series]:
    """Each field's rows by `split_by`, in one type: a patient may be 7 in one file and 7.0 in another."""
    name = split.roles.split_by or ""
    columns = [split.column(name, field).gather(sample.positions).alias(name) for field, sample in samples]
    dtype = pl.concat([column[:0].to_frame() for column in columns], how="vertical_relaxed").dtypes[0]
    return [column.cast(dtype) for column in columns]


def _has_leaked(seen: pl.Series, unseen: pl.Series, field: str, role: str, code: str) -> bool:
    """Whether `unseen` holds more of the `seen` rows than chance explains. Raises if it holds little else."""
    shared, expected = _share(_among(unseen, seen)), _share(seen.is_duplicated())
    spread = math.sqrt(expected * (1 - expected) * (1 / len(unseen) + 2 / len(seen)))
    leaked = shared - expected > _STANDARD_ERRORS * spread + 0.01
    if (leaked and shared >= _NEARLY_ALL) or seen.sort().equals(unseen.sort()):
        raise Invalid(
            code,
            f"{shared:.0%} of the rows of {field} are {role} rows too, so coverage would be far lower than "
            f"it looks. Send other rows, or leave {field} out",
        )
    return leaked


def _warned(split: Split, message: str) -> Split:
    return replace(split, warnings=[*split.warnings, Notice(code="duplicate_rows", message=message)])


def _among(rows: pl.Series, others: pl.Series) -> pl.Series:
    return rows.is_in(others.implode()).fill_null(False)


def _share(marks: pl.Series) -> float:
    return float(marks.sum()) / len(marks)
