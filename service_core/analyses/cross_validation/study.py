"""The rows, candidates and losses of a cross-validation, and how its rows are cut into folds."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from ...arrays import Integers
from ...errors import Invalid, quoted
from ...stats.selection import folds
from ...stats.selection.folds import Folds
from ...stats.selection.losses import LossName
from ...storage.blobs import Blobs
from ...storage.models import StoredModel
from ...tables.schema import Feature, Label, Rows
from ..holding_out import ranks_of
from ..samples import Sample
from .candidates import Candidate
from .request import MAX_CELLS, FoldScheme, SchemeName


@dataclass(frozen=True)
class Study:
    table: pl.DataFrame
    """The whole dataset, which `sample.positions` point into."""
    features: tuple[Feature, ...]
    """All that any recipe reads."""
    sample: Sample
    labels: tuple[Label, ...] | None
    candidates: list[Candidate]
    scheme: FoldScheme
    losses: tuple[LossName, ...]
    """Candidates are chosen by the first."""
    quantile: float
    seed: int
    stored: dict[str, StoredModel] = field(default_factory=dict)
    blobs: Blobs | None = None

    @property
    def class_count(self) -> int | None:
        return len(self.labels) if self.labels else None

    def inputs(self, candidate: Candidate) -> tuple[tuple[Feature, ...], Rows]:
        """A recipe's own features, and all the rows as it reads them."""
        place = {feature.name: position for position, feature in enumerate(self.features)}
        own = [place[name] for name in candidate.features]
        if own == list(range(len(place))):
            return self.features, self.sample.rows
        return tuple(self.features[position] for position in own), self.sample.rows.select(own)

    def inside(self, rows: Integers) -> Study:
        """The same selection on some of the rows, with as many folds as they allow."""
        inner = replace(self, sample=self.sample.take(rows), losses=self.losses[:1])
        k = self.scheme.k and max(min(self.scheme.k, inner.units().max() + (self.scheme.scheme != "time")), 2)
        return replace(inner, scheme=self.scheme.model_copy(update={"repeats": None, "k": k}))

    def units(self) -> Integers:
        """Each row's place among the values of the scheme's column, or else among the rows."""
        if self.scheme.column is None:
            return np.arange(len(self.sample))
        return ranks_of(self.table[self.scheme.column], self.sample.positions, "folds.column")

    def folds(self) -> Folds:
        return _SCHEMES[self.scheme.scheme](self, np.random.default_rng(self.seed))


def _strata(study: Study) -> Integers:
    stratified = study.labels and study.scheme.stratify is not False
    return study.sample.targets if stratified else np.zeros(len(study.sample), np.int64)


def _require(study: Study, units: Integers, least: int, purpose: str) -> None:
    if (count := units.max(initial=-1) + 1) < least:
        kind = f"values of {quoted(study.scheme.column)}" if study.scheme.column else "rows"
        raise Invalid(
            "too_few_rows",
            f"folds: for {purpose} there must be {least:,} {kind} or more, and there are {count:,}",
        )


def _repeats(study: Study) -> int:
    repeats = study.scheme.repeats or 1
    if repeats > 1 and (tests := repeats * len(study.sample)) > MAX_CELLS:
        raise Invalid(
            "too_many_fits",
            f"folds.repeats: this would test {tests:,} rows, and the limit is {MAX_CELLS:,}; use fewer",
        )
    return repeats


def _holdout(study: Study, generator: np.random.Generator) -> Folds:
    _require(study, study.units(), 2, "a holdout")
    return folds.holdout(_strata(study), study.scheme.fraction or 0.25, _repeats(study), generator)


def _k_fold(study: Study, generator: np.random.Generator) -> Folds:
    k = study.scheme.k or max(min(10, len(study.sample)), 2)
    _require(study, study.units(), k, f"{k:,} folds")
    return folds.k_fold(_strata(study), k, _repeats(study), generator)


def _each_unit(study: Study, _: np.random.Generator) -> Folds:
    _require(study, units := study.units(), 2, "leaving each out")
    return Folds(units[np.newaxis])


def _by_group(study: Study, generator: np.random.Generator) -> Folds:
    groups = study.units()
    k = study.scheme.k or max(min(10, int(groups.max()) + 1), 2)
    _require(study, groups, k, f"{k:,} folds")
    return folds.by_group(groups, k, _repeats(study), generator)


def _in_time(study: Study, _: np.random.Generator) -> Folds:
    times = study.units()
    k = study.scheme.k or max(min(5, int(times.max())), 1)
    _require(study, times, k + 1, f"{k:,} folds in time")
    made = folds.forward_in_time(times, k)
    if not made.count:
        raise Invalid(
            "too_few_rows", "folds: nearly all the rows are of the first moment, so none can be tested"
        )
    return made


_SCHEMES: dict[SchemeName, Callable[[Study, np.random.Generator], Folds]] = {
    "holdout": _holdout,
    "k_fold": _k_fold,
    "leave_one_out": _each_unit,
    "column": _each_unit,
    "bootstrap": _each_unit,
    "group": _by_group,
    "time": _in_time,
}
