"""Commands that run the service."""

import inspect
import json
from collections.abc import Callable
from typing import Any

import typer

from ..settings import Settings, is_loopback

commands = typer.Typer()


def _with_settings(command: Callable[[Settings], None]) -> None:
    """Add a command whose flags are the fields of `Settings`."""

    def run(**flags: Any) -> None:
        command(Settings(**flags))

    run.__signature__ = inspect.signature(Settings)  # type: ignore[attr-defined]
    run.__annotations__ = Settings.__annotations__
    commands.command(command.__name__, help=command.__doc__)(run)


@_with_settings
def serve(settings: Settings) -> None:
    """Run the API and a worker."""
    _refuse_open_door(settings)
    from ..processes import run_api, supervised_worker

    run_api(settings, supervised_worker(settings))


@_with_settings
def worker(settings: Settings) -> None:
    """Run jobs, and no API."""
    from ..processes import run_worker

    run_worker(settings)


@commands.command()
def openapi() -> None:
    """Print the API's OpenAPI document."""
    from ..main import create_app

    typer.echo(json.dumps(create_app(Settings()).openapi(), indent=2))


def _refuse_open_door(settings: Settings) -> None:
    if not (settings.api_key or settings.allow_no_key or is_loopback(settings.host)):
        typer.echo(
            f"Other machines can reach {settings.host}, so a key is required: set GIVEORTAKE_API_KEY. "
            "To serve anyone who can connect, pass --allow-no-key.",
            err=True,
        )
        raise typer.Exit(2)
