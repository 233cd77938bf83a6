"""The command line. Commands import what they need when they run, so that `--help` is quick."""

import typer

from . import converting, running

cli = typer.Typer(
    help="Honest error bars on any model.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
cli.add_typer(running.commands)
cli.add_typer(converting.commands)


def main() -> None:
    cli(prog_name="giveortake")
