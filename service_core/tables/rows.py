"""Rows of JSON, read into the matrix that models take. Every prediction comes through here."""

import math
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from operator import call, gt, itemgetter, lt
from typing import Any

import numpy as np

from ..arrays import Floats
from ..errors import Invalid, listed, quoted
from ..shapes import Notice
from .cautions import Caution
from .cells import BadCell, Levels, Unseen, number, seconds, shown
from .schema import Feature, Rows, matching_name
from .wording import counted, near_miss

_MEASURES = {"number": number, "datetime": seconds}
_NUMBER_TYPES = frozenset({float, int})
_RUN_CELLS = 1_024


class FeatureReader:
    """Reads the cells of one feature, and knows which values its training rows make familiar."""

    def __init__(self, feature: Feature) -> None:
        self.feature = feature
        self._levels = Levels(feature.levels)
        self.read_usual: Callable[[object], float] = _MEASURES.get(
            feature.type, self._levels.codes.__getitem__
        )
        """Agrees with `read` where it answers at all, at a fraction of the cost."""
        self.least, self.most = -math.inf, math.inf
        if feature.type == "category":
            self.most = len(feature.levels) - 1.0
        elif feature.low is not None and feature.high is not None:
            margin = (feature.high - feature.low) / 2
            self.least, self.most = feature.low - margin, feature.high + margin

    def read(self, cell: object, row: int, unseen: Unseen) -> float:
        try:
            if self.feature.type == "category":
                return self._levels.code(cell, unseen)
            return self.read_usual(cell)
        except BadCell as fault:
            place = f"row {row}, column {quoted(self.feature.name)}"
            raise Invalid("invalid_value", f"{place}: {quoted(cell)} {fault}") from None

    def caution(self, values: Floats, unseen: Sequence[str]) -> Notice:
        """The warning about a column, some of whose `values` are unfamiliar."""
        rows = np.flatnonzero((values < self.least) | (values > self.most))
        feature, first = self.feature, float(values[rows[0]])
        if feature.type == "category":
            code = "unseen_category"
            fault = f"{quoted(unseen[int(first) - len(feature.levels)])} was not seen in training"
        else:
            code = "outside_training_range"
            value, low, high = (shown(end or 0.0, feature.type) for end in (first, feature.low, feature.high))
            fault = f"{value} is far outside the training range, {low} to {high}"
        return Caution(code, feature.name, int(rows[0]), fault, len(rows)).notice()


class RowReader:
    """Reads rows for one list of features. It keeps nothing between calls, so threads can share it."""

    def __init__(self, features: Sequence[Feature]) -> None:
        self._names = names = [feature.name for feature in features]
        self.width = len(names)
        self._readers = [FeatureReader(feature) for feature in features]
        self._usual = [reader.read_usual for reader in self._readers]
        self._least = [reader.least for reader in self._readers]
        self._most = [reader.most for reader in self._readers]
        self._not_numbers = [
            (at, self._usual[at]) for at, each in enumerate(features) if each.type != "number"
        ]
        self._pick, self._wanted = _picker(names), set(names)

    def read(self, rows: Iterable[object]) -> Rows:
        """Each row is an object by name, or an array in the features' order; null is missing."""
        values = array("d")
        unseen: defaultdict[int, Unseen] = defaultdict(dict)
        pick, usual, index = self._pick, self._usual, -1
        for index, row in enumerate(rows):
            try:
                cells = pick(row) if type(row) is dict else self._cells(row, index)
                numbers: list[Any] = [*cells]
                for position, read in self._not_numbers:
                    numbers[position] = read(numbers[position])
                # Finite numbers need no reading, and checking them together takes no call for each.
                plain = _NUMBER_TYPES.issuperset(map(type, numbers)) and math.isfinite(sum(numbers, 0.0))
                values.fromlist(numbers if plain else [*map(call, usual, cells, strict=True)])
            except KeyError, TypeError, OverflowError, BadCell:
                values.fromlist(self._read_unusual(row, index, unseen))
        matrix = np.ndarray((index + 1, self.width), np.float64, values)
        # As `number` does, this drops the sign of a zero.
        matrix += 0.0
        return Rows(matrix, unseen_spellings(unseen))

    def read_under(self, names: Sequence[str], rows: Iterable[Sequence[object]]) -> Rows:
        """Each row has a cell for each of `names`, which are all different."""
        if names == self._names:
            return self.read(rows)
        return self.read(map(_picker(self._cells({name: at for at, name in enumerate(names)}, 0)), rows))

    def cautions(self, rows: Rows) -> list[Notice]:
        """At most one warning a column, about values unlike those that it was trained on."""
        if len(rows.values) == 1:
            # On one row, NumPy's overhead is several times the comparisons.
            (row,) = rows.values.tolist()
            below, above = map(lt, row, self._least, strict=True), map(gt, row, self._most, strict=True)
            if not (any(below) or any(above)):
                return []
        lows, highs = (_extremes(extreme, rows.values) for extreme in (np.fmin, np.fmax))
        return [
            self._readers[position].caution(rows.values[:, position], rows.unseen.get(position, ()))
            for position in np.flatnonzero((lows < self._least) | (highs > self._most)).tolist()
        ]

    def _read_unusual(self, row: object, index: int, unseen: defaultdict[int, Unseen]) -> list[float]:
        cells = zip(self._readers, self._cells(row, index), strict=True)
        return [reader.read(cell, index, unseen[position]) for position, (reader, cell) in enumerate(cells)]

    def _cells(self, row: object, index: int) -> Sequence[object]:
        if isinstance(row, (list, tuple)):
            if len(row) == len(self._names):
                return row
            fault = f"has {counted(len(row), 'value')}, but needs {len(self._names)}, in this order"
        elif isinstance(row, dict):
            return [row[name if name in row else self._key(name, row, index)] for name in self._names]
        else:
            fault = f"is {quoted(row)}, but must be an object or an array with these columns"
        raise Invalid("invalid_row", f"row {index} {fault}: {listed(self._names)}")

    def _key(self, name: str, row: Iterable[str], index: int) -> str:
        spare = [key for key in row if key not in self._wanted]
        if (key := matching_name(name, spare)) is not None:
            return key
        fault = f"has no column {quoted(name)}{near_miss(name, spare)}"
        raise Invalid("missing_column", f"row {index} {fault}; send null for a missing value")


def _extremes(extreme: np.ufunc, values: Floats) -> Floats:
    """Each column's, or NaN. NumPy is slow along short rows, so many are laid end to end."""
    count, width = values.shape
    together = _RUN_CELLS // (width + 1)
    if count > 2 * together > 2:
        whole = count - count % together
        runs = extreme.reduce(values[:whole].reshape(whole // together, together * width))
        values = np.vstack([runs.reshape(together, width), values[whole:]])
    return np.asarray(extreme.reduce(values, initial=np.nan))


def _picker(keys: Sequence[Any]) -> Callable[[Any], Sequence[object]]:
    # With one key, `itemgetter` would give a bare cell.
    return itemgetter(*keys) if len(keys) > 1 else lambda row: [row[key] for key in keys]


def unseen_spellings(unseen: dict[int, Unseen]) -> dict[int, list[str]]:
    """What `Rows.unseen` holds, from what reading each feature met."""
    return {position: [text for _, text in met.values()] for position, met in unseen.items() if met}
