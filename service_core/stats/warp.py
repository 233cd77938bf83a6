"""A scale that is learned from training targets: a power of them, between any walls that they stay inside."""

import math
import sys
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from ..arrays import Floats
from ..kernels import kernel
from ..parts import Part

Power = Literal["none", "sqrt", "log"]
POWERS: tuple[Power, ...] = ("none", "sqrt", "log")

_PILE_SHARE, _PILE_ROWS = 0.005, 5
_LARGEST_POWER = 300.0
# Keeps the logarithm of every training target, such as p-values from 1e-300 to 1, well under that.
_SMALLEST_UNIT = 1e-100
_FARTHEST = 1_000
_NEARLY_THERE = 0.05


class Warp(Part):
    """Increasing on all numbers, so a target of any sign or size has a score, and the guarantee is exact.

    At a wall it jumps by `gap`. An end that falls in the gap maps back to the wall, so intervals stop there
    unless the calibration rows themselves show that targets pass it.
    """

    power: Power
    """Both keep the sign. The logarithm is asinh(target / `unit`), which is straight near 0."""
    unit: float = Field(gt=0)
    floor: float | None
    ceiling: float | None
    gap: float = Field(ge=0)
    piled_at_floor: bool = False
    """A ceiling is always a pile."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        _, _, floor, ceiling, _ = self._settings
        if not (floor < ceiling and math.isfinite(self.unit + self.gap)):
            raise ValueError("a learned scale does not rise")
        return self

    @classmethod
    def of(cls, targets: Floats, power: Power) -> Self:
        """Walls stand where targets pile up at their extreme, and at 0 if none is below it."""
        least, most = float(targets.min()), float(targets.max())
        sizes = np.abs(targets[targets != 0])
        unit = least / 10 if least > 0 else float(np.quantile(sizes, 0.25)) if len(sizes) else 1.0
        unit = max(unit, _SMALLEST_UNIT * float(sizes.max(initial=0)), math.ulp(0))

        def piled(value: float) -> bool:
            return least < most and (targets == value).sum() >= max(_PILE_ROWS, _PILE_SHARE * len(targets))

        low, high = (_bent(end, POWERS.index(power), unit) for end in (least, most))
        floor = least if piled(least) else 0 if least >= 0 else None
        return cls(
            power=power,
            unit=unit,
            floor=floor,
            ceiling=most if piled(most) else None,
            gap=high - low,
            piled_at_floor=piled(least),
        )

    def sane_range(self, targets: Floats) -> tuple[float, float]:
        """On this scale, for predictions: short of crossing a wall, and of numbers far beyond any target."""
        farthest = min(_FARTHEST * float(np.abs(targets).max()), sys.float_info.max)
        _, _, floor, ceiling, gap = self._settings
        low, high = self.apply(np.array([max(floor, -farthest), min(ceiling, farthest)])).tolist()
        return low - gap / 2, high + gap / 2

    def apply(self, values: Floats) -> Floats:
        return _apply(values.flatten(), *self._settings).reshape(values.shape)

    def inverse(self, values: Floats) -> Floats:
        return _inverse(values.flatten(), *self._settings).reshape(values.shape)

    def out_to_piles(self, lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
        """Widen ends that stop just short of a pile: [0.001, 4] would miss every count of 0."""
        if not self.piled_at_floor and self.ceiling is None:
            return lower, upper
        near = _NEARLY_THERE * np.nan_to_num(upper - lower, posinf=0)
        if self.piled_at_floor and self.floor is not None:
            lower = np.where(lower - self.floor < near, np.minimum(lower, self.floor), lower)
        if self.ceiling is not None:
            upper = np.where(self.ceiling - upper < near, np.maximum(upper, self.ceiling), upper)
        return lower, upper

    @property
    def _settings(self) -> tuple[int, float, float, float, float]:
        floor = -math.inf if self.floor is None else self.floor
        ceiling = math.inf if self.ceiling is None else self.ceiling
        return POWERS.index(self.power), self.unit, floor, ceiling, self.gap


@kernel
def _bent(value: float, power: int, unit: float) -> float:
    if power == 1:
        return math.copysign(math.sqrt(abs(value)), value)
    return math.asinh(value / unit) if power else value


@kernel
def _unbent(value: float, power: int, unit: float) -> float:
    if power == 1:
        return value * abs(value)
    # An overflow would read as an unbounded end.
    capped = value if math.isinf(value) else min(max(value, -_LARGEST_POWER), _LARGEST_POWER)
    return math.sinh(capped) * unit if power else value


@kernel
def _apply(values: Floats, power: int, unit: float, floor: float, ceiling: float, gap: float) -> Floats:
    for at, value in enumerate(values):
        values[at] = _bent(value, power, unit) + gap * (int(value > ceiling) - int(value < floor))
    return values


@kernel
def _inverse(values: Floats, power: int, unit: float, floor: float, ceiling: float, gap: float) -> Floats:
    low, high = _bent(floor, power, unit), _bent(ceiling, power, unit)
    for at, value in enumerate(values):
        if value <= low:
            values[at] = floor if value >= low - gap else min(_unbent(value + gap, power, unit), floor)
        elif value >= high:
            values[at] = ceiling if value <= high + gap else max(_unbent(value - gap, power, unit), ceiling)
        elif not math.isnan(value):
            values[at] = min(max(_unbent(value, power, unit), floor), ceiling)
    return values
