"""Commands that use a predictor."""

import json
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

import typer

from . import printing, reports
from .analysing import Table
from .calling import DRIFTED, FIELDS, READING, Call, option, over_client

if TYPE_CHECKING:
    from service_core.predictors.answers import Summary

commands = typer.Typer()

Name = Annotated[str, typer.Argument(help="The predictor.")]
Version = Annotated[int | None, option("By default, the current one.")]
_SHOWN_ROWS = 20


@over_client(commands, *READING, *FIELDS)
def predict(
    call: Call,
    name: Name,
    table: Table,
    output: Annotated[
        Path | None,
        option("Write to this .csv, .json, .parquet or .arrow.", "--output", "-o", dir_okay=False),
    ] = None,
    confidence: Annotated[float | None, option("By default 0.9.")] = None,
    keep: Annotated[list[str] | None, option("A column to copy to the results. Repeat it.")] = None,
    version: Version = None,
) -> None:
    """Give each row an interval or a set.

    Without --output, a terminal shows the first rows, and a pipe gets all of them as CSV.
    """
    fields = call.fields(confidence=confidence, keep=keep, version=version)
    if output:
        call.show(
            call.client.predict_to_file(name, table, output, **fields),
            lambda summary: printing.say(_summed_up(summary)),
        )
    elif sys.stdout.isatty() and not call.wants_json:
        answer = call.client.answer(name, table, **fields)
        printing.table(answer.results.columns, answer.results.head(_SHOWN_ROWS).rows())
        printing.say(_summed_up(answer.summary))
        if answer.summary.rows > _SHOWN_ROWS:
            printing.say(f"These are the first {_SHOWN_ROWS}. For all of them, add --output results.csv.")
    else:
        with TemporaryDirectory() as folder:
            file = Path(folder, "results.json" if call.wants_json else "results.csv")
            summary = call.client.predict_to_file(name, table, file, **fields)
            with file.open("rb") as results:
                if call.wants_json:
                    printing.as_json(json.load(results))
                else:
                    typer.echo(_summed_up(summary), err=True)
                    shutil.copyfileobj(results, sys.stdout.buffer)


@over_client(commands, *READING)
def feedback(
    call: Call,
    name: Name,
    table: Table,
    id_column: Annotated[str | None, option("With ids, a row that is sent twice counts once.")] = None,
    state: Annotated[str | None, option("What an adaptive predictor's answer carried.")] = None,
    state_column: Annotated[str | None, option("The column that has each row's state.")] = None,
    version: Version = None,
) -> None:
    """Send rows back with their true values."""
    fields = call.fields(id_column=id_column, state=state, state_column=state_column, version=version)
    call.show(call.client.feedback(name, table, **fields), reports.receipt)


@over_client(commands)
def coverage(
    call: Call,
    name: Name,
    confidence: Annotated[float | None, option("By default, the calibration's.")] = None,
    version: Version = None,
) -> None:
    """Show coverage on feedback. Exit with 4 on drift."""
    call.show(live := call.client.coverage(name, confidence=confidence, version=version), reports.coverage)
    if live.status == "drifted":
        raise typer.Exit(DRIFTED)


@over_client(commands)
def recalibrate(
    call: Call,
    name: Name,
    rows: Annotated[int | None, option("How many of the latest rows.")] = None,
    version: Version = None,
) -> None:
    """Publish a new version from recent feedback."""
    call.show(call.client.recalibrate(name, rows=rows, version=version), reports.predictor)


def _summed_up(summary: Summary) -> str:
    source = f"{summary.rows:,} answered by {summary.predictor}, version {summary.version}."
    state = f" State: {summary.state}" if summary.state else ""
    return f"{source} Guarantee: {reports.promise(summary.guarantee)}.{state}"
