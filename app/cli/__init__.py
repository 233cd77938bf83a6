"""The command line. Commands import what they need when they run, so that `--help` is quick."""

import typer

from . import analysing, converting, keeping, predicting, running

cli = typer.Typer(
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
