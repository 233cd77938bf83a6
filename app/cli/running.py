"""Commands that run the service."""

import inspect
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import typer

from service_core.errors import Problem

from ..settings import KEY_VARIABLES, Settings, is_loopback

commands = typer.Typer()


def _with_settings(command: Callable[[Settings], None]) -> None:
    """Add a command whose flags are the fields of `Settings`."""

    def run(**flags: Any) -> None:
        from service_core.logs import configure_logs

        settings = Settings(**flags)
        # Workers, fits and readers of files would inherit them.
        for variable in KEY_VARIABLES:
            os.environ.pop(variable, None)
        _refuse_wrong_upstreams(settings)
        configure_logs(settings.log_level)
        command(settings)

    run.__signature__ = inspect.signature(Settings)  # type: ignore[attr-defined]
    run.__annotations__ = Settings.__annotations__
    commands.command(command.__name__, help=command.__doc__)(run)


@_with_settings
def serve(settings: Settings) -> None:
    """Run the API and a worker, or serve one --bundle."""
    _refuse_open_door(settings)
    from ..processes import run_api, supervised_worker

    if settings.bundle:
        run_api(settings, _sidecar(settings, settings.bundle))
    else:
        from ..main import create_app

        _prepare_storage(settings)
        run_api(settings, create_app(settings, supervised_worker(settings)))


@_with_settings
def api(settings: Settings) -> None:
    """Run the API, and no worker."""
    _refuse_open_door(settings)
    from ..main import create_app
    from ..processes import run_api

    _prepare_storage(settings)
    run_api(settings, create_app(settings))


@_with_settings
def worker(settings: Settings) -> None:
    """Run jobs, and no API."""
    from ..processes import run_worker

    _prepare_storage(settings)
    run_worker(settings)


@commands.command()
def openapi() -> None:
    """Print the API's OpenAPI document."""
    from ..main import create_app

    typer.echo(json.dumps(create_app(Settings()).openapi(), indent=2))


def _prepare_storage(settings: Settings) -> None:
    from ..processes import prepare_storage

    try:
        prepare_storage(settings)
    except (Problem, OSError) as problem:
        typer.echo(problem, err=True)
        raise typer.Exit(1) from None


def _sidecar(settings: Settings, bundle: Path) -> Any:
    from ..serving import create_sidecar

    try:
        return create_sidecar(settings, bundle)
    except Problem as problem:
        typer.echo(f"{bundle}: {problem}", err=True)
        raise typer.Exit(1) from None


def _refuse_wrong_upstreams(settings: Settings) -> None:
    try:
        settings.upstreams()
    except Problem as problem:
        typer.echo(problem, err=True)
        raise typer.Exit(2) from None


def _refuse_open_door(settings: Settings) -> None:
    from ..keys import fault_in

    if settings.keys_file and (fault := fault_in(settings.keys_file)):
        typer.echo(f"The keys file {settings.keys_file} {fault}.", err=True)
        raise typer.Exit(2)
    if not (settings.has_keys or settings.allow_no_key or is_loopback(settings.host)):
        typer.echo(
            f"Other machines can reach {settings.host}, so a key is required: set GIVEORTAKE_API_KEY. "
            "To serve anyone who can connect, pass --allow-no-key.",
            err=True,
        )
        raise typer.Exit(2)
