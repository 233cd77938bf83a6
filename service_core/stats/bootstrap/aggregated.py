"""Formulas over aggregates, as the bootstrap estimates them."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass
from functools import cache, partial

import numpy as np

from ...arrays import Floats
from .estimands import Replicates, stacked
from .formulas import Formula, aggregates_in, changed, evaluate
from .jackknife import MOST_GROUPS, Deletions, Jackknife
from .moments import Mean, Moment
from .orders import Order, quantile
from .resampling import Resampler, Tallies, by_unit
from .sums import Terms

_TALLIES_AT_ONCE = 2**21

Aggregate = Moment | Order


class Aggregated:
    """Formulas over the same rows, and so the same resamples."""

    @np.errstate(all="ignore")
    def __init__(self, formulas: Sequence[Formula], resampler: Resampler) -> None:
        self._formulas, self._resampler = formulas, resampler
        aggregates = dict.fromkeys(each for formula in formulas for each in aggregates_in(formula))
        self._orders = {each: resampler.units[each.rows] for each in aggregates if isinstance(each, Order)}
        self._moments: dict[Moment, range] = {}
        terms: list[Floats] = []
        for moment in (each for each in aggregates if isinstance(each, Moment)):
            first = len(terms)
            terms += by_unit(moment.terms(), resampler.units)
            self._moments[moment] = range(first, len(terms))
        self._terms = Terms(np.array(terms).reshape(-1, resampler.unit_count), resampler.bounds)

    def whole(self) -> Replicates:
        return self._of(np.ones((1, self._resampler.unit_count), np.uint16))

    def replicates(self, numbers: range) -> Replicates:
        step = max(_TALLIES_AT_ONCE // self._resampler.unit_count, 1)
        batches = [numbers[start : start + step] for start in range(0, len(numbers), step)]
        return stacked(self._of(self._resampler.tallies(batch)) for batch in batches)

    @np.errstate(all="ignore")
    def jackknife(self) -> Jackknife:
        each = [astuple(self._jackknife(formula)) for formula in self._formulas]
        return Jackknife(*np.hstack(each))

    def _jackknife(self, formula: Formula) -> Jackknife:
        deletions = Deletions.of(self._resampler)
        if not (deletions.are_plain_rows or self._is_smooth(formula)):
            deletions = deletions.grouped(MOST_GROUPS, self._resampler.seed)
        if len(deletions.strata) < 2:
            return Jackknife(*np.full((3, 1), np.nan))
        change = changed(formula, cache(lambda aggregate: aggregate.jackknife(deletions)))
        return Jackknife.of(change.steps[:, np.newaxis], deletions)

    def _is_smooth(self, formula: Formula) -> bool:
        return all(each in self._moments for each in aggregates_in(formula))

    @np.errstate(all="ignore")
    def _of(self, tallies: Tallies) -> Replicates:
        sums = self._terms.sums(tallies)
        known: dict[Aggregate, Floats] = {each: each.of(tallies, own) for each, own in self._orders.items()}
        by_sums = {}
        for moment, own in self._moments.items():
            known[moment], by_sums[moment] = moment.of(sums[:, own])
        values, variances = np.full((2, len(tallies), len(self._formulas)), np.nan)
        for at, formula in enumerate(self._formulas):
            values[:, at], by_moments = evaluate(formula, known)
            if self._resampler.block == 1 and self._is_smooth(formula):
                used = np.concatenate([self._moments[moment] for moment in by_moments])
                slopes = np.vstack([by_sums[moment].T * slope for moment, slope in by_moments.items()]).T
                # A root is infinitely steep at zero, where the resample has no spread to magnify.
                slopes[~np.isfinite(slopes)] = 0
                variances[:, at] = self._terms.variances(tallies, used, slopes)
        return Replicates(values, variances)


@dataclass(frozen=True)
class SideBySide:
    parts: Sequence[Aggregated]
    order: Sequence[int]
    """Where each estimate stands among those of all the parts."""

    def whole(self) -> Replicates:
        return self._joined([part.whole() for part in self.parts])

    def replicates(self, numbers: range) -> Replicates:
        return self._joined([part.replicates(numbers) for part in self.parts])

    def jackknife(self) -> Jackknife:
        return Jackknife(*np.hstack([astuple(part.jackknife()) for part in self.parts])[:, self.order])

    def _joined(self, parts: Sequence[Replicates]) -> Replicates:
        return Replicates(*np.concatenate(parts, axis=2)[:, :, self.order])


def warm_aggregates() -> None:
    """Call each kernel of resampling and of the aggregates once, which loads it or compiles it."""
    column, kept = np.arange(4.0), np.ones(4, bool)
    resampler = Resampler.of_clusters(np.arange(4) // 2, seed=0)
    both = Aggregated(
        [Mean(column[np.newaxis], kept), Order(column, kept, partial(quantile, 0.5))], resampler
    )
    both.replicates(range(1))
    both.jackknife()
    resampler.picks(range(1), 1)
