"""What the commands over the client share: their flags, their output and their exit codes."""

import inspect
import json
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer

from service_core.errors import Problem, quoted

from .printing import as_json, complain

if TYPE_CHECKING:
    from ..client import Client


_OWN_ARGUMENTS = {
    "self",
    "name",
    "table",
    "file",
    "target",
    "model",
    "dataset",
    "calibration_dataset",
    "test_dataset",
}
REFUSED, UNREACHABLE, DRIFTED, INTERRUPTED = 1, 3, 4, 130


def option(meaning: str, *names: str, **rules: Any) -> Any:
    return typer.Option(*names, help=meaning, show_default=False, **rules)


def _flag(name: str, kind: Any, details: Any, default: Any = None) -> inspect.Parameter:
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[kind, details]
    )


# Written out, since loading `ReadOptions` would double the time of `--help`. A test holds the two together.
READING = [
    _flag("sheet", str | None, option("A workbook's sheet, by name or by number from 1.")),
    _flag("encoding", str | None, option("Of a text file that is not UTF-8, such as windows-1252.")),
    _flag("separator", str | None, option("Between cells: comma, semicolon, tab or pipe.")),
    _flag("header_line", int | None, option("The line of the column names, from 1.")),
    _flag("decimal", str | None, option("The decimal mark: point or comma.")),
    _flag("date_order", str | None, option("Either day_first or month_first.")),
    _flag("types", list[str] | None, option("Such as zip:category. Repeat it.", metavar="COLUMN:TYPE")),
]
FIELDS = [
    _flag(
        "fields", list[str] | None, option("Any other field of the request.", "--set", metavar="FIELD=JSON")
    )
]
_COMMON = [
    _flag("wants_json", bool, option("Print the whole result as JSON.", "--json"), False),
    _flag("url", str | None, option("The service. Or GIVEORTAKE_URL; by default http://127.0.0.1:8000.")),
    _flag("api_key", str | None, option("Or GIVEORTAKE_API_KEY, which other users cannot see.")),
]


@dataclass(frozen=True)
class Call:
    client: Client
    wants_json: bool
    shared: dict[str, Any]
    """The request's fields from the reader's flags and from --set."""

    def fields(self, **flags: Any) -> dict[str, Any]:
        """Those, and the command's own flags that were given."""
        given = {name: value for name, value in flags.items() if value is not None}
        if both := given.keys() & self.shared.keys():
            raise typer.BadParameter(f"{min(both)} is given by a flag too", param_hint="--set")
        return given | self.shared

    def show[Result](self, result: Result, readably: Callable[[Result], None]) -> None:
        (as_json if self.wants_json else readably)(result)


def over_client(
    commands: typer.Typer, *flags: inspect.Parameter, name: str | None = None
) -> Callable[[Callable[..., None]], None]:
    """Add a command that takes a `Call` first. It gains `flags`, and those that name the service."""

    def add(command: Callable[..., None]) -> None:
        def run(*, wants_json: bool, url: str | None, api_key: str | None, **given: Any) -> None:
            shared = {flag.name: value for flag in flags if (value := given.pop(flag.name)) is not None}
            shared |= dict(map(_field, shared.pop("fields", ())))
            with _exit_codes(wants_json), _client(url, api_key) as client:
                command(Call(client, wants_json, shared), **given)

        parameters = [*list(inspect.signature(command).parameters.values())[1:], *flags, *_COMMON]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {each.name: each.annotation for each in parameters}
        commands.command(name or command.__name__.replace("_", "-"), help=command.__doc__)(run)

    return add


def json_or_text(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError as error:
        if text.lstrip().startswith(("{", "[")):
            raise typer.BadParameter(f"{quoted(text)} is not JSON: {error}") from None
        return text


def _field(entry: str) -> tuple[str, Any]:
    name, equals, text = entry.partition("=")
    if not equals:
        raise typer.BadParameter(f"{quoted(entry)} is not FIELD=JSON, such as seed=1", param_hint="--set")
    if name in _OWN_ARGUMENTS:
        raise typer.BadParameter(f"{name} is not set in this way; see --help", param_hint="--set")
    return name, json_or_text(text)


def _client(url: str | None, api_key: str | None) -> Client:
    # httpx loads its own command line whenever it can, and that takes as long as the rest of it.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
    from ..client import Client

    return Client(url, api_key, on_warning=lambda notice: complain("Warning", notice.code, notice.message))


@contextmanager
def _exit_codes(wants_json: bool) -> Iterator[None]:
    def fail(exit_code: int, code: str, detail: str) -> NoReturn:
        complain("Error", code, detail)
        if wants_json:
            as_json({"error": {"code": code, "detail": detail}})
        raise typer.Exit(exit_code)

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    except KeyboardInterrupt:
        fail(INTERRUPTED, "interrupted", "interrupted")
    except Problem as problem:
        from ..client import Unreachable

        fail(UNREACHABLE if isinstance(problem, Unreachable) else REFUSED, problem.code, problem.detail)
    except BrokenPipeError:
        # The reader, such as `head`, has what it wanted. Typer ends quietly.
        raise
    except OSError as error:
        fail(REFUSED, "unusable_file", f"{error.filename2 or error.filename}: {error.strerror}")
