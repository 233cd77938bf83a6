"""Which rows train, which calibrate, and which only test."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from ...arrays import Booleans, Integers
from ...errors import Invalid, concerning, quoted
from ...shapes import Notice
from ...stats.transforms import TRANSFORMS
from ...tables.frames import describe_features, frame_rows, with_every_level
from ...tables.schema import Feature, Label, find_column, matching_name
from .. import holding_out
from ..samples import Sample
from ..sources.source import Source
from ..targets import rows_with_target, target_values
from . import overlap
from .combinations import check_combination, settled_score
from .request import CalibrationRequest
from .roles import Roles, assign_roles, spelled_out

Frames = dict[str, pl.DataFrame]
"""A request's datasets, by field."""

_FEWEST_TO_TRAIN = 2
_FEWEST_TO_LEARN_SPREAD = 6


@dataclass(frozen=True)
class Split:
    request: CalibrationRequest
    """With its task, score and features filled in."""
    fitted_here: bool
    frames: Frames
    """Only the columns that may be looked up by name. The samples hold the features."""
    roles: Roles
    labels: tuple[Label, ...] | None
    features: tuple[Feature, ...]
    training: Sample
    calibration: Sample
    """With a method that uses every row, these are training rows too, and each is held out in turn."""
    test: Sample | None
    warnings: list[Notice]
    whole: Sample | None
    """Beside a user's model, every row of `dataset` that has a target."""

    @property
    def used(self) -> list[Sample]:
        """The rows that train or calibrate, each once."""
        return [self.training] if self.request.uses_every_row else [self.training, self.calibration]

    @property
    def new_to_model(self) -> Sample:
        """The rows that a user's model is checked on. Half of its training rows would leave no footprint."""
        chosen = self.request.calibration_dataset or self.request.calibration_fraction
        return self.calibration if chosen or self.whole is None else self.whole

    def column(self, name: str, field: str) -> pl.Series:
        with concerning(field):
            return self.frames[field][find_column(name, self.frames[field].columns)]

    def units(self, sample: Sample, field: str = "dataset") -> Integers:
        """A number from 0 for each row, shared by the rows that belong together."""
        if self.roles.split_by is None:
            # The copies of a row in a resample belong together too.
            numbers: Integers = np.cumsum(np.bincount(sample.positions) > 0) - 1
            return numbers[sample.positions]
        return holding_out.ranks_of(self.column(self.roles.split_by, field), sample.positions, "split_by")


def split_rows(request: CalibrationRequest, source: Source, frames: Frames) -> Split:
    """Raises for all that can be seen to be wrong."""
    table = frames["dataset"]
    target = find_column(request.target, table.columns)
    targets, usable, warnings = _targets(target, frames)
    known = pl.concat([column for field, column in targets.items() if field != "test_dataset"]).drop_nulls()
    task = source.task(table, known, request.task)
    # One row of each group calibrates, so it is groups that there must be enough of.
    by = request.split_by and matching_name(request.split_by, table.columns)
    units = table[by].gather(usable["dataset"]).n_unique() if by else len(usable["dataset"])
    settled = {"task": task, "score": settled_score(request, source, task, units)}
    request = spelled_out(request, table).model_copy(update=settled)
    check_combination(request, source)
    roles = assign_roles(request, source, table)
    labels = source.labels(known) if task == "classification" else None

    generator = np.random.default_rng(request.seed)
    trains, held_out = _hold_out(request, source, roles, table, usable["dataset"], generator)
    features = _features(
        source, roles, table[trains] if source.learns and len(trains) < table.height else table, frames
    )
    wholes, samples = {}, {}
    for field, frame in frames.items():
        with concerning(field):
            rows, values = frame_rows(frame, features), target_values(targets[field], labels)
            wholes[field] = Sample(rows, values, np.arange(frame.height))
            samples[field] = wholes[field].take(usable[field])
            _check_range(request, samples[field])
    split = Split(
        request=request.model_copy(update={"features": roles.spread or roles.model}),
        fitted_here=source.learns,
        frames={field: _without_features(frame, roles) for field, frame in frames.items()},
        roles=roles,
        labels=labels,
        features=features,
        training=wholes["dataset"].take(trains),
        calibration=samples.get("calibration_dataset") or wholes["dataset"].take(held_out),
        test=samples.get("test_dataset"),
        warnings=[*warnings, *roles.warnings],
        whole=None if source.learns else samples["dataset"],
    )
    split = _one_row_of_each_group(overlap.kept_apart(split), generator)
    _check_enough_to_train(split)
    if roles.time:
        # The report will cut the rows that it judges along this column.
        split.column(roles.time, "test_dataset" if split.test else request.calibration_field)
    return split


