"""The ways in which the report cuts the judged rows, and what would mend a slice that is short."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ...arrays import Floats, Integers
from ...errors import quoted
from ...predictors.calibration import Calibration
from ...predictors.groups import PREDICTION, Groups
from ...predictors.report import SliceKind
from ...tables.cells import spelling
from ...tables.frames import describe_features, frame_rows
from ...tables.schema import Feature
from ..samples import Sample
from .split import Split

_PERIODS = 10
_MOST_LEVELS = 30


@dataclass(frozen=True)
class Slicing:
    kind: SliceKind
    by: str
    codes: Integers
    """Each row's slice."""
    names: dict[int, str | None]
    """Of the slices that have rows."""
    remedy: str
    asked: bool = True
    """Whether it is shown even when no slice is short."""
    counts: Integers | None = None
    """By slice, how many scores stand behind its threshold, if it has one of its own."""

    def places(self) -> Iterator[tuple[int, Integers]]:
        """Each named slice's code, and its rows."""
        # NumPy sorts short integers by counting. Groups and classes are limited to fewer than they hold.
        order = self.codes.astype(np.int16).argsort(kind="stable")
        starts, ends = (self.codes[order].searchsorted(list(self.names), side) for side in ("left", "right"))
        for code, start, end in zip(self.names, starts, ends, strict=True):
            yield code, order[start:end]


def slicings(
    split: Split, calibration: Calibration, sample: Sample, field: str, summary: Floats
) -> Iterator[Slicing]:
    """`sample` comes from the dataset of `field`. `summary` has each row's prediction, or top probability."""
    groups, counts = calibration.groups, calibration.runs.counts
    more_rows = "its own threshold should cover it, so these rows are unlike the calibration rows"
    if groups:
        feature = PREDICTION if groups.column is None else split.features[groups.column]
        values = summary if groups.column is None else sample.rows.values[:, groups.column]
        yield _cut("group", groups, feature, values, more_rows, counts=counts)
    if not groups or groups.column is not None:
        yield _cut(
            "prediction", Groups.by_bins(None, summary, 5), PREDICTION, summary, _for_predictions(split)
        )
    if split.labels:
        names = {
            code: spelling(split.labels[code]) if code >= 0 else None
            for code in np.unique(sample.targets).tolist()
        }
        own = counts if calibration.per_class else None
        remedy = more_rows if calibration.per_class else _group_by(split.roles.target, "class")
        yield Slicing("class", split.roles.target, sample.targets, names, remedy, counts=own)
    if split.roles.time:
        column = split.column(split.roles.time, field).to_frame()
        (feature,) = describe_features(column, column.columns)
        times = frame_rows(column, [feature]).values[sample.positions, 0]
        remedy = "the data changes with time, so calibrate on recent rows, and often"
        yield _cut("time", Groups.by_bins(None, times, _PERIODS), feature, times, remedy)
    for position, feature in enumerate(split.features):
        if 1 < len(feature.levels) <= _MOST_LEVELS and not (groups and groups.column == position):
            # Unseen categories are left to the last stratum, which has no name.
            values = sample.rows.values[:, position]
            levels = Groups.by_value(None, np.append(np.arange(len(feature.levels)), np.nan))
            yield _cut("group", levels, feature, values, _group_by(feature.name, "group"), asked=False)


def _cut(
    kind: SliceKind,
    groups: Groups,
    feature: Feature,
    values: Floats,
    remedy: str,
    *,
    asked: bool = True,
    counts: Integers | None = None,
) -> Slicing:
    codes = groups.of(values)
    named = [code for code in np.unique(codes).tolist() if groups.kind == "bins" or code < len(groups.keys)]
    names = {code: groups.name(code, feature) for code in named}
    return Slicing(kind, feature.name, codes, names, remedy, asked, counts)


def _group_by(column: str, noun: str) -> str:
    return f'for a guarantee in each {noun}, set "group_by": {quoted(column)}'


def _for_predictions(split: Split) -> str:
    by_bins = 'for a guarantee in each fifth, set "group_by": {"bins": 5}'
    if split.request.uses_every_row:
        by_bins += ' and "method": "split"'
    adaptive = {"absolute": "normalized", "signed": "normalized", "lac": "aps", "top_k": "aps"}
    if better := adaptive.get(split.request.score or ""):
        return f'"score": {quoted(better)} adapts to each row; {by_bins}'
    return by_bins
