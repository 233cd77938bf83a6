"""From the candidates as they were asked for to a flat list of single models."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, product
from typing import Any

from pydantic import JsonValue, ValidationError

from ...errors import Invalid, concerning, quoted
from ...models.recipes import Recipe
from ...shapes import invalid_request
from .request import MAX_CANDIDATES, RecipeCandidate, StoredCandidate

_STEP_OF = {"degree": "polynomial", "k": "select_k_best"}
_WITH_PATHS = ("ridge", "lasso", "elastic_net")
_KEY_OF = {"path": "alpha", "nested": "features", "all_subsets": "features"}


@dataclass(frozen=True)
class Candidate:
    model: Recipe | StoredCandidate
    """With no grid."""
    features: tuple[str, ...]

    def shown(self) -> dict[str, JsonValue]:
        return self.model.model_dump(mode="json", exclude_defaults=True)

    def with_params(self, **params: JsonValue) -> Candidate:
        return replace(self, model=self.model.model_copy(update={"params": self.model.params | params}))


Columns = Callable[[RecipeCandidate | StoredCandidate, Sequence[str] | None], tuple[str, ...]]
"""The dataset's spelling of the features that a candidate asks for, or its default ones."""
Path = Callable[[Candidate, int], Sequence[float]]
"""So many penalties for a candidate."""


def expand(
    asked: Sequence[RecipeCandidate | StoredCandidate], columns: Columns, path: Path
) -> list[Candidate]:
    """Each grid in its place, its last key fastest."""
    candidates: list[Candidate] = []
    for position, each in enumerate(asked):
        with concerning(f"candidates.{position}"):
            features = columns(each, each.features)
            count = math.prod(_length(each, key, len(features)) for key in each.grid)
            if len(candidates) + count > MAX_CANDIDATES:
                size = f"{count:,}" if count < 10**12 else "over a trillion"
                raise Invalid(
                    "too_many_candidates",
                    f"its grid has {size} points, and the limit is {MAX_CANDIDATES:,} candidates in all",
                )
            candidates += _points(each, features, columns, path)
    return candidates


def _length(asked: RecipeCandidate | StoredCandidate, key: str, features: int) -> int:
    axis = asked.grid[key]
    if isinstance(axis, list) or isinstance(asked, StoredCandidate):
        return len(axis)
    if key != _KEY_OF[axis] or (axis == "path" and asked.estimator not in _WITH_PATHS):
        owner = "the alpha of ridge, lasso and elastic_net" if axis == "path" else "features"
        raise Invalid("invalid_grid", f"grid.{key}: {quoted(axis)} is for {owner}; give a list of values")
    lengths: dict[str, int] = {
        "path": asked.path_length,
        "nested": features,
        "all_subsets": 2 ** min(features, 60) - 1,
    }
    return lengths[axis]


def _points(
    asked: RecipeCandidate | StoredCandidate, features: tuple[str, ...], columns: Columns, path: Path
) -> Iterator[Candidate]:
    if isinstance(asked, StoredCandidate):
        plain = Candidate(StoredCandidate(artifact=asked.artifact, params=asked.params), features)
        for values in product(*asked.grid.values()):
            yield plain.with_params(**dict(zip(asked.grid, values, strict=True)))
        return
    recipe = Recipe(**{name: getattr(asked, name) for name in Recipe.model_fields})
    paths: dict[str, Sequence[float]] = {}
    for values in product(*(_values(asked, axis, features) for axis in asked.grid.values())):
        point, candidate = dict(zip(asked.grid, values, strict=True)), Candidate(recipe, features)
        step: Any = point.pop("alpha") if asked.grid.get("alpha") == "path" else None
        for key, value in point.items():
            candidate = _set(candidate, key, value, lambda names: columns(asked, names))
        if step is not None:
            if (others := repr(point)) not in paths:
                paths[others] = path(candidate, asked.path_length)
            candidate = candidate.with_params(alpha=paths[others][step])
        yield candidate


def _values(asked: RecipeCandidate, axis: list[JsonValue] | str, features: tuple[str, ...]) -> Sequence[Any]:
    sizes = range(1, len(features) + 1)
    match axis:
        case "path":
            return range(asked.path_length)
        case "nested":
            return [features[:size] for size in sizes]
        case "all_subsets":
            return [subset for size in sizes for subset in combinations(features, size)]
    return axis


def _set(
    candidate: Candidate, key: str, value: Any, columns: Callable[[list[str]], tuple[str, ...]]
) -> Candidate:
    if key == "features":
        if isinstance(value, tuple):
            # Made here, of names that are already checked.
            return replace(candidate, features=value)
        if not (isinstance(value, list) and value and all(isinstance(name, str) for name in value)):
            raise Invalid(
                "invalid_grid", f"grid.features: each value is a list of columns, not {quoted(value)}"
            )
        return replace(candidate, features=columns(value))
    if key not in _STEP_OF:
        return candidate.with_params(**{key: value})
    fields = candidate.model.model_dump()
    steps, step = list(fields["steps"]), {"step": _STEP_OF[key], key: value}
    at = next((at for at, each in enumerate(steps) if key in each), len(steps))
    steps[at : at + 1] = [step]
    try:
        return replace(candidate, model=Recipe.model_validate(fields | {"steps": steps}))
    except ValidationError as error:
        raise invalid_request([{**each, "loc": ("grid", key)} for each in error.errors()]) from None