def _targets(target: str, frames: Frames) -> tuple[dict[str, pl.Series], dict[str, Integers], list[Notice]]:
    """Each dataset's target column and the rows that have a value. Those that set labels share one type."""
    targets, usable, warnings = {}, {}, []
    for field, frame in frames.items():
        with concerning(field):
            targets[field] = frame[find_column(target, frame.columns)].alias(target)
        usable[field], dropped = rows_with_target(targets[field], f"the {field.replace('_', ' ')}")
        warnings += dropped
    deciding = [field for field in frames if field != "test_dataset"]
    dtype = pl.concat([targets[field][:0].to_frame() for field in deciding], how="vertical_relaxed").dtypes[0]
    return targets | {field: targets[field].cast(dtype) for field in deciding}, usable, warnings


def _hold_out(
    request: CalibrationRequest,
    source: Source,
    roles: Roles,
    table: pl.DataFrame,
    positions: Integers,
    generator: np.random.Generator,
) -> tuple[Integers, Integers]:
    """The positions that train, and those that calibrate."""
    if request.uses_every_row or request.calibration_dataset:
        return positions, positions
    usual = 0.25 if source.learns else 0.5 if request.learns_spread or request.learns_edges else None
    if not (fraction := request.calibration_fraction or usual):
        return positions[:0], positions
    if roles.time:
        held = holding_out.latest(holding_out.ranks_of(table[roles.time], positions, "time_column"), fraction)
    elif roles.split_by:
        units = holding_out.ranks_of(table[roles.split_by], positions, "split_by")
        held = holding_out.at_random(units, fraction, generator)
    else:
        held = holding_out.at_random(np.arange(len(positions)), fraction, generator)
    return positions[~held], positions[held]


def _features(source: Source, roles: Roles, table: pl.DataFrame, frames: Frames) -> tuple[Feature, ...]:
    features = (
        *source.features(table, roles.model),
        *describe_features(table, roles.features[len(roles.model) :]),
    )
    # A group needs a code of its own, even if no training row was in it.
    deciding = [frame for field, frame in frames.items() if field != "test_dataset"]
    return tuple(with_every_level(each, deciding) if each.name == roles.group else each for each in features)


def _without_features(frame: pl.DataFrame, roles: Roles) -> pl.DataFrame:
    """A fit needs the memory. Times stay, since the rows may turn out to be in their order."""
    named = filter(None, (roles.target, roles.split_by, roles.time, roles.fold))
    features = set(roles.features) - set(named)
    return pl.DataFrame([each for each in frame if each.name not in features or each.dtype == pl.Datetime])


def _check_range(request: CalibrationRequest, sample: Sample) -> None:
    def refuse(faulty: Booleans, rule: str) -> None:
        if faulty.any():
            at = faulty.argmax()
            raise Invalid(
                "target_out_of_range",
                f"the target {quoted(request.target)} is {sample.targets[at]:g} in row "
                f"{sample.positions[at]}, and {rule}",
            )

    if request.transform:
        transform = TRANSFORMS[request.transform]
        rule = f"the transform {quoted(request.transform)} needs it {transform.domain}; choose another"
        refuse(~np.isfinite(transform.apply(sample.targets)), rule)
    if (bounds := request.bounds) and bounds.lower is not None:
        refuse(sample.targets < bounds.lower, f"bounds says that it is at least {bounds.lower:g}")
    if bounds and bounds.upper is not None:
        refuse(sample.targets > bounds.upper, f"bounds says that it is at most {bounds.upper:g}")


def _one_row_of_each_group(split: Split, generator: np.random.Generator) -> Split:
    if not split.roles.split_by:
        return split

    def thinned(sample: Sample, field: str) -> Sample:
        return sample.take(holding_out.one_of_each(split.units(sample, field), generator))

    return replace(
        split,
        calibration=thinned(split.calibration, split.request.calibration_field),
        test=split.test and thinned(split.test, "test_dataset"),
    )


def _check_enough_to_train(split: Split) -> None:
    request = split.request
    needed = (
        _FEWEST_TO_LEARN_SPREAD
        if request.learns_spread and request.score != "auto"
        else _FEWEST_TO_TRAIN * (split.fitted_here or request.learns_spread or request.learns_edges)
    )
    if len(split.training) < needed:
        usable = split.column(split.roles.target, "dataset").count()
        raise Invalid(
            "too_few_rows",
            f"of {usable:,} rows with a target, {len(split.training)} would be left to train on, "
            f"and this needs {needed}; send more rows or groups, or lower calibration_fraction",
        )
