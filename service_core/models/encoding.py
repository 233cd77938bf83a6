"""Learning the steps that turn a table's features into the columns that an estimator is fitted to."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations_with_replacement

import numpy as np
from sklearn.feature_selection import SelectKBest, f_classif, f_regression

from ..arrays import Booleans, Floats, Integers
from ..errors import Invalid
from ..stats.singular import thin_svd
from ..tables.schema import Feature, Rows
from .cycles import calendar_of
from .moments import counts_and_means, variances
from .recipes import Task
from .steps import Indicate, Lookup, Multiply, Rescale, Step, encoded
from .widths import check_cells, product_count

Targets = Floats | Integers

_BLOCK_CELLS = 2**15


@dataclass(frozen=True)
class Design:
    """The training rows, as the steps learned so far encode them."""

    steps: tuple[Step, ...]
    values: Floats
    is_number: Booleans
    """For each column, whether it is a quantity, rather than a category's code or an indicator."""

    @classmethod
    def of(cls, features: Sequence[Feature], rows: Rows) -> Design:
        is_number = np.array([feature.type != "category" for feature in features], bool)
        return cls((), np.require(rows.values, np.float64, ["C", "A", "W"]), is_number)

    @property
    def width(self) -> int:
        return len(self.is_number)

    def then(self, *steps: Step, is_number: Booleans) -> Design:
        widest = max(step.outputs for step in steps)
        if widest > self.width:
            check_cells(len(self.values), widest)
        # By blocks, so that what passes between the steps stays in the processor's cache.
        values = np.empty((len(self.values), len(is_number)))
        size = _BLOCK_CELLS // max(widest, self.width, 1) + 1
        for start in range(0, len(values), size):
            values[start : start + size] = encoded(steps, self.values[start : start + size])
        return Design((*self.steps, *steps), values, is_number)


Ranking = Callable[[Integers], Integers]
"""From each row's group (-1 if it is missing) to the code that each group is given."""


def recode_levels(
    design: Design,
    features: Sequence[Feature],
    *,
    most: int,
    fewest_rows: int = 1,
    rank: Ranking | None = None,
) -> Design:
    """Give each category at most `most` codes from 0, in its levels' order unless `rank` gives another.

    Levels with under `fewest_rows` rows, and the rarest if there are too many, are pooled under one code.
    A value that these rows lack joins the pool, or is missing if there is none.
    """
    columns = np.flatnonzero(~design.is_number)
    if not len(columns):
        return design
    tables = [
        _level_table(design.values[:, column], len(features[column].levels), most, fewest_rows, rank)
        for column in columns.tolist()
    ]
    keys, replacements, otherwise = zip(*tables, strict=True)
    lookup = Lookup(
        inputs=design.width,
        columns=columns,
        bounds=np.cumsum([0, *map(len, keys)]),
        keys=np.concatenate(keys),
        replacements=np.concatenate(replacements),
        otherwise=np.array(otherwise),
    )
    return design.then(lookup, is_number=design.is_number)


def _level_table(
    codes: Floats, level_count: int, most: int, fewest_rows: int, rank: Ranking | None
) -> tuple[Floats, Integers, float]:
    """The codes that stay apart, their new codes, and the new code of any other."""
    seen, counts = np.unique(codes[codes < level_count], return_counts=True)
    commonest = np.argsort(-counts, kind="stable")[: most if len(seen) <= most else most - 1]
    kept = np.sort(seen[commonest[counts[commonest] >= fewest_rows]])
    pooled = len(kept) < len(seen)
    new_codes = np.arange(len(kept) + pooled)
    if rank and len(new_codes) > 1:
        others = np.where(np.isnan(codes) | (not pooled), -1, len(kept))
        new_codes = rank(np.where(np.isin(codes, kept), np.searchsorted(kept, codes), others))
    return kept, new_codes[: len(kept)], new_codes[-1] if pooled else np.nan


