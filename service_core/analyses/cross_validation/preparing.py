"""From a request and its table to a study. Raises for all that can be seen to be wrong."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from ...errors import Invalid, concerning, listed, quoted
from ...models.catalog import check_recipe
from ...models.choices import Stored
from ...models.paths import penalty_path
from ...models.recipes import Recipe, Task
from ...shapes import Notice
from ...stats.selection.folds import Folds
from ...stats.selection.losses import LOSSES, LossName
from ...storage.models import StoredModel
from ...tables.frames import check_times, describe_features, frame_rows
from ...tables.schema import find_column
from ..samples import Sample, any_repeat, choose_features, without_identifiers
from ..sources.artifact import RefittedArtifact
from ..targets import class_labels, rows_with_target, settle_task, target_values
from .candidates import Candidate, Columns, expand
from .request import CrossValidationRequest, FoldScheme, RecipeCandidate, StoredCandidate
from .study import Study

_WORTH_A_WARNING = 0.05
# With fewer features than this, rows may well agree on all of them by chance.
_TELLING_FEATURES = 5


def prepare(
    request: CrossValidationRequest,
    table: pl.DataFrame,
    stored: dict[str, StoredModel],
    *,
    paths: bool = True,
) -> tuple[Study, list[str], list[Notice]]:
    """The study, the request's features, and warnings. Without `paths`, their penalties are stand-ins."""
    target = find_column(request.target, table.columns)
    usable, warnings = rows_with_target(table[target], "the dataset")
    known = table[target].drop_nulls()
    task = settle_task(known, request.task or _only_task(request))
    labels = class_labels(known) if task == "classification" else None
    scheme = _spelled(request.folds, table, target)
    roles = [target, *filter(None, [scheme.column])]
    default = choose_features(request.features, table.columns, roles)
    # A stored model without names takes every default column, by position.
    if request.features is None and all(model.signature.inputs[0].name for model in stored.values()):
        default, ids = without_identifiers(default, table)
        warnings += ids

    def columns(asked: RecipeCandidate | StoredCandidate, names: Sequence[str] | None) -> tuple[str, ...]:
        if isinstance(asked, RecipeCandidate):
            return tuple(choose_features(names, table.columns, roles) if names else default)
        source = _refittable(asked, stored, table, known, task)
        if source.stored.signature.inputs[0].name and not names:
            return tuple(source.columns(None, table.columns, roles))
        return tuple(source.columns(names or default, table.columns, roles))

    outline = checked_candidates(request.candidates, columns, task)
    read = dict.fromkeys(name for each in outline if isinstance(each.model, Recipe) for name in each.features)
    features = describe_features(table, list(read))
    whole = Sample(frame_rows(table, features), target_values(table[target], labels), np.arange(table.height))
    sample = whole if len(usable) == len(whole) else whole.take(usable)
    losses = chosen_losses(request.loss, request.other_losses, task, sample)
    study = Study(
        table, features, sample, labels, outline, scheme, losses, request.quantile, request.seed, stored
    )
    return with_paths(study, request.candidates, columns) if paths else study, default, warnings


def checked_candidates(
    asked: Sequence[RecipeCandidate | StoredCandidate], columns: Columns, task: Task
) -> list[Candidate]:
    """With stand-ins for the penalties of paths."""
    candidates = expand(asked, columns, lambda _, count: [1.0] * count)
    checked = set()
    for position, candidate in enumerate(candidates):
        if isinstance(recipe := candidate.model, Recipe):
            # A grid repeats each value many times over.
            for param in recipe.params.items() or [()]:
                if (key := repr((recipe.estimator, param))) not in checked:
                    checked.add(key)
                    with concerning(f"candidate {position}"):
                        check_recipe(
                            Recipe(estimator=recipe.estimator, params=dict([param] if param else [])), task
                        )
    return candidates


def with_paths(study: Study, asked: Sequence[RecipeCandidate | StoredCandidate], columns: Columns) -> Study:
    def path(candidate: Candidate, count: int) -> list[float]:
        recipe = Recipe.model_validate(candidate.model)
        return penalty_path(recipe, *study.inputs(candidate), study.sample.targets, count)

    return replace(study, candidates=expand(asked, columns, path))


