"""From a confidence and a count of scores to a rank, and what follows from that rank."""

import math
from bisect import bisect_left
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache


@dataclass(frozen=True)
class Demand:
    """How often a threshold must bound a new score."""

    confidence: Fraction
    assurance: Fraction | None = None
    """If given, the chance, over the draw of the scores, that it does so at least that often."""

    @classmethod
    def of(cls, confidence: float, assurance: float | None = None) -> Demand:
        # As floats, 0.55 times 100 comes to a little over 55, and would round up to 56.
        return cls(Fraction(str(confidence)), None if assurance is None else Fraction(str(assurance)))

    def each_tail(self) -> Demand:
        """What each of two one-sided bounds must meet, for the interval between them to meet this."""
        return Demand((1 + self.confidence) / 2, self.assurance and (1 + self.assurance) / 2)


@lru_cache(maxsize=4096)
def conformal_rank(count: int, demand: Demand) -> int:
    """Which of `count` sorted scores bounds a new one, counting from 1; above `count` when none does."""
    rank = math.ceil(demand.confidence * (count + 1))
    if demand.assurance is None:
        return rank
    from scipy.special import betaincc

    # The k-th score's true coverage follows Beta(k, count + 1 - k) (Vovk, 2012).
    def assurance(k: int) -> float:
        return float(betaincc(k, count + 1 - k, float(demand.confidence)))

    return bisect_left(range(count + 1), float(demand.assurance), lo=rank, key=assurance)


def scores_needed(demand: Demand) -> int:
    """The fewest scores that give a finite threshold."""
    plain = math.ceil(demand.confidence / (1 - demand.confidence))
    if demand.assurance is None:
        return plain
    # The largest of n scores covers less than c with probability c to the power n.
    return max(plain, math.ceil(math.log(1 - demand.assurance) / math.log1p(demand.confidence - 1)))


def cross_coverage(confidence: Fraction, fold_sizes: list[int], tails: int) -> float:
    """What CV+, jackknife+ and cross-conformal sets are proved to cover, rounded down.

    It is 1 - 2α, less a term that is 0 for folds of one row (Barber, Candès, Ramdas and Tibshirani, 2021).
    """
    count, folds = sum(fold_sizes), len(fold_sizes)
    slack = min(
        2 * (1 - Fraction(1, folds)) / (min(fold_sizes) + 1), (1 - Fraction(folds, count)) / (folds + 1)
    )
    return max(math.floor((2 * confidence - 1 - tails * slack) * 10**6), 0) / 10**6
