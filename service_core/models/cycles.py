"""The cycles of the calendar that training rows can teach: the day, the week and the year."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import Booleans, Floats, Integers
from ..tables.schema import Feature
from .steps import Calendar, Step

_DAY = 86_400.0
# Over a single turn, a cycle cannot be told from a trend.
_FEWEST_TURNS = 1.5
_ROWS_FOR_A_WAVE = 50


@dataclass(frozen=True)
class Cycle:
    grain: float
    """In seconds. Times are first rounded down to it."""
    period: float
    """In grains."""
    start: float
    """The grains from 1970 to the start of a turn."""
    slots: int
    """Its hours, days or months."""
    most_waves: int

    def slots_of(self, times: Floats) -> Integers:
        places = (np.floor(times / self.grain) - self.start) % self.period
        return (places * self.slots / self.period).astype(np.int64)

    def waves(self, times: Floats) -> int:
        """How many harmonics these times support. With slots unseen, more would swing wildly there."""
        if len(times) < _ROWS_FOR_A_WAVE or np.ptp(times) < _FEWEST_TURNS * self.period * self.grain:
            return 0
        if (seen := int(np.count_nonzero(np.bincount(self.slots_of(times))))) < 2:
            return 0
        return min(max(self.most_waves * seen // self.slots, 1), len(times) // _ROWS_FOR_A_WAVE)


# 5 January 1970 was a Monday. The mean Gregorian year stays within about a day of the calendar's.
_CYCLES = (Cycle(1, _DAY, 0, 24, 6), Cycle(_DAY, 7, 4, 7, 3), Cycle(_DAY, 365.2425, 0, 12, 2))


def calendar_of(features: Sequence[Feature], values: Floats, most_waves: int | None) -> Calendar | None:
    """For each date's cycles, pairs of waves; or if `most_waves` is 0, just the place in the cycle."""
    parts: list[tuple[float, ...]] = []
    for column in (column for column, feature in enumerate(features) if feature.type == "datetime"):
        for cycle, waves in zip(_CYCLES, _waves(values[:, column]), strict=True):
            harmonics = range(1, min(waves, most_waves or waves) + 1)
            own = [0] * bool(waves) if most_waves == 0 else [h * sign for h in harmonics for sign in (1, -1)]
            parts += [(column, cycle.grain, cycle.period, cycle.start, harmonic) for harmonic in own]
    if not parts:
        return None
    columns, grains, periods, starts, turns = np.array(parts, np.float64).T.copy()
    return Calendar(
        inputs=values.shape[1],
        columns=columns.astype(np.int64),
        grains=grains,
        periods=periods,
        starts=starts,
        harmonics=turns,
    )


def same_cycles(steps: Sequence[Step], values: Floats, training: Integers) -> bool:
    """Whether the `training` rows would be given the calendar that `steps` learned from them all."""
    return all(_waves(values[training, column]) == _waves(values[:, column]) for column in dates_read(steps))


def changes_cycles(steps: Sequence[Step], values: Floats) -> Booleans:
    """The rows without which a date would be given other waves."""
    changes = np.zeros(len(values), bool)
    for column in dates_read(steps):
        known = np.flatnonzero(~np.isnan(values[:, column]))
        times = values[known, column]
        telling = np.isin(np.arange(len(times)), [times.argmin(), times.argmax()])
        for cycle in _CYCLES:
            slots = cycle.slots_of(times)
            telling |= np.bincount(slots)[slots] == 1
        whole = _waves(times)
        # The others only count, so one of them speaks for all.
        for alike in (*np.flatnonzero(telling)[:, np.newaxis], np.flatnonzero(~telling)):
            if len(alike) and _waves(np.delete(times, alike[0])) != whole:
                changes[known[alike]] = True
    return changes


def dates_read(steps: Sequence[Step]) -> set[int]:
    """The columns that have a calendar. Fewer rows never get more waves, so no other can gain one."""
    return {column for step in steps if isinstance(step, Calendar) for column in step.columns.tolist()}


def _waves(times: Floats) -> list[int]:
    known = times[~np.isnan(times)]
    return [cycle.waves(known) for cycle in _CYCLES]
