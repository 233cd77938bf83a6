"""Predictions that come or go as files. Loading this loads Polars.

The whole answer is written to disk before any is sent, so that a fault in the last row is still an error.
Each piece queues for a thread anew, so other requests take turns with a long file.
"""

import json
import math
from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import accumulate
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect

from service_core.predictors.answers import Summary
from service_core.predictors.batches import Batch
from service_core.predictors.served import Served
from service_core.shapes import Notice
from service_core.storage.outages import as_outage
from service_core.tables.features import Piece, read_features
from service_core.tables.formats.documents import picked_columns
from service_core.tables.options import FileFormat
from service_core.tables.reading import format_of, open_table
from service_core.tables.wording import counted
from service_core.tables.writing import WRITERS

from .downloads import file_response
from .json_rows import JsonRequest, each_decoded
from .predicting import predicting_of
from .queries import BatchQuestion

# nginx, for one, refuses an answer whose headers pass 4 kB.
_WARNINGS_BYTES = 2500


async def answer_batch(
    request: Request, asked: BatchQuestion, table: Path | JsonRequest, form: FileFormat | None
) -> Response:
    """With no `form`, the answer has the table's."""
    form = form or (await run_in_threadpool(format_of, table, asked) if isinstance(table, Path) else "json")
    predicting = await predicting_of(request)
    served = await predicting.find(request.path_params["name"], asked.version)
    batch = Batch(served, asked, lambda rows: predicting.answer_now(served, rows, asked))
    pieces = batch.cut(_pieces(table, served, asked))
    with as_outage(), TemporaryDirectory(dir=predicting.scratch) as folder:
        writer = WRITERS[form](path := Path(folder, "results"))
        while piece := await predicting.run(partial(next, pieces, None), math.inf):
            results = await predicting.run_model(served, partial(batch.score, piece))
            await predicting.run(partial(writer.add, results), math.inf)
            if await request.is_disconnected():
                raise ClientDisconnect
        summary = batch.summary()
        await run_in_threadpool(writer.finish, summary.model_dump(mode="json"))
        return file_response(path, form, _headers(summary))


def _pieces(table: Path | JsonRequest, served: Served, asked: BatchQuestion) -> Iterator[Piece]:
    features = served.predictor.features
    if isinstance(table, Path):
        yield from read_features(open_table(table, asked), features, asked.keep, asked)
    else:
        rows, order = table.read(served), [feature.name for feature in features]
        yield Piece(rows, picked_columns(each_decoded(table.rows) if asked.keep else (), asked.keep, order))


def _headers(summary: Summary) -> dict[str, str]:
    fields = summary.model_copy(update={"warnings": _shortened(summary.warnings)}).model_dump(mode="json")
    return {
        f"Giveortake-{name.title()}": value if isinstance(value, str) else _as_json(value)
        for name, value in fields.items()
    }


def _shortened(warnings: list[Notice]) -> list[Notice]:
    """As many as fit in a header, and then one for each code among the rest."""
    sizes = accumulate(len(_as_json(warning.model_dump())) for warning in warnings)
    fitting = sum(size <= _WARNINGS_BYTES for size in sizes)
    return warnings[:fitting] + [
        Notice(code=code, message=f"{counted(count, 'more warning')}; accept JSON or Parquet to see them all")
        for code, count in Counter(warning.code for warning in warnings[fitting:]).items()
    ]


def _as_json(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"))
