"""Commands about what the service stores."""

import re
from itertools import islice
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from . import printing, reports
from .calling import READING, Call, option, over_client

commands = typer.Typer()

Kind = Literal["predictors", "datasets", "models", "jobs"]
Key = Annotated[str, typer.Argument(help="A predictor's name, or the id of a dataset, model or job.")]

_PREFIXES: dict[str, Kind] = {"ds": "datasets", "model": "models", "job": "jobs"}
_LISTED: dict[Kind, list[str]] = {
    "predictors": ["name", "version", "task", "target", "created_at"],
    "datasets": ["id", "rows", "created_at"],
    "models": ["id", "library", "compiled", "created_at"],
    "jobs": ["id", "kind", "status", "created_at"],
}
_REPORTS: dict[Kind, Any] = {
    "predictors": reports.predictor,
    "datasets": reports.dataset,
    "models": reports.model,
    "jobs": reports.job,
}


@over_client(commands, *READING)
def upload(call: Call, file: Annotated[Path, typer.Argument(help="A table's file.")]) -> None:
    """Store a table, and show how it was read."""
    call.show(call.client.datasets.upload(file, **call.fields()), reports.dataset)


@over_client(commands, name="list")
def list_all(
    call: Call,
    kind: Annotated[Kind, typer.Argument()] = "predictors",
    limit: Annotated[int | None, option("At most this many.", min=1, max=2**31)] = None,
) -> None:
    """List predictors, datasets, models or jobs."""
    items, heads = list(islice(getattr(call.client, kind), limit)), _LISTED[kind]
    call.show(
        items, lambda _: printing.table(heads, ([getattr(item, head) for head in heads] for item in items))
    )


@over_client(commands)
def show(call: Call, key: Key, version: Annotated[int | None, option("Of a predictor.")] = None) -> None:
    """Show a predictor, dataset, model or job."""
    kind = _kind(key, version)
    call.show(getattr(call.client, kind).get(key, **call.fields(version=version)), _REPORTS[kind])


@over_client(commands)
def report(
    call: Call,
    key: Annotated[str, typer.Argument(help="A predictor's name, or a job's id.")],
    output: Annotated[
        Path | None,
        option("The file. By default, that name or id with .html.", "--output", "-o", dir_okay=False),
    ] = None,
    version: Annotated[int | None, option("Of a predictor.")] = None,
    title: Annotated[str | None, option("Its heading.")] = None,
) -> None:
    """Write a result as one HTML file."""
    file = output or Path(f"{key}.html")
    call.client.report(key, file, version=version, title=title)
    call.show({"report": str(file)}, lambda _: printing.say(f"Wrote {file}."))


@over_client(commands)
def delete(
    call: Call, key: Key, version: Annotated[int | None, option("Only this version of a predictor.")] = None
) -> None:
    """Delete a predictor, dataset, model or job."""
    collection = getattr(call.client, _kind(key, version))
    if version is None:
        collection.delete(key)
    else:
        collection.delete_version(key, version)
    what = key if version is None else f"version {version} of {key}"
    call.show({"deleted": key, "version": version}, lambda _: printing.say(f"Deleted {what}."))


@over_client(commands)
def cancel(call: Call, job: Annotated[str, typer.Argument(help="Its id.")]) -> None:
    """Stop a job."""
    call.show(call.client.jobs.cancel(job), reports.job)


def _kind(key: str, version: int | None) -> Kind:
    """A predictor may be called `model_1`, so only a whole id counts as one."""
    found = re.fullmatch("(ds|model|job)_[0-9a-f]{23}", key)
    if found and version is not None:
        raise typer.BadParameter("only a predictor has versions", param_hint="--version")
    return _PREFIXES[found[1]] if found else "predictors"
