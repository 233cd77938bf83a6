"""Rows that stand among both the training and the calibration rows.

A model errs less on rows that it has seen, so they make intervals too narrow. But honest tables repeat
rows too. The yardstick is how often a training row has a twin among the other training rows: for fresh
rows from the same source, that is also how often a calibration row has one.
"""

import math

import numpy as np
import polars as pl

from ...errors import Invalid
from ...shapes import Notice
from ..samples import Sample

_NEARLY_ALL = 0.9
_WORTH_A_WARNING = 0.1
_STANDARD_ERRORS = 4


def has_leaked(training: Sample, held_out: Sample, field: str) -> bool:
    """Whether `held_out` holds more training rows than chance explains. Raises if it holds little else."""
    seen, unseen = training.fingerprints(), held_out.fingerprints()
    shared, expected = _share_among(unseen, seen), _share(seen.is_duplicated())
    spread = math.sqrt(expected * (1 - expected) * (1 / len(unseen) + 2 / len(seen)))
    leaked = shared - expected > _STANDARD_ERRORS * spread + 0.01
    if (leaked and shared >= _NEARLY_ALL) or seen.sort().equals(unseen.sort()):
        raise Invalid(
            "calibration_is_training",
            f"{shared:.0%} of the rows of {field} are training rows too. The model has seen them, so "
            f"coverage would be far lower than it looks. Send other rows, or leave {field} out",
        )
    return leaked


def without(sample: Sample, others: Sample) -> Sample:
    return sample.take(np.flatnonzero(~sample.fingerprints().is_in(others.fingerprints().implode())))


def duplicate_warnings(training: Sample, calibration: Sample) -> list[Notice]:
    shared = _share_among(calibration.fingerprints(), training.fingerprints())
    message = (
        f"{shared:.0%} of the calibration rows have an exact twin among the training rows. The guarantee "
        "holds if new rows repeat old ones as often; if the twins are a mistake, remove them first"
    )
    return [Notice(code="duplicate_rows", message=message)] if shared > _WORTH_A_WARNING else []


def _share_among(rows: pl.Series, others: pl.Series) -> float:
    return _share(rows.is_in(others.implode()))


def _share(marks: pl.Series) -> float:
    return float(marks.sum()) / len(marks)
