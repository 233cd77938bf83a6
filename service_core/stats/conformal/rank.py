"""From a confidence and a count of scores to a rank, and what follows from that rank."""

import math
from fractions import Fraction
from functools import lru_cache

from ...arrays import Floats


@lru_cache(maxsize=1024)
def conformal_rank(count: int, confidence: float) -> int:
    """Which of `count` sorted scores bounds a new one, counting from 1; above `count` when none does."""
    # As floats, 0.55 times 100 comes to a little over 55, and would round up to 56.
    return math.ceil(Fraction(str(confidence)) * (count + 1))


def threshold(sorted_scores: Floats, confidence: float) -> float:
    """The score that a new one stays at or under with probability `confidence` or more; maybe infinite."""
    rank = conformal_rank(len(sorted_scores), confidence)
    return float(sorted_scores[rank - 1]) if rank <= len(sorted_scores) else math.inf


def scores_needed(confidence: float) -> int:
    """The fewest scores that give a finite threshold."""
    exact = Fraction(str(confidence))
    return math.ceil(exact / (1 - exact))
