"""The standings as the API tells them."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from ...errors import listed
from ...shapes import Notice
from ...stats.selection.losses import entropy
from ...tables.cells import spelling
from .criteria import agreement, criteria_of, no_criteria
from .request import CrossValidationRequest
from .resampled import Resampled
from .result import CandidateResult, CrossValidation, Estimate, Information, Nested, ResampledErrors
from .standings import Standings

_MOST_FOLDS_SHOWN = 200
_NEARLY_NONE = 0.1
_RULES = ("best", "one_standard_error")


def summarise(
    request: CrossValidationRequest,
    standings: Standings,
    features: list[str],
    inner_picks: Sequence[tuple[int, int]],
    warnings: list[Notice],
) -> CrossValidation:
    """`inner_picks` has, for each fold of a nested one, what each rule chose inside it."""
    study, nats = standings.course.study, math.log(2) if request.unit == "bits" else 1
    candidates = candidate_results(standings, features, nats)
    criteria = [candidate.criteria for candidate in candidates]
    return CrossValidation(
        rows=len(study.sample),
        features=features,
        folds=course.replicates if isinstance(course := standings.course, Resampled) else course.folds.count,
        loss=study.losses[0],
        higher_is_better=standings.sign < 0,
        best=standings.best,
        one_standard_error=standings.simplest,
        candidates=candidates,
        agreement=agreement(criteria, standings.bases, standings.best, standings.simplest),
        nested=_nested(standings, inner_picks) if inner_picks else None,
        entropy=entropy(study.sample.targets) / nats if study.labels else None,
        unit=request.unit if study.labels else None,
        seed=study.seed,
        warnings=[*warnings, *_about_candidates(standings)],
    )


def candidate_results(
    standings: Standings, features: Sequence[str], nats: float = 1
) -> list[CandidateResult]:
    """`nats` is the size of the unit of information."""
    course, study, values = standings.course, standings.course.study, standings.values
    sound = [None if at in standings.failures else basis for at, basis in enumerate(standings.bases)]
    criteria = criteria_of(sound, len(study.sample))
    from_best = standings.estimate(values[0] - values[0][:, [standings.best]])
    others = {name: standings.estimate(values[at], at) for at, name in enumerate(study.losses)}
    cross_entropy = np.where(np.isnan(standings.errors), np.nan, others.get("log_loss", [0])[0]) / nats
    per_fold = standings.errors[np.newaxis] if course.folds.count == 1 else values[0]
    has_folds = len(per_fold) <= _MOST_FOLDS_SHOWN and not isinstance(course, Resampled)
    results = []
    for at, candidate in enumerate(study.candidates):
        told = {
            "model": candidate.shown(),
            "features": None if list(candidate.features) == features else candidate.features,
            "criteria": no_criteria("the candidate failed") if at in standings.failures else criteria[at],
        }
        if failure := standings.failures.get(at):
            results.append(CandidateResult(**told, error=None, standard_error=None, failure=failure))
            continue
        error, training = standings.errors[at], standings.training_error(at)
        information = None
        if "log_loss" in others:
            own = cross_entropy[at]
            information = Information(cross_entropy=own, excess_kl=own - np.nanmin(cross_entropy))
        results.append(
            CandidateResult(
                **told,
                error=error,
                standard_error=standings.standard_errors[at],
                per_fold=per_fold[:, at].tolist() if has_folds else None,
                from_best=Estimate(error=from_best[0][at], standard_error=from_best[1][at]),
                training_error=training,
                optimism=standings.sign * (error - training),
                other_losses={
                    name: Estimate(error=errors[at], standard_error=spreads[at])
                    for name, (errors, spreads) in list(others.items())[1:]
                },
                complexity=standings.complexity(at),
                nonzero=basis.nonzero if (basis := sound[at]) else None,
                information=information,
                bootstrap=standings.resampled(at),
            )
        )
    return results


def out_of_fold(standings: Standings, target: str) -> Iterator[pl.DataFrame]:
    """A row for each test of a row by a candidate that did not fail."""
    study = standings.course.study
    for tested in sorted(standings.kept, key=lambda each: (each.candidates[0], each.folds[0])):
        rows = study.sample.positions[tested.rows]
        for column, candidate in enumerate(tested.candidates):
            if candidate in standings.failures:
                continue
            outputs = tested.outputs[:, column]
            answers: dict[str, object] = {"prediction": outputs[:, 0]}
            if study.labels:
                answers = {"prediction": pl.Series(study.labels).gather(outputs.argmax(axis=1))}
                answers |= {f"p({spelling(label)})": outputs[:, at] for at, label in enumerate(study.labels)}
            known = {"row": rows, "fold": tested.folds, "target": study.table[target].gather(rows)}
            yield pl.DataFrame({"candidate": np.full(len(rows), candidate), **known, **answers})


def _nested(standings: Standings, inner_picks: Sequence[tuple[int, int]]) -> dict[str, Nested]:
    """Every candidate was tested in every fold, so this only looks up the chosen one's losses."""
    course, picks, values = standings.course, np.array(inner_picks), standings.values[0]
    by_unit = picks[course.folds.tested_in[0]] if course.by_row else picks
    errors, spreads = standings.estimate(np.take_along_axis(values, by_unit, axis=1))
    return {
        rule: Nested(error=errors[at], standard_error=spreads[at], picks=picks[:, at].tolist())
        for at, rule in enumerate(_RULES)
    }


def _interpolates(errors: ResampledErrors | None, perfect: float) -> bool:
    if errors is None or errors.training is None or errors.leave_one_out is None:
        return False
    return abs(errors.training - perfect) < _NEARLY_NONE * abs(errors.leave_one_out - perfect)


def _named(candidates: Sequence[int]) -> str:
    return f"candidate{'s' * (len(candidates) > 1)} {listed(candidates)}"


def _about_candidates(standings: Standings) -> Iterator[Notice]:
    if failed := sorted(standings.failures):
        message = (
            f"there is no error for {_named(failed)}. The first failure: "
            f"{standings.failures[failed[0]].detail}"
        )
        yield Notice(code="candidate_failed", message=message)
    every, perfect = range(len(standings.errors)), float(standings.sign < 0)
    if memorising := [at for at in every if _interpolates(standings.resampled(at), perfect)]:
        message = (
            f"the training rows are all but reproduced by {_named(memorising)}, so "
            "`naive` and `point_632` are far too hopeful; go by `point_632_plus`, or use folds"
        )
        yield Notice(code="interpolating_model", message=message)
    if deficient := [at for at, basis in enumerate(standings.bases) if basis and basis.rank_deficient]:
        message = (
            f"the columns of {_named(deficient)}, with those for levels and gaps, are constant, collinear or "
            "more than the rows. Of equally good fits the smallest is used; a penalty would choose better"
        )
        yield Notice(code="rank_deficient", message=message)
