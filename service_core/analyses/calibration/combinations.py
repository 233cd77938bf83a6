"""Which options go together. A combination that makes no sense is refused with the reason."""

from collections.abc import Iterator

from ...errors import Invalid, listed, quoted
from ...models.choices import Auto, Predictions
from ...models.recipes import Task
from ...stats.conformal.interval_scores import INTERVAL_SCORES
from ...stats.conformal.set_scores import SET_SCORES
from ..sources.source import Source
from .request import Bins, CalibrationRequest
from .searching import FromSearch

_SCORES: dict[Task, list[str]] = {"regression": list(INTERVAL_SCORES), "classification": list(SET_SCORES)}
# With fewer, the rows that learned where a model errs would be missed more in its calibration.
_FEWEST_ROWS_TO_SHARE = 400
_SPLIT_ONLY = {
    "calibration_fraction": "every row both trains and calibrates",
    "calibration_dataset": "every row both trains and calibrates",
    "time_column": "its models would be trained on the future of the rows that they are scored on",
    "assurance": "the spread of its true coverage is not known",
    "adaptive": "there is no one threshold to move",
}
_METHOD_OPTIONS = {"folds": ("cv_plus", "cross_conformal"), "replicates": ("jackknife_after_bootstrap",)}
_EXCLUSIVE = {
    ("calibration_fraction", "calibration_dataset"): "each says which rows calibrate",
    ("split_by", "time_column"): "a group's rows may lie on both sides of any date",
    ("assurance", "time_column"): "rows in time order are not a random draw",
    ("assurance", "adaptive"): "feedback moves the thresholds away from those that were assured",
}


def settled_score(request: CalibrationRequest, source: Source, task: Task, rows: int) -> str:
    if request.gives_spread and request.score in (None, "auto"):
        return _score_of_columns(request)
    # A series drifts to one side, and ends that adapt apart follow that with less width.
    plain = "signed" if request.tracked and task == "regression" else _SCORES[task][0]
    if source.learns:
        return request.score or ("auto" if isinstance(source, FromSearch) else plain)
    if request.score not in (None, "auto") or request.uses_every_row:
        return request.score or plain
    # Beside a calibration dataset, the other may be the model's own training rows, where it errs too little.
    can_learn = rows >= _FEWEST_ROWS_TO_SHARE and bool(request.score or not request.calibration_dataset)
    return "auto" if can_learn or task == "classification" else plain


def _score_of_columns(request: CalibrationRequest) -> str:
    return "normalized" if isinstance(request.model, Predictions) and request.model.scale else "quantile"


def check_combination(request: CalibrationRequest, source: Source) -> None:
    """`request` has its task and score filled in."""
    for fault in (*_model_faults(request), *_score_faults(request), *_method_faults(request, source)):
        raise Invalid("invalid_combination", fault)
    for (one, other), reason in _EXCLUSIVE.items():
        if getattr(request, one) and getattr(request, other):
            raise Invalid("invalid_combination", f"give {one} or {other}, not both: {reason}")


def _model_faults(request: CalibrationRequest) -> Iterator[str]:
    if request.candidates and not isinstance(request.model, Auto):
        yield "give model or candidates, not both"
    if request.selection and not request.candidates:
        yield "selection says how to choose among candidates, and there are none"
    searches = not request.candidates and isinstance(request.model, Auto)
    if request.uses_every_row and (searches or (request.score, request.task) == ("auto", "regression")):
        yield (
            f"method: with {quoted(request.method)} every row calibrates, so none may choose anything, as "
            '"auto" does; name an estimator and a score, or use "split"'
        )


def _score_faults(request: CalibrationRequest) -> Iterator[str]:
    score, task = request.score, request.task or "regression"
    if score not in _SCORES[task]:
        yield f"score: {quoted(score)} is not for {task}; choose from {listed(_SCORES[task])}"
    if request.gives_spread and score != (needed := _score_of_columns(request)):
        yield f"score: the model's columns are for {quoted(needed)}, and {quoted(score)} would not use them"
    for option in ("transform", "bounds"):
        if task == "classification" and getattr(request, option):
            yield f"{option} is for numbers, and the target holds classes"
    if request.transform and request.gives_spread and score == "normalized":
        yield "transform: the scale column is on the target's own scale; transform both before sending them"
    if request.raps and score != "raps":
        yield 'raps is for the score "raps" alone'
    if request.spread_model and (score == "auto" or not request.learns_spread):
        yield 'spread_model is for the scores "normalized" and "quantile", where no column gives the spread'
    if score == "quantile" and request.spread_model and request.spread_model.estimator != "gradient_boosting":
        yield 'spread_model: quantiles are fitted by "gradient_boosting" alone; or send your own as columns'


def _method_faults(request: CalibrationRequest, source: Source) -> Iterator[str]:
    method = quoted(request.method)
    for option, methods in _METHOD_OPTIONS.items():
        if getattr(request, option) and request.method not in methods:
            yield f"{option} is for the method {listed(methods)}, not {method}"
    if not request.uses_every_row:
        return
    if not source.learns:
        yield (
            f"method: {method} refits the model, so it needs a recipe or a stored scikit-learn model; use "
            '"split"'
        )
    if request.method == "cross_conformal" and request.task == "regression":
        yield 'method: "cross_conformal" gives sets of labels; for numbers, use "cv_plus"'
    for option, reason in _SPLIT_ONLY.items():
        if getattr(request, option):
            yield f'{option} is for the method "split"; with {method}, {reason}'
    if isinstance(bins := request.group_by, Bins) and not (bins.column and bins.edges):
        yield (
            f"group_by: with {method}, bins need a `column` and `edges`, since rows that chose them cannot "
            "calibrate"
        )
    if request.folds and request.folds.column and request.split_by:
        yield "give folds.column or split_by, not both: each says which rows stay together"
