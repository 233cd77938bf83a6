"""The steps that encode rows for a model: each takes [rows, inputs] to [rows, outputs].

They do the arithmetic of scikit-learn's transformers, in the same order, so a chain of them can stand for
a pipeline to the last bit. Only `Rescale` moves or drops columns; the others leave every column in its place.
"""

from collections.abc import Sequence
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from ..arrays import Floats, Integers
from ..kernels import kernel
from ..parts import Indices, Matrix, Part, Vector
from .soundness import Width, require, require_below, require_finite, require_same_length


class Rescale(Part):
    """Gather `columns`, put `fill` where one is missing, and give (value × factor − shift) / scale."""

    kind: Literal["rescale"] = "rescale"
    inputs: Width
    columns: Indices
    fill: Vector
    factor: Vector
    shift: Vector
    scale: Vector

    @classmethod
    def of(
        cls,
        inputs: int,
        columns: Integers,
        *,
        fill: Floats | float = np.nan,
        factor: Floats | float = 1.0,
        shift: Floats | float = 0.0,
        scale: Floats | float = 1.0,
    ) -> Self:
        """Whatever is left out changes nothing."""
        fill, factor, shift, scale = (np.full(len(columns), each) for each in (fill, factor, shift, scale))
        return cls(inputs=inputs, columns=columns, fill=fill, factor=factor, shift=shift, scale=scale)

    @model_validator(mode="after")
    def _check(self) -> Self:
        require_same_length(self.columns, self.fill, self.factor, self.shift, self.scale)
        require_below(self.columns, self.inputs, "a column")
        return self

    @property
    def outputs(self) -> int:
        return len(self.columns)

    def apply(self, values: Floats) -> Floats:
        return _rescale(values, self.columns, self.fill, self.factor, self.shift, self.scale)


@kernel
def _rescale(
    values: Floats, columns: Integers, fill: Floats, factor: Floats, shift: Floats, scale: Floats
) -> Floats:
    result = np.empty((len(values), len(columns)))
    for row in range(len(values)):
        for i, column in enumerate(columns):
            value = fill[i] if np.isnan(values[row, column]) else values[row, column]
            result[row, i] = (value * factor[i] - shift[i]) / scale[i]
    return result


