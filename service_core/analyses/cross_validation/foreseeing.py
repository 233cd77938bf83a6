"""What would fail a whole cross-validation, and shows once its rows are cut into folds."""

from ...errors import Invalid, concerning, quoted
from ...models.obstacles import obstacle
from ...models.recipes import Recipe
from .resampled import Resampled
from .trials import Course


def check_course(course: Course, *, nested: bool) -> None:
    study, folds = course.study, course.folds
    if study.losses[0] == "auc" and folds.leaves_one_out:
        raise Invalid(
            "invalid_combination",
            'loss: "auc" compares rows within a fold, so it does not exist where rows are tested singly; use '
            '"k_fold"',
        )
    # From the third on, a fold trains on at least as many units as a selection can be made with.
    for fold in range(min(folds.count, 2) if nested else 0):
        with concerning(f"nested: inside fold {fold}"):
            study.inside(folds.split(fold)[0]).folds()
    _check_some_candidate_fits(course)


def _check_some_candidate_fits(course: Course) -> None:
    study, folds = course.study, course.folds
    everything = fewest = study.sample.targets
    if not isinstance(course, Resampled):
        fewest = everything[
            folds.split(0 if folds.forward or course.by_row else int(course.weights.argmax()))[0]
        ]
    reasons = []
    for candidate in study.candidates:
        if not isinstance(recipe := candidate.model, Recipe):
            return
        targets = everything if obstacle(recipe, everything) else fewest
        if not (reason := obstacle(recipe, targets)):
            return
        reasons.append(f"{quoted(recipe.estimator)}, to {len(targets):,} training rows: {reason}")
    raise Invalid(
        "cannot_fit",
        f"candidates: none can be fitted. The first is {reasons[0]}; choose another estimator, or other "
        "`params`",
    )
