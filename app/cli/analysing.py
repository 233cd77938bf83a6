"""Commands that run a job on a table."""

from typing import Annotated, Any

import typer

from . import reports
from .calling import FIELDS, READING, Call, json_or_text, option, over_client

commands = typer.Typer()

Table = Annotated[str, typer.Argument(help="A table's file, or a dataset's id.")]
Target = Annotated[str, option("The column to predict.")]
Features = Annotated[
    list[str] | None, option("A column to use. Repeat it; by default, all.", "--feature", "-f")
]
Task = Annotated[str | None, option("Either regression or classification; usually inferred.")]
Seed = Annotated[int | None, option("The same seed repeats a result.")]
_MODEL = "An estimator's name, a model's file or id, or JSON."


@over_client(commands, *READING, *FIELDS)
def calibrate(
    call: Call,
    table: Table,
    target: Target,
    name: Annotated[str, option("The predictor's name. One that exists gains a version.")],
    features: Features = None,
    model: Annotated[str | None, option(f"{_MODEL} By default, auto.")] = None,
    task: Task = None,
    method: Annotated[str | None, option("Such as split, cv_plus or jackknife_plus.")] = None,
    score: Annotated[str | None, option("Such as absolute, normalized, quantile, lac or aps.")] = None,
    group_by: Annotated[str | None, option("A column, for a guarantee in each of its groups.")] = None,
    time_column: Annotated[str | None, option("Train on earlier rows, and calibrate on the latest.")] = None,
    calibration_dataset: Annotated[str | None, option("A file or dataset to calibrate on.")] = None,
    test_dataset: Annotated[str | None, option("A file or dataset for the report alone.")] = None,
    seed: Seed = None,
) -> None:
    """Publish a predictor of one column of a table."""
    fields = call.fields(
        target=target,
        name=name,
        features=features,
        model=_model(model),
        task=task,
        method=method,
        score=score,
        group_by=group_by,
        time_column=time_column,
        calibration_dataset=calibration_dataset,
        test_dataset=test_dataset,
        seed=seed,
    )
    call.show(call.client.calibrate(table, **fields), reports.calibration)


@over_client(commands, *READING, *FIELDS)
def cross_validate(
    call: Call,
    table: Table,
    target: Target,
    models: Annotated[list[str], option(f"A candidate. {_MODEL} Repeat it.", "--model")],
    features: Features = None,
    folds: Annotated[str | None, option("How many, a scheme such as leave_one_out, or JSON.")] = None,
    loss: Annotated[str | None, option("Such as squared, absolute, log_loss or auc.")] = None,
    task: Task = None,
    seed: Seed = None,
) -> None:
    """Compare models on the same folds."""
    scheme = folds and json_or_text(folds)
    fields = call.fields(
        target=target,
        candidates=list(map(_model, models)),
        features=features,
        folds={"scheme": scheme} if isinstance(scheme, str) else scheme,
        loss=loss,
        task=task,
        seed=seed,
    )
    call.show(call.client.cross_validate(table, **fields), reports.cross_validation)


@over_client(commands, *READING, *FIELDS)
def bootstrap(
    call: Call,
    table: Table,
    statistics: Annotated[list[str] | None, typer.Argument(help="Such as 'mean(x) / mean(u)'.")] = None,
    target: Annotated[str | None, option("In place of statistics: the column that a model explains.")] = None,
    features: Features = None,
    model: Annotated[str | None, option("An estimator's name, or JSON. By default, linear.")] = None,
    replicates: Annotated[int | None, option("By default 2000.")] = None,
    confidence: Annotated[float | None, option("By default 0.95.")] = None,
    seed: Seed = None,
) -> None:
    """Put intervals on statistics or coefficients."""
    fields = call.fields(
        statistics=statistics,
        target=target,
        features=features,
        model=_model(model),
        replicates=replicates,
        confidence=confidence,
        seed=seed,
    )
    call.show(call.client.bootstrap(table, **fields), reports.bootstrap)


def _model(text: str | None) -> Any:
    return json_or_text(text) if text and text.lstrip().startswith("{") else text
