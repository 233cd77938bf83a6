"""Joining the classes that a user's model knows to the values of a target column."""

from collections.abc import Sequence

import msgspec
import polars as pl

from ..errors import Invalid, listed, quoted
from ..tables.cells import Levels, spelling
from ..tables.schema import Label
from .targets import distinct_labels


def named_labels(known: Sequence[Label], target: pl.Series) -> tuple[Label, ...]:
    """The model's classes in its order, as the target writes them; then any that only the target has."""
    levels = Levels([spelling(label) for label in known])
    if len({spelling(label) for label in known}) < len(known):
        raise Invalid("label_mismatch", f"the model's classes, {listed(known)}, name one twice")
    matched: dict[float, Label] = {}
    others = []
    for label in (own := distinct_labels(target)):
        if (code := levels.code(label, {})) < len(known) and code not in matched:
            matched[code] = label
        else:
            others.append(label)
    # A class on each side that the other lacks is most likely one class, spelled in two ways.
    if others and len(matched) < len(known):
        raise Invalid(
            "label_mismatch",
            f"the model's classes are {listed(known)}, and the target {quoted(target.name)} holds "
            f"{listed(own)}; write them alike (a stored model's can be renamed with `labels`)",
        )
    return (*(matched.get(code, _like(own[0], label)) for code, label in enumerate(known)), *others)


def numbered_labels(count: int, target: pl.Series) -> tuple[Label, ...]:
    """The classes of a model that knows them as 0 to `count` - 1: those numbers, or the target's, sorted."""
    own = distinct_labels(target)
    if len(own) == count:
        return own
    if target.dtype.is_integer() and set(own) <= set(range(count)):
        return tuple(range(count))
    raise Invalid(
        "label_mismatch",
        f"the model gives {count:,} probabilities, and the target {quoted(target.name)} has {len(own):,} "
        f"classes, {listed(own)}; give the model's `labels` in its order",
    )


def _like(example: Label, label: Label) -> Label:
    """The keys of a JSON object are text, even where the labels are numbers."""
    try:
        converted: Label = msgspec.convert(label, type(example), strict=False)
    except msgspec.ValidationError:
        return label
    return converted
