"""A model's terms: their names, and their columns for any rows."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement, product

import numpy as np

from ...arrays import Floats
from ...errors import Invalid
from ...tables.schema import Feature
from ..samples import Sample

Term = tuple[tuple[int, int | None], ...]
"""Its factors: a feature's position, with a level's code or None for a number. The intercept has none."""

_LARGEST = 1e100


@dataclass(frozen=True)
class Terms:
    """In the order that a fitted model encodes them: the features, and then the products of numbers."""

    features: Sequence[Feature]
    degree: int
    intercept: bool

    @property
    def count(self) -> int:
        """Known before they are listed, because there may be too many to list."""
        levels = sum(len(feature.levels) - 1 for feature in self.features if feature.type == "category")
        return self.intercept + levels + math.comb(len(self._numbers) + self.degree, self.degree) - 1

    @cached_property
    def names(self) -> list[str]:
        return [
            "*".join(map(self._factor_name, Counter(term).items())) or "intercept" for term in self._terms
        ]

    def columns(self, values: Floats, new: Floats, *, penalised: bool) -> tuple[Floats, Floats, Floats]:
        """At `values`, centred where that changes no fit; the matrix that undoes it; and at `new`."""
        shifts = np.zeros(len(self.features))
        # Powers of a centred number span the same models as raw ones, which for years are all but equal.
        if self.intercept and not penalised:
            shifts[self._numbers] = values.mean(axis=0)[self._numbers]
        own, others = self._encoded(values, shifts), self._encoded(new, shifts)
        means = own.mean(axis=0) * self.intercept
        means[0] = 0
        own -= means
        uncentre = np.eye(len(means))
        uncentre[0] += means
        return own, uncentre @ self._expansion(shifts), others - means

    def check_size(self, sample: Sample, new: Floats) -> None:
        largest, target, asked = (
            max(each.max(initial=0), -each.min(initial=0))
            for each in (sample.rows.values, sample.targets, new)
        )
        if target > _LARGEST or max(largest, asked) > _LARGEST ** (1 / self.degree):
            raise Invalid(
                "values_too_large",
                "a value, or a power of one, is too large to have a variance; rescale it, or lower the "
                "degree",
            )

    @cached_property
    def _numbers(self) -> list[int]:
        return [at for at, feature in enumerate(self.features) if feature.type != "category"]

    @cached_property
    def _terms(self) -> list[Term]:
        terms: list[Term] = [()] * self.intercept
        for at, feature in enumerate(self.features):
            levels = range(1, len(feature.levels)) if feature.type == "category" else [None]
            terms += [((at, level),) for level in levels]
        for size in range(2, self.degree + 1):
            terms += combinations_with_replacement([(at, None) for at in self._numbers], size)
        return terms

    def _factor_name(self, raised: tuple[tuple[int, int | None], int]) -> str:
        (at, level), power = raised
        feature = self.features[at]
        if level is not None:
            return f"{feature.name}[{feature.levels[level]}]"
        return feature.name if power == 1 else f"{feature.name}^{power}"

    def _encoded(self, values: Floats, shifts: Floats) -> Floats:
        columns = np.ones((len(values), len(self._terms)), order="F")
        for column, term in zip(columns.T, self._terms, strict=True):
            for at, level in term:
                column *= values[:, at] - shifts[at] if level is None else values[:, at] == level
        return columns

    def _expansion(self, shifts: Floats) -> Floats:
        """[terms, terms]: each term as a sum of the shifted ones, by the binomial theorem."""
        places, matrix = {term: at for at, term in enumerate(self._terms)}, np.eye(len(self._terms))
        for term, column in places.items() if shifts.any() else ():
            powers = Counter(term)
            for kept in product(*(range(power + 1) for power in powers.values())):
                lower = Counter(dict(zip(powers, kept, strict=True)))
                matrix[places[tuple(lower.elements())], column] = math.prod(
                    math.comb(power, lower[factor]) * shifts[factor[0]] ** (power - lower[factor])
                    for factor, power in powers.items()
                )
        return matrix