def by_target(targets: Targets, task: Task) -> Ranking:
    """Order groups by their mean target, or along the first principal component of their class shares.

    A tree's thresholds then find the splits that a search over subsets would, or nearly for many classes
    (Coppersmith, Hong and Hosking, 1999).
    """

    def rank(groups: Integers) -> Integers:
        outcomes, groups = targets[groups >= 0], groups[groups >= 0]
        sizes = np.bincount(groups)
        if task == "regression":
            scores = np.bincount(groups, outcomes) / sizes
        else:
            counts = np.zeros((len(sizes), int(targets.max()) + 1))
            np.add.at(counts, (groups, outcomes.astype(np.int64)), 1)
            excess = counts / sizes[:, np.newaxis] - counts.sum(axis=0) / len(groups)
            scores = excess @ thin_svd(excess * np.sqrt(sizes)[:, np.newaxis])[2][0]
        return np.argsort(np.argsort(scores, kind="stable"))

    return rank


def add_calendar(design: Design, features: Sequence[Feature], most_waves: int | None) -> Design:
    """Append what `calendar_of` finds. Each feature must still be in its own column."""
    if (step := calendar_of(features, design.values, most_waves)) is None:
        return design
    return design.then(step, is_number=np.append(design.is_number, np.ones(len(step.columns), bool)))


def one_hot_and_impute(design: Design) -> Design:
    """Complete columns, in the features' order: a number, or a category's codes against the first.

    A missing number is the mean. A feature that some rows lack is followed by a column that says which.
    """
    indicators: list[tuple[int, float]] = []
    order: list[int] = []
    counts, means = counts_and_means(design.values)
    for column, values in enumerate(design.values.T):
        levels = [] if design.is_number[column] else np.unique(values[~np.isnan(values)])[1:].tolist()
        if 0 < counts[column] < len(values):
            levels.append(np.nan)
        if design.is_number[column]:
            order.append(column)
        order.extend(design.width + len(indicators) + i for i in range(len(levels)))
        indicators.extend((column, level) for level in levels)
    steps: list[Step] = []
    if indicators:
        columns, asked = map(np.array, zip(*indicators, strict=True))
        steps.append(Indicate(inputs=design.width, columns=columns, levels=asked))
    # An indicator is never missing.
    fill, kept = np.append(means, np.zeros(len(indicators))), np.array(order, np.int64)
    steps.append(Rescale.of(len(fill), kept, fill=fill[kept]))
    return design.then(*steps, is_number=kept < design.width)


def standardize(design: Design, *, centre: bool = True) -> Design:
    """Columns of variance 1, and of mean 0 if `centre`. A constant column keeps its scale.

    The values are overwritten, so they must be some step's own output.
    """
    _, means = counts_and_means(design.values)
    spreads = np.sqrt(variances(design.values, means))
    if not np.isfinite(spreads).all():
        raise Invalid(
            "values_too_large",
            "a feature, or a power of one, is too large to have a variance; rescale it, or lower the degree",
        )
    scale = np.where(spreads > 0, spreads, 1)
    step = Rescale.of(design.width, np.arange(design.width), shift=means if centre else 0.0, scale=scale)
    values = design.values
    values -= step.shift
    values /= step.scale
    return Design((*design.steps, step), values, design.is_number)


def add_products(design: Design, degree: int) -> Design:
    """Append every product of 2 to `degree` number columns, in scikit-learn's order."""
    numbers = np.flatnonzero(design.is_number).tolist()
    count = product_count(len(numbers), degree)
    terms = [term for size in range(2, degree + 1) for term in combinations_with_replacement(numbers, size)]
    column_of: dict[tuple[int, ...], int] = {(number,): number for number in numbers}
    column_of.update({term: design.width + i for i, term in enumerate(terms)})
    left = np.array([column_of[term[1:]] for term in terms], np.int64)
    right = np.array([term[0] for term in terms], np.int64)
    is_number = np.append(design.is_number, np.ones(count, bool))
    return design.then(Multiply(inputs=design.width, left=left, right=right), is_number=is_number)


def keep_best(design: Design, k: int, targets: Targets, task: Task) -> Design:
    """The `k` columns with the largest F statistics, or all if there are no more."""
    if k >= design.width:
        return design
    selector = SelectKBest(f_regression if task == "regression" else f_classif, k=k)
    # Scaling leaves F as it is, and saves scikit-learn's sums of squares from cancelling.
    scaled = standardize(replace(design, values=design.values.copy())).values
    kept = selector.fit(scaled, targets).get_support(indices=True)
    return design.then(Rescale.of(design.width, kept), is_number=design.is_number[kept])
