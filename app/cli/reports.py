"""Each result as a person reads it. `--json` has the rest."""

from typing import TYPE_CHECKING, Any

from .printing import cell, facts, percent, say, table

if TYPE_CHECKING:
    from service_core.analyses.calibration.result import Calibrated
    from service_core.predictors.answers import Guarantee
    from service_core.predictors.description import Description
    from service_core.predictors.feedback_terms import Receipt
    from service_core.predictors.live_coverage import LiveCoverage, Observation
    from service_core.predictors.report import Report
    from service_core.storage.resources import Dataset, Job, ModelRecord

    from ..client.results import Bootstrapped, CrossValidated


def calibration(result: Calibrated) -> None:
    say(f"Published {result.predictor}, version {result.version}.")
    if result.selection:
        say(f"Chose {_candidate(result.selection.model)}.")
    _report(result.report)


def cross_validation(result: CrossValidated) -> None:
    say(f"{result.rows:,} rows, {result.folds:,} folds, loss {result.loss}, seed {result.seed}.")
    rules = {"best": result.best, "simplest within one standard error": result.one_standard_error}
    rows = [
        [
            index,
            _candidate(each.model, each.features),
            each.error,
            each.standard_error,
            each.failure.detail if each.failure else [rule for rule in rules if rules[rule] == index],
        ]
        for index, each in enumerate(result.candidates)
    ]
    table(["", "candidate", "error", "standard error", ""], rows)
    for rule, estimate in (result.nested or {}).items():
        say(f"Choosing by {rule} has a nested error of {cell(estimate.error)}.")
    _kept(result.dataset)
    _charts(result.job)


def bootstrap(result: Bootstrapped) -> None:
    say(f"{result.rows:,} rows, {result.replicates:,} replicates, seed {result.seed}.")
    rows = []
    for each in [*result.estimates, *(row.fitted_mean for row in result.at)]:
        kind = "bca" if each.intervals.bca else "percentile"
        ends = getattr(each.intervals, kind)
        rows.append(
            [
                each.name,
                each.estimate,
                each.standard_error,
                ends and ends.lower,
                ends and ends.upper,
                ends and kind,
            ]
        )
    table(
        ["", "estimate", "standard error", "lower", "upper", f"{percent(result.confidence)} interval"], rows
    )
    _kept(result.dataset)
    _charts(result.job)


def receipt(result: Receipt) -> None:
    facts(result.model_dump(exclude={"warnings"}))


def coverage(result: LiveCoverage) -> None:
    say(f"{result.predictor}, version {result.version}, at {percent(result.confidence)}: {result.status}.")
    parts: list[tuple[str, Observation]] = [("all", result), ("recent", result.recent)]
    parts += [(f"group {each.group}" if each.seen else "unseen groups", each) for each in result.groups]
    parts += [(f"class {each.label}", each) for each in result.classes]
    table(
        ["", "rows", "covered", "95% interval", "mean size"],
        (
            [name, each.rows, percent(each.observed), _span(each.interval), _size(each)]
            for name, each in parts
        ),
    )


def predictor(shown: Description) -> None:
    fields = (
        "name",
        "version",
        "versions",
        "task",
        "target",
        "labels",
        "method",
        "score",
        "calibration_rows",
    )
    features = [feature.name for feature in shown.features]
    facts(
        {name: getattr(shown, name) for name in fields}
        | {"features": features, "guarantee": promise(shown.guarantee)}
    )
    _report(shown.report)


def dataset(shown: Dataset) -> None:
    facts(shown.model_dump(include={"id", "created_at", "rows"}))
    table(["column", "type", "missing"], ([each.name, each.type, each.missing] for each in shown.columns))


def model(shown: ModelRecord) -> None:
    facts(shown.model_dump(exclude={"signature"}) | shown.signature.model_dump(include={"task", "labels"}))
    table(["input", "type"], ([each.name, each.type] for each in shown.signature.inputs))


def job(shown: Job) -> None:
    facts(shown.model_dump(exclude={"result"}))


def promise(guarantee: Guarantee) -> str:
    if guarantee.coverage is None:
        return "none"
    return f"{percent(guarantee.coverage)} coverage, {guarantee.scope}; assumes {guarantee.assumes}"


def _report(report: Report | None) -> None:
    if not report:
        return
    say(f"{report.calibration_rows:,} rows calibrated. Judged on the {report.judged_on.replace('_', ' ')}:")
    table(
        ["confidence", "covered", "95% interval", "mean size"],
        (
            [percent(each.confidence), percent(each.coverage), _span(each.coverage_interval), _size(each)]
            for each in report.overall
        ),
    )


def _candidate(form: dict[str, Any], features: list[str] | None = None) -> str:
    settings = [form.get("params"), *form.get("steps", ()), features]
    return "; ".join(
        cell(each) for each in [form.get("estimator") or form.get("artifact"), *settings] if each
    )


def _span(span: Any) -> str:
    return f"{percent(span.lower)} to {percent(span.upper)}" if span else ""


def _size(figures: Any) -> Any:
    return figures.mean_width if figures.mean_set_size is None else figures.mean_set_size


def _charts(job: str) -> None:
    say(f"For charts: giveortake report {job}")


def _kept(key: str | None) -> None:
    if key:
        say(f"Stored as the dataset {key}.")
