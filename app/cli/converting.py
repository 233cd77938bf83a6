"""The command that turns a pickled model into a file that the service takes."""

from pathlib import Path
from typing import Annotated

import typer

from service_core.errors import Problem

commands = typer.Typer()


@commands.command()
def convert(
    model: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="A joblib or pickle file.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", dir_okay=False, help="Beside the model, unless given.")
    ] = None,
) -> None:
    """Turn a pickled model into a file that the service takes. Loading a pickle runs its code."""
    from service_core.models.artifacts.converting import read_pickle

    try:
        file, artifact = read_pickle(model)
        output = output or model.with_suffix(file.suffix)
        if output.exists() and output.samefile(model):
            raise typer.BadParameter(
                "that would overwrite the model; name another file", param_hint="--output"
            )
        output.write_bytes(file.content)
    except (Problem, OSError) as problem:
        typer.echo(f"Cannot convert {model}: {problem}", err=True)
        raise typer.Exit(1) from None
    typer.echo(f"Wrote {output}. Send it to POST /api/v1/models.")
    if artifact.compiled is None:
        typer.echo(f"It does not compile, so it is served more slowly: {artifact.why_not_compiled}.")
    else:
        typer.echo("It compiles.")
