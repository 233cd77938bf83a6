"""Which rows train and which calibrate. No row does both."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from ...arrays import Integers
from ...errors import Invalid, concerning
from ...models.recipes import Task
from ...shapes import Notice
from ...tables.frames import frame_rows
from ...tables.schema import Feature, Label, find_column
from ..samples import Sample
from ..sources.source import Source
from ..targets import rows_with_target, target_values
from .overlap import duplicate_warnings, has_leaked, without
from .request import CalibrationRequest

_DEFAULT_FRACTION = 0.25
_FEWEST_TO_TRAIN = 2


@dataclass(frozen=True)
class Split:
    task: Task
    target: str
    labels: tuple[Label, ...] | None
    features: tuple[Feature, ...]
    training: Sample
    calibration: Sample
    warnings: list[Notice]


def split_rows(request: CalibrationRequest, source: Source, frames: dict[str, pl.DataFrame]) -> Split:
    """`frames` holds the request's datasets, by field. Raises for all that can be seen to be wrong."""
    table = frames["dataset"]
    target = find_column(request.target, table.columns)
    names = source.columns(request.features, table.columns, [target])
    targets, usable, warnings = {}, {}, []
    for field, frame in frames.items():
        with concerning(field):
            targets[field] = frame[find_column(target, frame.columns)].alias(target)
        usable[field], dropped = rows_with_target(targets[field], f"the {field.replace('_', ' ')}")
        warnings += dropped
    every_target = pl.concat([column.to_frame() for column in targets.values()], how="vertical_relaxed")
    known = every_target.to_series().drop_nulls()
    task = source.task(table, known, request.task)
    labels = source.labels(known) if task == "classification" else None

    trains, held_out = _hold_out(usable["dataset"], request, source)
    features = source.features(table[trains] if source.learns else table, names)
    samples = {}
    for field, frame in frames.items():
        with concerning(field):
            values = target_values(targets[field].cast(known.dtype), labels)
            samples[field] = Sample(frame_rows(frame, features), values, np.arange(frame.height))
    training, calibration = samples["dataset"].take(trains), samples["dataset"].take(held_out)
    if (field := "calibration_dataset") in samples:
        calibration = samples[field].take(usable[field])
        if has_leaked(training, calibration, field):
            # A model that is already fitted cannot forget them.
            if source.learns:
                side, training = "training", without(training, calibration)
            else:
                side, calibration = "calibration", without(calibration, training)
            leaked = len(trains) + len(usable[field]) - len(training) - len(calibration)
            message = f"{leaked:,} {side} rows stand in both datasets, and were left out of {side}"
            warnings.append(Notice(code="duplicate_rows", message=message))
    if source.learns and len(training) < _FEWEST_TO_TRAIN:
        raise Invalid(
            "too_few_rows",
            f"of {len(usable['dataset']):,} rows with a target, {len(training)} would be left to train on, "
            f"and a model needs {_FEWEST_TO_TRAIN}; send more rows, or lower calibration_fraction",
        )
    if source.learns:
        warnings += duplicate_warnings(training, calibration)
    return Split(task, target, labels, features, training, calibration, warnings)


def _hold_out(positions: Integers, request: CalibrationRequest, source: Source) -> tuple[Integers, Integers]:
    """A plain random split: one that is stratified would make the calibration rows unlike new ones."""
    if request.calibration_dataset:
        return positions, positions[:0]
    if not (source.learns or request.calibration_fraction):
        return positions[:0], positions
    shuffled = np.random.default_rng(request.seed).permutation(positions)
    count = max(round(len(positions) * (request.calibration_fraction or _DEFAULT_FRACTION)), 1)
    return np.sort(shuffled[count:]), np.sort(shuffled[:count])
