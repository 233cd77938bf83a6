"""Reading feedback from JSON or a file, with the readers that predictions use."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import msgspec
from pydantic import ConfigDict

from service_core.errors import Invalid, TooLarge, quoted
from service_core.predictors.answers import VersionNumber
from service_core.predictors.evidence import NEEDS_TARGET, feedback_columns
from service_core.predictors.feedback_terms import FileOptions
from service_core.predictors.predictor import Predictor
from service_core.shapes import Asked, Notice
from service_core.tables.cells import spelling
from service_core.tables.rows import RowReader
from service_core.tables.schema import Label, Rows, find_column
from service_core.tables.wording import counted

from .json_rows import each_decoded, plain_numbers, split_request
from .problems import Malformed

_MOST_ROWS = 250_000
_LONGEST_ID = 200


class FeedbackOptions(Asked):
    version: VersionNumber | None = None
    """The one that answered these rows. By default the one that `state` is from, or else the current one."""
    state: str | list[str] | None = None
    """What an adaptive predictor's answer carried, or a list with one for each row."""
    ids: list[Any] | None = None
    """Text or a whole number for each row. A row whose id has come before is passed over."""


class FeedbackRequest(FeedbackOptions):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [{"rows": [{"carat": 0.7, "cut": "Ideal", "price": 2757}], "ids": [1]}]
        }
    )

    rows: list[dict[str, Label | None] | list[Label | None]]
    """As they were sent for prediction, with the true target; in an array, it comes last."""


@dataclass(frozen=True)
class Lot:
    """Some rows of a batch. A list that was not sent is empty."""

    rows: Rows
    ids: list[bytes]
    states: Sequence[str]
    warnings: Sequence[Notice] = ()


@dataclass(frozen=True)
class JsonFeedback:
    options: FeedbackOptions
    texts: list[msgspec.Raw]
    """The rows, not yet decoded."""
    lax_rows: list[Any]
    """In place of those, the rows of a body that is not quite JSON."""

    @classmethod
    def parse(cls, body: bytes, query: dict[str, Any]) -> Self:
        try:
            (fields, texts), lax_rows = split_request(body, FeedbackOptions), list[Any]()
        except Malformed as malformed:
            (fields, lax_rows), texts = _with_non_finite(body, malformed), []
        count = len(texts or lax_rows)
        if both := sorted(fields.keys() & query.keys()):
            raise Invalid("invalid_request", f"{both[0]} is in both the body and the query string")
        options = FeedbackOptions.from_fields(fields | query)
        for name, given in vars(options).items():
            if isinstance(given, list) and len(given) != count:
                fault = f"there are {len(given):,} for {counted(count, 'row')}"
                raise Invalid("invalid_request", f"{name}: {fault}; send one for each row")
        return cls(options, texts, lax_rows)

    def lots(self, predictor: Predictor) -> Iterator[Lot]:
        _check_count(len(self.texts or self.lax_rows))
        columns = feedback_columns(predictor)
        plain = all(each.type == "number" for each in columns) and plain_numbers(self.texts, len(columns))
        with _explaining_target(predictor):
            rows = plain or RowReader(columns).read(self.lax_rows or each_decoded(self.texts))
        yield Lot(rows, _ids(self.options.ids or (), 0), _states(self.options.state, len(rows)))


@dataclass(frozen=True)
class FileFeedback:
    options: FileOptions
    path: Path

    def lots(self, predictor: Predictor) -> Iterator[Lot]:
        # Polars is loaded only once a file comes.
        from service_core.tables.features import read_features
        from service_core.tables.reading import open_table

        options, first = self.options, 0
        if options.state and options.state_column:
            raise Invalid("invalid_request", "give state or state_column, not both")
        keep = [name for name in (options.id_column, options.state_column) if name is not None]
        with _explaining_target(predictor):
            for piece in read_features(
                open_table(self.path, options), feedback_columns(predictor), keep, options
            ):
                _check_count(first + len(piece.rows))
                ids, states = (
                    [] if name is None else piece.kept[find_column(name, piece.kept.columns)].to_list()
                    for name in (options.id_column, options.state_column)
                )
                states = [str(each or "") for each in states] or _states(options.state, len(piece.rows))
                yield Lot(piece.rows, _ids(ids, first), states, piece.warnings)
                first += len(piece.rows)


def _check_count(rows: int) -> None:
    if rows > _MOST_ROWS:
        raise TooLarge(
            "too_many_rows", f"a batch of feedback has {_MOST_ROWS:,} rows at most; send it in parts"
        )


def _states(state: str | list[str] | None, count: int) -> list[str]:
    return [state] * count if isinstance(state, str) else state or []


def _ids(given: Sequence[object], first: int) -> list[bytes]:
    """7 and "7" are one id, as a text file cannot tell them apart."""
    ids = []
    for row, each in enumerate(given, first):
        usable = type(each) in (str, int) or (type(each) is float and each.is_integer())
        if not usable or not 0 < len(text := spelling(each)) <= _LONGEST_ID:
            raise Invalid(
                "invalid_id",
                f"the id of row {row} is {quoted(each)}; it must be a whole number, or text of 1 to "
                f"{_LONGEST_ID} characters",
            )
        ids.append(text.encode(errors="replace"))
    return ids


def _with_non_finite(body: bytes, malformed: Malformed) -> tuple[dict[str, Any], list[Any]]:
    """NaN and Infinity are not JSON. They are read all the same, so that the error can name their row."""
    with suppress(ValueError, RecursionError):
        if isinstance(fields := json.loads(body), dict) and isinstance(fields.get("rows"), list):
            return fields, fields.pop("rows")
    raise malformed


@contextmanager
def _explaining_target(predictor: Predictor) -> Iterator[None]:
    """The readers advise null for a missing value, which will not do for the target."""
    try:
        yield
    except Invalid as problem:
        fault = problem.detail.removesuffix("; null means missing")
        fault = fault.removesuffix("; send null for a missing value")
        if f"column {quoted(predictor.target)}" not in fault:
            raise
        code = "missing_target" if problem.code == "missing_column" else problem.code
        raise Invalid(code, f"{fault}; {NEEDS_TARGET}") from None