def chosen_losses(
    first: LossName | None, others: Sequence[LossName], task: Task, sample: Sample
) -> tuple[LossName, ...]:
    for_classes = task == "classification"
    always: list[LossName] = ["log_loss"] if for_classes else []
    names = tuple(
        dict.fromkeys([first or ("misclassification" if for_classes else "squared"), *others, *always])
    )
    for name in names:
        if LOSSES[name].for_classes != for_classes:
            fitting = [each for each, loss in LOSSES.items() if loss.for_classes == for_classes]
            raise Invalid(
                "invalid_combination",
                f"loss: {quoted(name)} is not for {task}; choose from {listed(fitting)}",
            )
    if "poisson_deviance" in names and (least := sample.targets.min()) < 0:
        raise Invalid(
            "invalid_combination", f'loss: "poisson_deviance" is for counts, and a target is {least:g}'
        )
    if "r2" in names and not np.ptp(sample.targets):
        raise Invalid("invalid_combination", 'loss: "r2" needs a target that varies')
    return names


def about_rows(study: Study, folds: Folds) -> list[Notice]:
    warnings, sample = [], study.sample
    if study.labels and study.scheme.scheme == "k_fold":
        counts = np.bincount(sample.targets, minlength=len(study.labels))
        if rare := [
            label for label, count in zip(study.labels, counts, strict=True) if count < folds.per_repeat
        ]:
            message = (
                f"some folds test no row of these classes, which have fewer rows than the "
                f"{folds.per_repeat} folds: {listed(rare)}"
            )
            warnings.append(Notice(code="rare_class", message=message))
    if not folds.forward and (share := _share_with_twins(study, folds)) > _WORTH_A_WARNING:
        message = (
            f"{share:.0%} of the tested rows have an exact twin among the rows that train. That flatters "
            "flexible models, unless new rows repeat old ones as often. Remove the twins, or keep them "
            'together with the scheme "group"'
        )
        warnings.append(Notice(code="duplicate_rows", message=message))
    return warnings


def _share_with_twins(study: Study, folds: Folds) -> float:
    """Of the tested rows, those with a twin in another fold."""
    if not any_repeat(study.sample.targets):
        return 0
    if len(study.features) >= _TELLING_FEATURES:
        marks = study.sample.fingerprints()
    else:
        marks = study.table.drop(study.scheme.column or []).hash_rows().gather(study.sample.positions)
    if not any_repeat(marks.to_numpy()):
        return 0
    rows, fold = pl.DataFrame({"mark": marks, "fold": folds.tested_in[0]}), pl.col("fold")
    parted = fold.min().over("mark") < fold.max().over("mark")
    return float(rows.select(parted.filter(fold >= 0).mean()).item())


def _only_task(request: CrossValidationRequest) -> Task | None:
    """The task that the loss leaves no doubt of."""
    if request.loss is None:
        return None
    return "classification" if LOSSES[request.loss].for_classes else "regression"


def _spelled(scheme: FoldScheme, table: pl.DataFrame, target: str) -> FoldScheme:
    if scheme.column is None:
        return scheme
    with concerning("folds.column"):
        name = find_column(scheme.column, table.columns)
        if name == target:
            raise Invalid("invalid_combination", f"{quoted(name)} is the target; name another column")
        if scheme.scheme == "time":
            check_times(table[name])
    return scheme.model_copy(update={"column": name})


def _refittable(
    asked: StoredCandidate, stored: dict[str, StoredModel], table: pl.DataFrame, target: pl.Series, task: Task
) -> RefittedArtifact:
    if not (model := stored[asked.artifact]).refittable:
        raise Invalid(
            "invalid_combination",
            f"a candidate is fitted again in each fold, and a stored {model.library} model cannot be; "
            "only scikit-learn's can",
        )
    source = RefittedArtifact(Stored(artifact=asked.artifact), model)
    source.task(table, target, task)
    return source
