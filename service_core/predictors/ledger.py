"""Running counts of how a version's answers did, in a size that does not grow with its feedback."""

from typing import Annotated, Self

import numpy as np

from ..arrays import Booleans, Floats, Integers
from ..parts import Part, Stored, Vector
from .calibration import Calibration
from .evidence import Evidence
from .sets import Sets

RECENT_ROWS = 1000
_FIRST_PERIOD_ROWS = 100
_MOST_PERIODS = 100

Totals = Annotated[Floats, Stored(np.float64, 3)]
"""[parts, confidences, 3]: rows, covered rows, and the sum of the answers' sizes."""


class Ledger(Part):
    confidences: tuple[float, ...]
    by_stratum: Totals
    by_class: Totals
    by_period: Totals
    period_rows: int = _FIRST_PERIOD_ROWS
    """Doubles whenever there would be too many periods."""
    period_ends: Vector
    """When each period's last row arrived, in seconds since 1970."""
    recent_covered: Annotated[Booleans, Stored(np.bool_, 2)]
    recent_sizes: Annotated[Floats, Stored(np.float64, 2)]

    @classmethod
    def empty(cls, calibration: Calibration) -> Self:
        rule, levels = calibration.rule, len(calibration.watched)
        return cls(
            confidences=calibration.watched,
            by_stratum=np.zeros((calibration.stratum_count, levels, 3)),
            by_class=np.zeros((len(rule.labels) if isinstance(rule, Sets) else 1, levels, 3)),
            by_period=np.zeros((0, levels, 3)),
            period_ends=np.zeros(0),
            recent_covered=np.zeros((0, levels), bool),
            recent_sizes=np.zeros((0, levels)),
        )

    @property
    def rows(self) -> int:
        return int(self.by_stratum[:, 0, 0].sum())

    @property
    def overall(self) -> Floats:
        """[confidences, 3]"""
        totals: Floats = self.by_stratum.sum(axis=0)
        return totals

    @property
    def recent(self) -> Floats:
        totals: Floats = _entries(self.recent_covered, self.recent_sizes).sum(axis=0)
        return totals

    def after(self, evidence: Evidence, moment: float) -> Self:
        entries, length = _entries(evidence.covered, evidence.sizes), self.period_rows
        rows = self.rows + len(evidence)
        while rows > length * _MOST_PERIODS:
            length *= 2
        periods = np.arange(self.rows, rows) // length
        merged = np.arange(len(self.by_period)) * self.period_rows // length
        by_period = _added(np.zeros((periods[-1] + 1, *entries.shape[1:])), merged, self.by_period)
        ends = np.zeros(len(by_period))
        np.maximum.at(ends, merged, self.period_ends)
        ends[periods[0] :] = moment
        return type(self)(
            confidences=self.confidences,
            by_stratum=_added(self.by_stratum, evidence.strata, entries),
            by_class=_added(self.by_class, evidence.classes, entries),
            by_period=_added(by_period, periods, entries),
            period_rows=length,
            period_ends=ends,
            recent_covered=np.concatenate([self.recent_covered, evidence.covered])[-RECENT_ROWS:],
            recent_sizes=np.concatenate([self.recent_sizes, evidence.sizes])[-RECENT_ROWS:],
        )


def _entries(covered: Booleans, sizes: Floats) -> Floats:
    return np.stack([np.ones_like(sizes), covered, sizes], axis=-1)


def _added(totals: Floats, parts: Integers, entries: Floats) -> Floats:
    sums = [np.bincount(parts, each, len(totals)) for each in entries.reshape(-1, totals[0].size).T]
    return totals + np.column_stack(sums).reshape(totals.shape)
