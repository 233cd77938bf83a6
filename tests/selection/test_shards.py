import numpy as np
import polars as pl

from service_core.analyses.cross_validation.plan import Findings
from service_core.analyses.cross_validation.standings import Standings
from service_core.analyses.cross_validation.summary import out_of_fold, summarise
from service_core.analyses.cross_validation.trials import Course
from service_core.parts import pack, unpack
from tests.selection.running import LINEAR, each, signal, study_of


def test_the_result_and_the_predictions_are_the_same_from_one_shard_or_many():
    request, study, features, _ = study_of(
        signal(60, 3).with_columns(fold=np.repeat(range(6), [2, 20, 20, 6, 6, 6])),
        LINEAR,
        {"estimator": "lasso", "grid": {"alpha": [1, 0.1]}},
        {"estimator": "nearest_neighbors", "grid": {"n_neighbors": [3, 45]}},
        folds={"column": "fold"},
    )
    course = Course(study, study.folds(), keep_outputs=True)

    def outcome(shards):
        shares = [Findings.of(course, course.trials()[at::shards], range(0)) for at in range(shards)]
        parts = [unpack(Findings, pack(share)) for share in shares]
        standings = Standings(course, [found for part in parts for found in (*part.tested, *part.trained)])
        result = summarise(request, standings, features, [], []).as_json()
        return result, pl.concat(out_of_fold(standings, "y")).rows()

    result, predictions = outcome(1)
    assert each(result, "failure")[4]
    assert len(predictions) == 4 * 60
    for shards in (2, 3, 4, 7):
        assert outcome(shards) == (result, predictions)
