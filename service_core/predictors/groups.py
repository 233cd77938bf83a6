"""The groups within each of which a guarantee holds (Mondrian conformal prediction; Vovk et al., 2005)."""

from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from ..arrays import Floats, Integers
from ..errors import quoted
from ..models.soundness import require
from ..parts import Part, Vector
from ..tables.cells import shown
from ..tables.schema import Feature


class Groups(Part):
    """Rows by their value of a feature, or by bins of a feature or of the prediction.

    A missing value is a group like any other. The last stratum is for a value that no calibration row had.
    """

    kind: Literal["values", "bins"]
    column: int | None = Field(ge=0)
    """The feature's position; null for the prediction."""
    keys: Vector
    """Ascending: the values, with infinity for a missing one; or the edges between the bins."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        require((np.diff(self.keys) > 0).all(), "the groups are not in order")
        require(self.kind == "bins" or len(self.keys), "there are no groups")
        return self

    @classmethod
    def by_value(cls, column: int | None, values: Floats) -> Self:
        return cls(kind="values", column=column, keys=np.unique(np.nan_to_num(values, nan=np.inf)))

    @classmethod
    def by_bins(cls, column: int | None, values: Floats, count: int) -> Self:
        """Bins that hold equal shares of `values`, or fewer where ties forbid that."""
        present = values[~np.isnan(values)]
        edges = np.quantile(present, np.arange(1, count) / count) if len(present) else present
        return cls(kind="bins", column=column, keys=np.unique(edges[edges > present.min(initial=np.inf)]))

    @property
    def count(self) -> int:
        return len(self.keys) + (2 if self.kind == "bins" else 1)

    def of(self, values: Floats) -> Integers:
        """The stratum of each value."""
        missing = np.isnan(values)
        if self.kind == "bins":
            return self.keys.searchsorted(values, "right") + missing
        values = np.where(missing, np.inf, values)
        places = self.keys.searchsorted(values)
        return np.where(self.keys.take(places, mode="clip") == values, places, len(self.keys))

    def name(self, stratum: int, feature: Feature) -> str | None:
        """The group's value or range as the user would write it; None for the missing value."""
        keys = self.keys.tolist()
        if self.kind == "values":
            if (key := keys[stratum]) == np.inf:
                return None
            return feature.levels[int(key)] if feature.type == "category" else shown(key, feature.type)
        if stratum > len(keys):
            return None
        edges = [shown(key, feature.type, digits=5) for key in keys[max(stratum - 1, 0) : stratum + 1]]
        if not 0 < stratum < len(keys):
            return f"{'from' if stratum else 'under'} {edges[0]}" if edges else "any"
        return " to ".join(edges)

    def phrase(self, stratum: int, feature: Feature) -> str:
        return f"the group {quoted(self.name(stratum, feature))} of {quoted(feature.name)}"


PREDICTION = Feature(name="prediction", type="number")
