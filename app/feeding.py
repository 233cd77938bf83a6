"""The path from a batch of feedback to the store, and on to the predictor that is being served."""

import math
from functools import cache, partial

import numpy as np
from fastapi.concurrency import run_in_threadpool

from service_core.arrays import Integers
from service_core.errors import Invalid
from service_core.predictors.evidence import Evidence, Examiner
from service_core.predictors.feedback_terms import Receipt
from service_core.predictors.served import Served, parse_state
from service_core.shapes import Notice
from service_core.storage import feedback
from service_core.tables.cautions import Tally, counting_from

from .feedback_rows import FileFeedback, JsonFeedback, Lot
from .predicting import Predicting
from .state import Service

_MOST_STATES = 1000


async def feed(
    service: Service, predicting: Predicting, name: str, batch: JsonFeedback | FileFeedback
) -> Receipt:
    """Nothing is stored until every row has been read and judged."""
    state, version = batch.options.state, batch.options.version
    if state and not version:
        version, _ = parse_state(state if isinstance(state, str) else state[0])
    # Not from memory alone: another process may have just moved the thresholds, or the current version.
    served = await run_in_threadpool(service.shelf.fetch, name, version)
    position = cache(partial(feedback.position, service.store, served))
    generator = np.random.default_rng([served.predictor.calibration.seed, 2, served.revision])
    examiner, lots = Examiner(served.predictor, position, generator), batch.lots(served.predictor)
    size = served.predictor.piece_rows
    parts, ids, known, tally, count = [], [], dict[str, int](), Tally(), 0
    while lot := await predicting.run(partial(next, lots, None), math.inf):
        revisions = await predicting.run(partial(_revisions, served, lot, known), len(lot.states))
        for start in range(0, len(lot.rows), size):
            piece = slice(start, start + size)
            work = partial(examiner.examine, lot.rows.take(piece), revisions[piece])
            with counting_from(count + start):
                parts.append(await predicting.run_model(served, work))
        tally.add(lot.warnings, count)
        ids += lot.ids
        count += len(lot.rows)
    if not count:
        raise Invalid("invalid_request", "rows: there are none; send at least one, with its true value")

    def take() -> feedback.Taken:
        taken = feedback.take(service.store, served, Evidence.joined(parts), ids, pinned=bool(version))
        service.shelf.advance(taken.standing)
        return taken

    taken = await run_in_threadpool(take)
    alarm = taken.standing.alarm
    return Receipt(
        predictor=served.name,
        version=served.version,
        accepted=taken.accepted,
        duplicates=count - taken.accepted,
        rows=taken.rows,
        status="drifted" if alarm else "ok",
        warnings=([Notice(code="drifted", message=alarm)] if alarm else []) + tally.notices(),
    )


def _revisions(served: Served, lot: Lot, known: dict[str, int]) -> Integers:
    """Rows with no state are taken to have been served just now."""
    if not lot.states:
        return np.full(len(lot.rows), served.revision)
    for state in dict.fromkeys(lot.states):
        known[state] = served.revision_of(state)
        if len(known) > _MOST_STATES:
            raise Invalid(
                "invalid_state", f"state: a batch may have {_MOST_STATES:,} different ones; send it in parts"
            )
    return np.array([known[state] for state in lot.states])
