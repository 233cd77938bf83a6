"""What would fail a whole cross-validation, and shows once its rows are cut into folds."""

from ...errors import Invalid, concerning, quoted
from ...models.obstacles import obstacle
from ...models.recipes import Recipe
from ...models.sizes import check_leaves
from ...models.widths import check_width
from .resampled import Resampled
from .study import Study
from .trials import Course


def check_sizes(study: Study) -> None:
    """Refuse a candidate whose trees or encoded columns would be past a limit."""
    encodings = set()
    for position, candidate in enumerate(study.candidates):
        if isinstance(recipe := candidate.model, Recipe):
            with concerning(f"candidate {position}"):
                check_leaves(recipe, len(study.sample), study.class_count or 0)
                # A grid repeats each encoding many times over.
                if (encoding := (recipe.estimator, repr(recipe.steps), candidate.features)) not in encodings:
                    encodings.add(encoding)
                    check_width(recipe, *study.inputs(candidate))


def check_course(course: Course, *, nested: bool) -> None:
    study, folds = course.study, course.folds
    check_sizes(study)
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
