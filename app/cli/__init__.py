"""The command line. Commands import what they need when they run, so that `--help` is quick."""

from typing import Any

import typer
from typer.core import TyperGroup

from . import analysing, converting, keeping, predicting, running


class _Commands(TyperGroup):
    def get_help_option(self, ctx: Any) -> Any:
        # Typer loads pydantic to check a flag that is None, which would double the time of a command's help.
        if option := super().get_help_option(ctx):
            option.default = False
        return option


cli = typer.Typer(
    cls=_Commands,
    help="Honest error bars on any model.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    # Rich's help takes longer to load than all the rest.
    rich_markup_mode=None,
)
for group in (running, analysing, predicting, keeping, converting):
    cli.add_typer(group.commands)


def main() -> None:
    cli(prog_name="giveortake")
