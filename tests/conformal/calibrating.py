"""Calibrations in this process, by the steps that a job takes, and tables to run them on."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from service_core.analyses.calibration.request import CalibrationRequest
from service_core.analyses.calibration.work import Work
from service_core.analyses.plan import Workspace
from service_core.parts import pack
from service_core.predictors.answers import Question
from service_core.predictors.origin import Origin
from service_core.predictors.predictor import Predictor
from service_core.tables.frames import frame_rows

LINEAR, LOGISTIC = {"estimator": "linear"}, {"estimator": "logistic"}
QUICK_TREES = {"estimator": "gradient_boosting", "params": {"max_iter": 4, "learning_rate": 0.5}}
GUESS = {"predictions": "guess"}
OWN_COLUMNS = {
    "absolute": GUESS,
    "signed": GUESS,
    "normalized": GUESS | {"scale": "scale"},
    "quantile": GUESS | {"lower": "low", "upper": "high"},
}
LABELS = list("abcde")
SHARES = {"probabilities": {label: label for label in LABELS}}
SET_SCORES = ["lac", "aps", "raps", "top_k"]


@dataclass
class Made:
    work: Work
    predictor: Predictor
    warnings: list

    @property
    def report(self):
        return self.predictor.report

    def said(self, code):
        return [warning.message for warning in self.warnings if warning.code == code]

    def answer(self, table, **question):
        return self.predictor.answer(frame_rows(table, self.predictor.features), Question(**question))

    def ends(self, table, **question):
        results = self.answer(table, **question).results
        return np.column_stack([results["lower"], results["upper"]])

    def points(self, table, **question):
        """The one extra that `question` asks for, as [rows, points]."""
        (name,) = question
        return pl.DataFrame(self.answer(table, **question).results[name]).to_numpy()

    def members(self, table, **question):
        """[rows, labels], with empty sets allowed."""
        sets = self.answer(table, allow_empty=True, **question).results["set"]
        return np.array(
            [[label in each for label in self.predictor.calibration.rule.labels] for each in sets]
        )

    def covers(self, table, **question):
        truths = table[self.predictor.target]
        results = self.answer(table, allow_empty=True, **question).results
        if "set" in results:
            return np.array([truth in each for truth, each in zip(truths, results["set"], strict=True)])
        return (results["lower"] <= truths.to_numpy()) & (truths.to_numpy() <= results["upper"])


def prepare(table, **request):
    """All that happens before a job starts. The other datasets are given as tables too."""
    frames = {"dataset": table} | {key: value for key, value in request.items() if key.endswith("_dataset")}
    fields = {"name": "made", "target": "y"} | request | {field: field for field in frames}
    return Work.of(CalibrationRequest.model_validate(fields), {}, frames)


def calibrate(table, **request):
    work = prepare(table, **request)
    origin = Origin(request=work.split.request.model_dump(mode="json", exclude_none=True), data_hashes={})
    predictor, warnings = work.predictor(work.committee(Workspace(None, "")), origin)
    return Made(work, Predictor.load(pack(predictor)), warnings)


def numbers(count, seed=0):
    """A positive target with skewed errors that grow with x, and a caller's columns about it."""
    generator = np.random.default_rng(seed)
    x = generator.uniform(1, 5, count)
    guess = 20 + 2 * x
    return pl.DataFrame(
        {
            "x": x,
            "town": generator.choice(["Ayr", "Bath", "None"], count),
            "guess": guess,
            "scale": x,
            "low": guess - x / 2,
            "high": guess + x,
            "y": guess + x * (generator.exponential(size=count) - 1),
        }
    )


def classes(count, seed=0, labels=LABELS):
    """Each label's true probability is in the column of its name."""
    generator = np.random.default_rng(seed)
    features = generator.normal(size=(count, 2))
    angles = np.linspace(0, 2 * np.pi, len(labels), endpoint=False)
    shares = np.exp(1.5 * features @ [np.cos(angles), np.sin(angles)])
    shares /= shares.sum(axis=1, keepdims=True)
    drawn = (generator.random((count, 1)) > shares.cumsum(axis=1)).sum(axis=1)
    return pl.DataFrame(np.hstack([features, shares]), ["x", "z", *map(str, labels)]).with_columns(
        town=generator.choice(["Ayr", "Bath", "None"], count), y=pl.Series(labels).gather(drawn)
    )


def in_turn(table, **columns):
    """With columns that count from 0 to their number, over and over."""
    return table.with_columns(**{name: pl.int_range(pl.len()) % count for name, count in columns.items()})
