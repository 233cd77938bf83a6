"""What rows with their true values show. Finding it asks the models, so it is done before any lock."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ..arrays import Booleans, Floats, Integers
from ..errors import Invalid, quoted, suggestion
from ..stats.drift.tracking import Position
from ..tables.cells import spelling
from ..tables.schema import Feature, Rows
from .intervals import Intervals, Limits
from .observed import Observed
from .predictor import Predictor
from .sets import Sets

NEEDS_TARGET = "each row of feedback needs its true value, so send it once that is known"


@dataclass(frozen=True)
class Evidence:
    """Each array has a first axis of rows."""

    scores: Floats
    """[rows, the rule's columns]"""
    strata: Integers
    classes: Integers
    """0 for numbers."""
    covered: Booleans
    """[rows, watched confidences]"""
    sizes: Floats
    gaps: Floats
    """[rows, kinds, confidences]: each score less the threshold that was served. Empty unless adaptive."""
    since: Integers
    """How many rows the tracker had had in the row's stratum when it was served."""

    def __len__(self) -> int:
        return len(self.strata)

    def take(self, chosen: Integers) -> Self:
        return type(self)(*(array[chosen] for array in vars(self).values()))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))


def feedback_columns(predictor: Predictor) -> tuple[Feature, ...]:
    """The features, and then the target."""
    rule, name = predictor.calibration.rule, predictor.target
    if isinstance(rule, Sets):
        levels = tuple(map(spelling, rule.labels))
        return *predictor.features, Feature(name=name, type="category", levels=levels)
    return *predictor.features, Feature(name=name, type="number")


@dataclass(frozen=True)
class Examiner:
    predictor: Predictor
    position: Callable[[int], Position]
    """An adaptive predictor's thresholds at a revision."""
    generator: np.random.Generator

    def examine(self, rows: Rows, revisions: Integers) -> Evidence:
        """`rows` have the `feedback_columns`, and each was served at its revision."""
        targets, parts, places, start = self._targets(rows), [], [], 0
        for observed in self.predictor.observe(rows.first(len(self.predictor.features))):
            block = np.arange(start, start := start + len(observed))
            for revision in np.unique(revisions[block]).tolist():
                own = np.flatnonzero(revisions[block] == revision)
                parts.append(self._judged(observed.take(own), targets[block[own]], revision))
                places.append(block[own])
        evidence = Evidence.joined(parts).take(np.concatenate(places).argsort())
        # Sums of them must stay finite too.
        self._refuse(~(np.abs(evidence.scores).max(axis=1) < 1e150), targets, "is too far off to be scored")
        return evidence

    def _judged(self, observed: Observed, targets: NDArray[Any], revision: int) -> Evidence:
        predictor, calibration, count = self.predictor, self.predictor.calibration, len(targets)
        # A calibration score came from one member, so a new one must too.
        members = self.generator.integers(predictor.committee.size, size=count)
        lone = Observed(observed.outputs[np.arange(count), members, np.newaxis], 0, observed.draws)
        with np.errstate(over="ignore", invalid="ignore"):
            scores = np.column_stack(calibration.rule.scores(lone, targets))
        strata = np.broadcast_to(targets if calibration.per_class else observed.strata, count)
        limits: list[Limits]
        if calibration.tracked:
            position, adapting = self.position(revision), predictor.adapting
            limits = [adapting.cut(position, each).limits for each in calibration.watched]
            gaps = scores[:, adapting.columns, np.newaxis] - position.thresholds[strata]
            since = position.rows[strata]
        else:
            limits = [predictor.cut(each, "both").limits for each in calibration.watched]
            gaps, since = np.empty((count, 0, 0)), np.zeros(count, np.int64)
        verdicts = [calibration.rule.judge(observed, each, targets) for each in limits]
        return Evidence(
            scores=scores,
            strata=strata,
            classes=targets if isinstance(calibration.rule, Sets) else np.zeros(count, np.int64),
            covered=np.column_stack([each.covered for each in verdicts]),
            sizes=np.column_stack([each.sizes for each in verdicts]),
            gaps=gaps,
            since=since,
        )

    def _targets(self, rows: Rows) -> NDArray[Any]:
        rule, values = self.predictor.calibration.rule, rows.values[:, -1].copy()
        if (missing := np.isnan(values)).any():
            raise Invalid(
                "missing_target",
                f"row {missing.argmax()} has no {quoted(self.predictor.target)}; {NEEDS_TARGET}",
            )
        if isinstance(rule, Intervals):
            self._check_range(rule, values)
            return values
        if (unknown := values >= len(rule.labels)).any():
            row = int(unknown.argmax())
            label = rows.unseen[len(self.predictor.features)][int(values[row]) - len(rule.labels)]
            raise Invalid(
                "unknown_label",
                f"row {row}, column {quoted(self.predictor.target)}: {quoted(label)} is not a class of this "
                f"predictor, and a new one needs a new calibration; "
                f"{suggestion(label, map(spelling, rule.labels))}",
            )
        return values.astype(np.int64)

    def _check_range(self, rule: Intervals, targets: Floats) -> None:
        remedy = "correct it, or calibrate again without that"
        if rule.transform:
            fault = f"is outside what the transform {quoted(rule.transform)} takes; {remedy}"
            self._refuse(~np.isfinite(rule.transformed(targets)), targets, fault)
        least, most = rule.bounds
        fault = f"is outside the bounds, {least:g} to {most:g}; {remedy}"
        self._refuse((targets < least) | (targets > most), targets, fault)

    def _refuse(self, faulty: Booleans, targets: Floats, fault: str) -> None:
        if faulty.any():
            row, name = int(faulty.argmax()), quoted(self.predictor.target)
            raise Invalid("target_out_of_range", f"row {row}, column {name}: {targets[row]:g} {fault}")
