"""A cross-validation in this process, by way of the bytes that shards hand over."""

import numpy as np
import polars as pl

from service_core.analyses.cross_validation.plan import Findings
from service_core.analyses.cross_validation.preparing import about_rows, prepare
from service_core.analyses.cross_validation.request import CrossValidationRequest
from service_core.analyses.cross_validation.resampled import course_of
from service_core.analyses.cross_validation.standings import Standings
from service_core.analyses.cross_validation.summary import summarise
from service_core.parts import pack, unpack

LINEAR = {"estimator": "linear"}


def noise(rows, columns, seed=0):
    """Normal features x0, x1 and so on, and a target y that they say nothing of."""
    values = np.random.default_rng(seed).normal(size=(rows, columns + 1))
    return pl.DataFrame(values, schema=[*(f"x{at}" for at in range(columns)), "y"], orient="row")


def signal(rows, columns, seed=0):
    return noise(rows, columns, seed).with_columns(y=pl.col("y") + 2 * pl.col("x0") - pl.col("x1"))


def as_classes(table):
    return table.with_columns(y=pl.col("y") > pl.col("y").median())


def study_of(table, *candidates, **fields):
    request = CrossValidationRequest(dataset="ds", target="y", candidates=candidates or [LINEAR], **fields)
    return request, *prepare(request, table, {})


def cross_validate(table, *candidates, **fields):
    request, study, features, warnings = study_of(table, *candidates, **fields)
    course = course_of(study)
    found = Findings.of(course, course.trials(), range(course.folds.count if request.nested else 0))
    found = unpack(Findings, pack(found))
    standings = Standings(course, found.every)
    warnings += about_rows(study, course.folds)
    return summarise(request, standings, features, list(found.picks.values()), warnings).as_json()


def each(result, field):
    return [candidate[field] for candidate in result["candidates"]]
