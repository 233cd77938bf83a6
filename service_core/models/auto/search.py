"""The search for a transform and a blend of models."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from ...arrays import Floats
from ...errors import Invalid
from ...stats.blending import mean_weights, pooling_weights
from ...stats.warp import POWERS, Warp
from ..blend import Blend, Choice, blended, evidence
from ..fitting import constant_model
from .contest import Contest, choice, steady_winner
from .effort import FOLDS, QUICK_FOLDS, Effort
from .learners import Learner, Lesson

_FEWEST_ROWS_TO_TRANSFORM = 60


@dataclass(frozen=True)
class Found:
    blend: Blend
    held_out: Floats
    """The blend's answers for the lesson's first rows, by models that had not seen them."""


def search(lesson: Lesson, seconds: float, confidence: float, *, may_warp: bool) -> Found:
    effort, warp, choices = Effort.of(lesson, seconds), None, ()
    if may_warp and len(lesson) >= _FEWEST_ROWS_TO_TRANSFORM:
        warp, chosen = _best_warp(lesson, effort, confidence)
        lesson, choices = replace(lesson, targets=warp.apply(lesson.targets)), (chosen,)  # type: ignore[assignment,arg-type]
    some, learners = lesson.take(slice(effort.rows)), effort.models()
    answers = answers_of(some, learners, FOLDS)
    contest, count = Contest(some.targets, confidence, warp), lesson.class_count
    mean, every = float(some.targets.mean()), list(answers.values())
    if count:
        weights = pooling_weights(evidence(np.array(every)), some.targets.astype(np.int64))
    else:
        weights = mean_weights(np.array(every)[:, :, 0] - mean, some.targets - mean)
    mixtures = dict(zip(answers, np.eye(len(answers)), strict=True)) | {"blend": weights}
    intercepts = {name: 0 if count else mean * (1 - own.sum()) for name, own in mixtures.items()}
    held_out = {name: blended(every, own, intercepts[name]) for name, own in mixtures.items()}
    scores = {name: contest.score(own) for name, own in held_out.items()}
    winner = steady_winner(scores, "blend", len(some))
    weights = mixtures[winner]
    models = [learners[name].model(lesson) for name, weight in zip(answers, weights, strict=True) if weight]
    blend = Blend(
        models=models or [constant_model(len(lesson.features), lesson.targets, count)],
        weights=weights[weights > 0] if models else np.ones(1),
        intercept=intercepts[winner] if models else 0,
        warp=warp,
        choices=(
            *choices,
            choice("model", scores, winner, dict(zip(answers, weights.tolist(), strict=True))),
        ),
    )
    return Found(blend, held_out[winner])


def answers_of(lesson: Lesson, learners: dict[str, Learner], folds: int) -> dict[str, Floats]:
    """Held-out answers, of the learners that can be fitted to these rows. Raises if none can."""
    answers = {}
    for name, learner in learners.items():
        with suppress(Invalid):
            if np.isfinite(found := lesson.held_out(learner, folds)).all():
                answers[name] = found
    if not answers:
        name, learner = next(iter(learners.items()))
        lesson.held_out(learner, folds)
        raise Invalid(
            "cannot_fit", "no model gives finite answers for these rows; rescale the largest numbers"
        )
    return answers


def _best_warp(lesson: Lesson, effort: Effort, confidence: float) -> tuple[Warp, Choice]:
    some, scores = lesson.take(slice(effort.rows)), {}
    warps = {str(power): Warp.of(lesson.targets.astype(np.float64), power) for power in POWERS}
    for name, warp in warps.items():
        warped = replace(some, targets=warp.apply(some.targets.astype(np.float64)))
        answers = warped.held_out(effort.scout(), QUICK_FOLDS)
        scores[name] = Contest(warped.targets, confidence, warp).score(answers)
    winner = min(scores, key=scores.__getitem__)
    return warps[winner], choice("transform", scores, winner, {})
