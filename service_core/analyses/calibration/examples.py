"""What a report keeps for drawing. Its size does not grow with the dataset's."""

import math

import numpy as np

from ...arrays import Floats, Integers
from ...histograms import Histogram
from ...predictors.answers import Question
from ...predictors.calibration import Calibration
from ...predictors.intervals import Intervals, Limits
from ...predictors.observed import Observed, Verdicts
from ...predictors.report import JudgedInterval, JudgedSet
from ...predictors.sets import Sets

_MOST_EXAMPLES = 200
_MOST_LABELS = 10


def drawn_for_examples(count: int, seed: int) -> Integers:
    return np.random.default_rng([seed, 4, 1]).choice(count, min(count, _MOST_EXAMPLES), replace=False)


def judged_rows(
    rule: Intervals | Sets, observed: Observed, limits: Limits, targets: Floats | Integers
) -> list[JudgedInterval | JudgedSet]:
    results = rule.results(observed, limits, Question())
    if isinstance(rule, Intervals):
        return [
            JudgedInterval(truth=truth, prediction=_finite(point), lower=_finite(lower), upper=_finite(upper))
            for truth, point, lower, upper in zip(targets, *results.values(), strict=True)
        ]
    truths = [rule.labels[code] if code >= 0 else None for code in targets.tolist()]
    return [
        JudgedSet(truth=truth, set=held[:_MOST_LABELS], size=len(held), covered=truth in held)
        for truth, held in zip(truths, results["set"], strict=True)
    ]


def size_histogram(calibration: Calibration, verdicts: Verdicts) -> Histogram | None:
    if not isinstance(calibration.rule, Intervals):
        return Histogram.of_whole_numbers(verdicts.sizes)
    bounded = verdicts.sizes[np.isfinite(verdicts.sizes)]
    return Histogram.of(bounded) if bounded.size else None


def _finite(value: float) -> float | None:
    return value if math.isfinite(value) else None
