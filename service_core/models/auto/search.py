"""The search for a transform and a blend of models."""

from dataclasses import dataclass, replace

import numpy as np

from ...arrays import Floats
from ...errors import Invalid
from ...stats.blending import mean_weights, pooling_weights
from ...stats.warp import POWERS, Warp
from ..blend import Blend, blended, evidence
from ..fitting import constant_model
from ..tried import Choice
from .contest import Contest, choice, steady_winner
from .effort import FOLDS, QUICK_FOLDS, Effort
from .learners import Lesson

_FEWEST_ROWS_TO_TRANSFORM = 60
# Sums and differences of larger ones overflow.
_LARGEST_TARGET = 1e300


@dataclass(frozen=True)
class Found:
    blend: Blend
    held_out: Floats
    """The blend's answers for the lesson's first rows, by models that had not seen them."""


def search(lesson: Lesson, seconds: float, confidence: float, *, may_warp: bool) -> Found:
    if np.abs(lesson.numbers).max() > _LARGEST_TARGET:
        raise Invalid(
            "values_too_large",
            f"a target is beyond ±{_LARGEST_TARGET:g}; rescale it, or if it means no value, leave it empty",
        )
    effort = Effort.of(lesson, seconds)
    if not may_warp or len(lesson) < _FEWEST_ROWS_TO_TRANSFORM:
        return _best_blend(lesson, effort, confidence, None)
    warp, chosen = _best_warp(lesson, effort, confidence)
    found = _best_blend(replace(lesson, targets=warp.apply(lesson.numbers)), effort, confidence, warp)
    within = warp.sane_range(lesson.numbers)
    blend = found.blend.model_copy(update={"within": within, "choices": (chosen, *found.blend.choices)})
    return Found(blend, found.held_out.clip(*within))


def _best_warp(lesson: Lesson, effort: Effort, confidence: float) -> tuple[Warp, Choice]:
    some, scores = lesson.take(slice(effort.rows)), {}
    warps = {str(power): Warp.of(lesson.numbers, power) for power in POWERS}
    for name, warp in warps.items():
        warped = replace(some, targets=warp.apply(some.numbers))
        answers = warped.answers({name: effort.scout()}, QUICK_FOLDS)
        scores[name] = Contest(warped.numbers, confidence, warp).score(answers[name]) if answers else np.inf
    winner = min(scores, key=scores.__getitem__)
    return warps[winner], choice("transform", scores, winner, {})


def _best_blend(lesson: Lesson, effort: Effort, confidence: float, warp: Warp | None) -> Found:
    """The targets of `lesson` are on the scale of `warp`."""
    some, learners, count = lesson.take(slice(effort.rows)), effort.models(), lesson.class_count
    if not (answers := some.answers(learners, FOLDS)):
        raise Invalid(
            "cannot_fit", "no model gives finite answers for these rows; rescale the largest numbers"
        )
    mean, every = float(some.numbers.mean()), list(answers.values())
    if count:
        weights = pooling_weights(evidence(np.array(every)), some.targets.astype(np.int64))
    else:
        weights = mean_weights(np.array(every)[:, :, 0] - mean, some.numbers - mean)
    mixtures = dict(zip(answers, np.eye(len(answers)), strict=True)) | {"blend": weights}
    intercepts = {name: 0 if count else mean * (1 - own.sum()) for name, own in mixtures.items()}
    held_out = {name: blended(every, own, intercepts[name]) for name, own in mixtures.items()}
    contest = Contest(some.numbers, confidence, warp)
    scores = {name: contest.score(own) for name, own in held_out.items()}
    winner = steady_winner(scores, "blend", len(some))
    parts = dict(zip(answers, mixtures[winner].tolist(), strict=True))
    used = {name: weight for name, weight in parts.items() if weight}
    blend = Blend(
        models=[learners[name].model(lesson) for name in used]
        or [constant_model(len(lesson.features), lesson.targets, count)],
        weights=list(used.values()) or [1],
        intercept=intercepts[winner] if used else 0,
        warp=warp,
        choices=(choice("model", scores, winner, parts),),
    )
    return Found(blend, held_out[winner])
