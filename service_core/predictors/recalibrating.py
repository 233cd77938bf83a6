"""A new version from the scores of recent feedback. The models stay as they are."""

import numpy as np

from ..errors import Conflict, Invalid, quoted
from ..parts import Indices, Matrix, Part
from ..stats.conformal.rank import Demand, scores_needed
from .feedback_terms import MOST_RECALIBRATION_ROWS, RecalibrationRequest
from .origin import Recalibration
from .predictor import Predictor
from .served import Served
from .watch import Watch

_USUAL_ROWS = 1000
_FEWEST_ROWS_UNASKED = 50


class Scored(Part):
    """What is kept of a batch of feedback: no features, and no true values."""

    scores: Matrix
    strata: Indices


def rows_wanted(served: Served, watch: Watch, asked: RecalibrationRequest) -> int:
    calibration = served.predictor.calibration
    if calibration.method != "split":
        raise Invalid(
            "invalid_combination",
            f"the guarantee of {quoted(calibration.method)} pairs each score with the model that was fitted "
            "without its row, so new rows need new fits; calibrate again on a dataset that has them",
        )
    before = watch.alarm.fired[0] if watch.alarm and watch.alarm.fired else 0
    return asked.rows or min(
        max(calibration.count, _USUAL_ROWS), watch.ledger.rows - before, MOST_RECALIBRATION_ROWS
    )


def recalibrated(
    served: Served, batches: list[Scored], wanted: int, asked: RecalibrationRequest
) -> Predictor:
    """From the last `wanted` rows of `batches`, which are oldest first."""
    predictor, old = served.predictor, served.predictor.calibration
    count = min(sum(len(batch.strata) for batch in batches), wanted)
    demand = Demand.of(old.confidence, old.assurance)
    needed = scores_needed(demand.each_tail() if old.rule.tails("both") == 2 else demand)
    if count < (least := needed if asked.rows else max(needed, _FEWEST_ROWS_UNASKED)):
        raise Conflict(
            "too_little_feedback",
            f"recalibrating needs {least:,} recent rows of feedback, and version {served.version} has "
            f"{count:,} to use; send more, or set `rows`, which also reaches back before an alarm",
        )
    scores = np.concatenate([batch.scores for batch in batches])[-count:]
    strata = np.concatenate([batch.strata for batch in batches])[-count:]
    # Feedback does not say which rows belong together, so the promise is for rows like these.
    scheme = old.model_copy(update={"drawn": "rows"}) if old.drawn == "groups" else old
    source = Recalibration(version=served.version, rows=count)
    return Predictor(
        target=predictor.target,
        features=predictor.features,
        committee=predictor.committee,
        calibration=scheme.with_scores(tuple(scores.T), strata, np.zeros(count, np.int64)),
        origin=predictor.origin.model_copy(update={"recalibrated_from": source}),
    )
