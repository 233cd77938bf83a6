"""What a user's model takes and gives, and which of a dataset's columns that means."""

from collections.abc import Sequence
from typing import Literal

from ...errors import Invalid, listed
from ...parts import Part
from ...tables.schema import Feature, Label, matching_name
from ..recipes import Task

_TRUTH_LEVELS = ("false", "true")


class Input(Part):
    """One column that a model reads."""

    name: str | None = None
    """Null if the model was fitted without names."""
    type: Literal["number", "category", "any"] = "number"
    """`any` takes the type of the dataset's column."""
    levels: tuple[str, ...] | None = None
    """The categories that the model knows, if it says. It takes each as its position here."""

    def feature(self, seen: Feature) -> Feature:
        """How to read a dataset's column, which holds what `seen` says, for this input."""
        if self.levels is not None:
            return Feature(name=seen.name, type="category", levels=self.levels)
        if self.type in ("any", seen.type):
            return seen
        if self.type == "number" and seen.levels and set(seen.levels) <= set(_TRUTH_LEVELS):
            return Feature(name=seen.name, type="category", levels=_TRUTH_LEVELS)
        return Feature(name=seen.name, type=self.type)


class Signature(Part):
    task: Task
    inputs: tuple[Input, ...]
    outputs: int
    """1 for a regression, or the number of classes."""
    labels: tuple[Label, ...] | None = None
    """The class of each output. Null for a regression, and for a model that knows classes by number."""

    def columns(self, asked: Sequence[str] | None, spare: Sequence[str]) -> list[str]:
        """The dataset's column for each input. `spare` are the columns that have no other role."""
        names = [each.name for each in self.inputs if each.name is not None]
        offered = spare if asked is None else asked
        if len(names) < len(self.inputs):
            if len(offered) != len(self.inputs):
                raise Invalid(
                    "feature_mismatch",
                    f"the model takes {len(self.inputs):,} features without names, and there are "
                    f"{len(offered):,}: {listed(offered)}; set `features` to the model's, in its order",
                )
            return list(offered)
        # LightGBM saves a space in a name as an underscore.
        spellings = {name.replace(" ", "_"): name for name in offered} | {name: name for name in offered}
        found = [spellings.get(matching_name(name, spellings) or "") for name in names]
        absent = [name for name, column in zip(names, found, strict=True) if column is None]
        used = set(found)
        unused = [name for name in offered if name not in used]
        if absent or (asked and unused):
            where = "`features`" if asked else "the dataset"
            raise Invalid(
                "feature_mismatch",
                f"features are matched by name. Only the model has {listed(absent) or 'none'}, "
                f"and only {where} has {listed(unused) or 'none'}",
            )
        return [column for column in found if column is not None]