class Lookup(Part):
    """Replace the values of `columns`, each by its own table. A missing value stays missing."""

    kind: Literal["lookup"] = "lookup"
    inputs: Width
    columns: Indices
    bounds: Indices
    """The table of `columns[i]` is the entries from `bounds[i]` up to `bounds[i + 1]`."""
    keys: Vector
    """Ascending within a table."""
    replacements: Vector
    otherwise: Vector
    """For each column, what replaces a value that is not among its keys."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        require(len(self.bounds) == len(self.columns) + 1, "each column needs one table")
        require_same_length(self.columns, self.otherwise)
        require_same_length(self.keys, self.replacements)
        require_below(self.columns, self.inputs, "a column")
        require_below(self.bounds, len(self.keys) + 1, "a table's bound")
        require((np.diff(self.bounds) >= 0).all(), "a table ends before it starts")
        return self

    @property
    def outputs(self) -> int:
        return self.inputs

    def apply(self, values: Floats) -> Floats:
        return _look_up(values, self.columns, self.bounds, self.keys, self.replacements, self.otherwise)


@kernel
def _look_up(
    values: Floats, columns: Integers, bounds: Integers, keys: Floats, replacements: Floats, otherwise: Floats
) -> Floats:
    result = values.copy()
    for row in range(len(values)):
        for i, column in enumerate(columns):
            value = values[row, column]
            if np.isnan(value):
                continue
            entry, span = bounds[i], bounds[i + 1] - bounds[i]
            # Keys are mostly a category's codes, one after another, which need no search.
            back = keys[entry + span - 1] - value if span else -1.0
            if 0 <= back < span and keys[entry + span - 1 - int(back)] == value:
                entry, span = entry + span - 1 - int(back), 1
            while span > 1:
                entry += span // 2 * (keys[entry + span // 2] <= value)
                span -= span // 2
            result[row, column] = replacements[entry] if span and keys[entry] == value else otherwise[i]
    return result


class Indicate(Part):
    """Append, for each i, whether `columns[i]` holds `levels[i]`. A level of NaN asks if it is missing."""

    kind: Literal["indicate"] = "indicate"
    inputs: Width
    columns: Indices
    levels: Vector

    @model_validator(mode="after")
    def _check(self) -> Self:
        require_same_length(self.columns, self.levels)
        require_below(self.columns, self.inputs, "a column")
        return self

    @property
    def outputs(self) -> int:
        return self.inputs + len(self.columns)

    def apply(self, values: Floats) -> Floats:
        return _indicate(_widen(values, self.outputs), self.inputs, self.columns, self.levels)


@kernel
def _indicate(values: Floats, first: int, columns: Integers, levels: Floats) -> Floats:
    for row in range(len(values)):
        for i, level in enumerate(levels):
            value = values[row, columns[i]]
            values[row, first + i] = np.isnan(value) if np.isnan(level) else value == level
    return values


class Multiply(Part):
    """Append, for each i, column `left[i]` times column `right[i]`. Either may be an earlier product."""

    kind: Literal["multiply"] = "multiply"
    inputs: Width
    left: Indices
    right: Indices

    @model_validator(mode="after")
    def _check(self) -> Self:
        require_same_length(self.left, self.right)
        for factors in (self.left, self.right):
            require_below(factors, np.arange(self.inputs, self.outputs), "a factor")
        return self

    @property
    def outputs(self) -> int:
        return self.inputs + len(self.left)

    def apply(self, values: Floats) -> Floats:
        return _multiply(_widen(values, self.outputs), self.inputs, self.left, self.right)


@kernel
def _multiply(values: Floats, first: int, left: Integers, right: Integers) -> Floats:
    for row in range(len(values)):
        for i in range(len(left)):
            values[row, first + i] = values[row, left[i]] * values[row, right[i]]
    return values


@kernel
def _widen(values: Floats, width: int) -> Floats:
    wider = np.empty((len(values), width))
    for row in range(len(values)):
        for column in range(values.shape[1]):
            wider[row, column] = values[row, column]
    return wider


class Bend(Part):
    """Put each column through a line with corners of its own, which is level beyond the outer ones."""

    kind: Literal["bend"] = "bend"
    corners: Matrix
    """[columns, corners], never falling."""
    heights: Matrix

    @model_validator(mode="after")
    def _check(self) -> Self:
        require(self.corners.shape == self.heights.shape and self.corners.shape[1], "a corner has no height")
        require_finite(self.corners, self.heights)
        require((self.corners[:, :-1] <= self.corners[:, 1:]).all(), "the corners are not in order")
        return self

    @property
    def inputs(self) -> int:
        return len(self.corners)

    @property
    def outputs(self) -> int:
        return self.inputs

    def apply(self, values: Floats) -> Floats:
        return _bend(values, self.corners, self.heights)


@kernel
def _bend(values: Floats, corners: Floats, heights: Floats) -> Floats:
    result, last = np.empty_like(values), corners.shape[1] - 1
    for row, column in np.ndindex(values.shape):
        value, after = values[row, column], 0
        while after < last and corners[column, after] < value:
            after += 1
        height, end = heights[column, after], corners[column, after]
        if after and value < end:
            share = (end - value) / (end - corners[column, after - 1])
            height -= share * (height - heights[column, after - 1])
        result[row, column] = height
    return result


class Calendar(Part):
    """Append, for each i, where the time in `columns[i]` stands in a cycle, such as the week."""

    kind: Literal["calendar"] = "calendar"
    inputs: Width
    columns: Indices
    grains: Vector
    """The seconds that a time is rounded down to. `periods` and `starts` count these."""
    periods: Vector
    starts: Vector
    harmonics: Vector
    """0 gives the place itself. h gives the sine of h turns to a period, and −h the cosine, or 0 for NaN."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        require_same_length(self.columns, self.grains, self.periods, self.starts, self.harmonics)
        require_below(self.columns, self.inputs, "a column")
        require_finite(self.grains, self.periods, self.starts, self.harmonics)
        require((self.grains > 0).all() and (self.periods > 0).all(), "a cycle has no length")
        return self

    @property
    def outputs(self) -> int:
        return self.inputs + len(self.columns)

    def apply(self, values: Floats) -> Floats:
        wider = _widen(values, self.outputs)
        return _calendar(wider, self.columns, self.grains, self.periods, self.starts, self.harmonics)


@kernel
def _calendar(
    values: Floats, columns: Integers, grains: Floats, periods: Floats, starts: Floats, harmonics: Floats
) -> Floats:
    first = values.shape[1] - len(columns)
    for row in range(len(values)):
        for i, harmonic in enumerate(harmonics):
            part = (np.floor(values[row, columns[i]] / grains[i]) - starts[i]) % periods[i]
            if harmonic:
                angle = 2 * np.pi * harmonic * part / periods[i]
                part = 0.0 if np.isnan(part) else np.sin(angle) if harmonic > 0 else np.cos(angle)
                # The sine of half a turn is not quite 0, and scaling would make a column of the difference.
                part *= abs(part) > 1e-12
            values[row, first + i] = part
    return values


Step = Annotated[Rescale | Lookup | Indicate | Multiply | Bend | Calendar, Field(discriminator="kind")]


def encoded(steps: Sequence[Step], values: Floats) -> Floats:
    """No step writes to `values`, and with no steps they may be the result."""
    # The kernels are compiled for one type of array.
    if not (values.flags.carray and values.dtype == np.float64):
        values = np.array(values, np.float64, order="C")
    for step in steps:
        values = step.apply(values)
    return values
