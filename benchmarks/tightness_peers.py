"""What an expert gets from each peer: its own defaults, and features in the form that suits it."""

import pickle
import subprocess
import time
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np
import polars as pl
from crepes import WrapRegressor
from crepes.extras import DifficultyEstimator
from mapie.classification import SplitConformalClassifier
from mapie.regression import ConformalizedQuantileRegressor, CrossConformalRegressor, SplitConformalRegressor
from sklearn.compose import make_column_transformer
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from benchmarks.tables import CLASS, NUMBER

CONFIDENCE = 0.9


@dataclass(frozen=True)
class Problem:
    """All that a side is given. The rows are in random order, and the new ones have no target."""

    known: pl.DataFrame
    new: pl.DataFrame
    target: str
    task: str
    seed: int

    @property
    def truths(self):
        return self.known[self.target].to_numpy()

    @property
    def categorical(self):
        return np.array([kind == pl.String for kind in self.new.dtypes])

    def coded(self):
        """Known and new features for boosting: categories as codes, and gaps and unseen levels as NaN."""
        codes = [
            pl.col(name)
            .cast(pl.Enum(self.known[name].drop_nulls().unique().sort()), strict=False)
            .to_physical()
            for name in self.new.select(pl.col(pl.String)).columns
        ]
        both = self.known.drop(self.target), self.new
        return [rows.with_columns(codes).cast(pl.Float64).to_numpy() for rows in both]

    def dense(self):
        """The same for the rest: categories one-hot, and numbers filled in, flagged and standardized."""
        numbers = make_pipeline(SimpleImputer(strategy="median", add_indicator=True), StandardScaler())
        levels = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
        encoder = make_column_transformer((numbers, ~self.categorical), (levels, self.categorical))
        known, new = self.coded()
        return encoder.fit_transform(known), encoder.transform(new)

    def parts(self, features):
        """Three quarters to fit and a quarter to calibrate, each as features and truths."""
        cut = len(features) * 3 // 4
        return (features[:cut], self.truths[:cut]), (features[cut:], self.truths[cut:])


@dataclass(frozen=True)
class Reply:
    predictions: np.ndarray
    """For classes, how sure the side is of its likeliest label."""
    regions: np.ndarray | list
    """[rows, 2] ends, or each row's labels."""
    fit_seconds: float


def timed(call):
    began = time.process_time()
    return call(), time.process_time() - began


def boosting(problem, kind=HistGradientBoostingRegressor, **params):
    return kind(categorical_features=problem.categorical, random_state=problem.seed, **params)


def held_out(problem, mapie, known):
    fitting, calibrating = problem.parts(known)
    return mapie.fit(*fitting).conformalize(*calibrating)


def mapie_intervals(fit, problem):
    known, new = problem.coded()
    mapie, seconds = timed(lambda: fit(problem, known))
    predictions, ends = mapie.predict_interval(new)
    return Reply(predictions, ends[:, :, 0], seconds)


def split(problem, known):
    return held_out(problem, SplitConformalRegressor(boosting(problem), CONFIDENCE, prefit=False), known)


def cqr(problem, known):
    return held_out(
        problem, ConformalizedQuantileRegressor(boosting(problem, loss="quantile"), CONFIDENCE), known
    )


def cv_plus(problem, known):
    mapie = CrossConformalRegressor(boosting(problem), CONFIDENCE, cv=5, random_state=problem.seed)
    return mapie.fit_conformalize(known, problem.truths)


def crepes_normalized(problem):
    known, new = problem.dense()
    (features, truths), calibrating = problem.parts(known)

    def fit():
        forest = RandomForestRegressor(oob_score=True, random_state=problem.seed).fit(features, truths)
        # Of its measures of difficulty, the neighbours' residuals gave the best Winkler scores.
        difficulty = DifficultyEstimator().fit(features, residuals=truths - forest.oob_prediction_)
        wrapped = WrapRegressor(forest)
        wrapped.calibrate(*calibrating, de=difficulty)
        return wrapped

    wrapped, seconds = timed(fit)
    return Reply(wrapped.predict(new), wrapped.predict_int(new, confidence=CONFIDENCE), seconds)


@cache
def _tights_process(python):
    """One for the whole run, since its imports take longer than most fits."""
    script = Path(__file__).with_name("tightness_tights.py")
    return subprocess.Popen([python, "-P", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def conformal_tights(python, problem):
    known, new = problem.coded()
    process = _tights_process(python)
    # Given whole numbers, it would cut its predictions down to whole numbers.
    truths = problem.truths.astype(float)
    pickle.dump((known, truths, new, problem.categorical, CONFIDENCE, problem.seed), process.stdin)
    process.stdin.flush()
    return Reply(*pickle.load(process.stdout))


def lac(problem, estimator, known, new):
    fitting, calibrating = problem.parts(known)
    mapie, seconds = timed(
        lambda: SplitConformalClassifier(estimator.fit(*fitting), CONFIDENCE).conformalize(*calibrating)
    )
    members, shares = mapie.predict_set(new)[1][:, :, 0], estimator.predict_proba(new)
    members[np.arange(len(new)), shares.argmax(axis=1)] = True
    return Reply(shares.max(axis=1), [estimator.classes_[row].tolist() for row in members], seconds)


def lac_boosting(problem):
    return lac(problem, boosting(problem, HistGradientBoostingClassifier), *problem.coded())


def lac_forest(problem):
    return lac(problem, RandomForestClassifier(random_state=problem.seed), *problem.dense())


def lac_logistic(problem):
    return lac(problem, LogisticRegression(max_iter=1000), *problem.dense())


def peers(tights_python):
    """By task and name, each a function from a problem to a reply."""
    return {
        NUMBER: {
            "mapie_split": partial(mapie_intervals, split),
            "mapie_cqr": partial(mapie_intervals, cqr),
            "mapie_cv_plus": partial(mapie_intervals, cv_plus),
            "crepes": crepes_normalized,
            "tights": partial(conformal_tights, tights_python),
        },
        CLASS: {"lac_boosting": lac_boosting, "lac_forest": lac_forest, "lac_logistic": lac_logistic},
    }
