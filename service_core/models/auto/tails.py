"""Learning how far a model errs in each direction, row by row."""

from dataclasses import replace

import numpy as np

from ...arrays import Floats
from ...stats.blending import tail_weights
from ...stats.warp import Warp
from ..spread import WithSpread, tail_scales
from .contest import Contest, choice, steady_winner
from .effort import QUICK_FOLDS, Effort
from .learners import Learner, Lesson

_FEWEST_ROWS = 100
# With this many rows, a tail's own quantile is trusted as much as that of both tails together.
_ROWS_TO_TELL_TAILS = 200
# As a share of the usual reach. A scale near 0 would let one row's score set the threshold for all.
_FLOOR = 0.02


def with_tails(
    model: WithSpread, lesson: Lesson, seconds: float, confidence: float, warp: Warp | None
) -> WithSpread:
    """The last feature of `lesson` is the model's prediction, made without the row."""
    effort = Effort.of(lesson, seconds)
    lesson, tail = lesson.take(slice(effort.rows)), (1 - confidence) / 2
    predictions = lesson.rows.values[:, -1:]
    errors = lesson.numbers - predictions[:, 0]
    usual = float(np.quantile(np.abs(errors), confidence) or np.abs(errors).mean() or 1)
    errors, trust = errors / usual, len(errors) / (len(errors) + _ROWS_TO_TELL_TAILS)
    reaches = 1 - trust + trust * np.maximum(np.quantile([-errors, errors], 1 - tail, axis=1), _FLOOR)
    offered = _tasks(effort, errors, tail) if len(lesson) >= _FEWEST_ROWS else {}
    answers: dict[str, Floats] = {}
    for name, (learner, targets, _) in offered.items():
        answers |= replace(lesson, targets=targets).answers({name: learner}, QUICK_FOLDS)
    tasks, guesses = {name: offered[name] for name in answers}, [each.clip(0) for each in answers.values()]
    # Row by row: the constant, then each model. Each is scaled to a mean of its tail's reach.
    means = np.array([1, *(guess.mean() for guess in guesses)])[:, np.newaxis]
    serves = np.array([(True, True), *(sides for _, _, sides in tasks.values())]) & (means > 0)
    alone = np.where(serves, usual * reaches / np.where(means > 0, means, 1), 0)
    shares = np.zeros_like(alone)
    for side, sign in enumerate((-1, 1)):
        own = serves[:, side]
        columns = np.hstack([np.ones_like(predictions), *guesses]).T[own] / means[own]
        shares[own, side] = tail_weights(columns, sign * errors / reaches[side], tail)
    names = np.array(["constant", *(name.removesuffix("_below").removesuffix("_above") for name in tasks)])
    options = {name: alone * (names == name)[:, np.newaxis] for name in names.tolist()}
    options["mixture"] = alone * shares
    contest, floor = Contest(lesson.numbers, confidence, warp), _FLOOR * usual
    scores = {
        name: contest.score(predictions, tail_scales(guesses, tails, floor, len(lesson)))
        for name, tails in options.items()
    }
    winner = steady_winner(scores, "mixture", len(lesson)) if tasks else "constant"
    used = options[winner][1:].any(axis=1)
    spreads = [
        learner.model(replace(lesson, targets=targets))
        for (learner, targets, _), wanted in zip(tasks.values(), used, strict=True)
        if wanted
    ]
    weights = {name: float(shares[names == name].sum() / 2) for name in names.tolist() if winner == "mixture"}
    parts = {
        "spreads": tuple(spreads),
        "tails": options[winner][np.append(True, used)],
        "floor": floor,
        "choices": (choice("tails", scores if tasks else {winner: scores[winner]}, winner, weights),),
    }
    return WithSpread(**dict(model) | parts)


def _tasks(
    effort: Effort, errors: Floats, tail: float
) -> dict[str, tuple[Learner, Floats, tuple[bool, bool]]]:
    """Each spread model, what it is fitted to, and whether it serves the lower tail and the upper."""
    sizes = np.minimum(np.abs(errors), np.quantile(np.abs(errors), 0.995))
    quantile = effort.quantile(round(1 - tail, 12))
    return {name: (learner, sizes, (True, True)) for name, learner in effort.sizes().items()} | {
        "quantiles_below": (quantile, -errors, (True, False)),
        "quantiles_above": (quantile, errors, (False, True)),
    }
