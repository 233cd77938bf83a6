"""The same work without the service. Each peer takes a Polars frame last, and imports only what it needs.

In place of our command line: python -m benchmarks.survey.peers PEER.pickle IN.csv OUT.csv
"""

import pickle
import sys
from pathlib import Path

import numpy as np
import polars as pl


def features(frame):
    frame = frame.drop("y", strict=False)
    if "kind" not in frame:
        return frame.to_numpy()
    import pandas as pd

    return pd.DataFrame({column.name: column.to_numpy() for column in frame})


def targets(frame):
    """Classes become numbers, which MAPIE handles faster than text."""
    return (frame["y"].rank("dense") - 1 if frame["y"].dtype == pl.String else frame["y"]).to_numpy()


def predict(mapie, frame):
    if hasattr(mapie, "predict_interval"):
        points, ends = mapie.predict_interval(features(frame))
        return pl.DataFrame({"prediction": points, "lower": ends[:, 0, 0], "upper": ends[:, 1, 0]})
    points, held = mapie.predict_set(features(frame))
    return pl.DataFrame({"prediction": points, "set": [np.flatnonzero(row).tolist() for row in held[..., 0]]})


def conformalized(fitted, frame, **options):
    from mapie.classification import SplitConformalClassifier
    from mapie.regression import SplitConformalRegressor

    kind = SplitConformalClassifier if hasattr(fitted, "classes_") else SplitConformalRegressor
    return kind(fitted, **options).conformalize(features(frame), targets(frame))


def split(estimator, new, frame, **options):
    from sklearn.base import clone

    training, calibration = frame[len(frame) // 4 :], frame[: len(frame) // 4]
    fitted = clone(estimator).fit(features(training), targets(training))
    return predict(conformalized(fitted, calibration, **options), new)


def split_normalized(estimator, new, frame):
    from mapie.conformity_scores import ResidualNormalisedScore
    from sklearn.ensemble import HistGradientBoostingRegressor

    score = ResidualNormalisedScore(HistGradientBoostingRegressor())
    return split(estimator, new, frame, conformity_score=score)


def split_quantiles(new, frame):
    from mapie.regression import ConformalizedQuantileRegressor
    from sklearn.ensemble import HistGradientBoostingRegressor

    training, calibration = frame[len(frame) // 4 :], frame[: len(frame) // 4]
    mapie = ConformalizedQuantileRegressor(HistGradientBoostingRegressor(loss="quantile"))
    mapie.fit(features(training), targets(training)).conformalize(features(calibration), targets(calibration))
    return predict(mapie, new)


def crossed(mapie, new, frame):
    from copy import deepcopy

    return predict(deepcopy(mapie).fit_conformalize(features(frame), targets(frame)), new)


def cross_validated(estimator, scoring, frame):
    from sklearn.model_selection import cross_val_score

    return -cross_val_score(estimator, features(frame), targets(frame), cv=10, scoring=scoring).mean()


def lasso_path(frame):
    from sklearn.linear_model import LassoCV

    return LassoCV(alphas=50, cv=10).fit(features(frame), targets(frame)).mse_path_.mean(axis=1).min()


def ridge_left_out(frame):
    from sklearn.linear_model import RidgeCV

    return -RidgeCV(np.geomspace(0.01, len(frame), 50)).fit(features(frame), targets(frame)).best_score_


def bootstrapped(statistic, replicates, frame):
    """A percentile interval only: SciPy's BCa takes time in the square of the rows."""
    from scipy.stats import bootstrap

    options = {"n_resamples": replicates, "batch": max(2**22 // len(frame), 1), "method": "percentile"}
    return bootstrap([targets(frame)], statistic, rng=0, **options).standard_error


def refitted(replicates, frame):
    """The intercept's standard error, from a loop of normal equations."""
    design, target = np.column_stack([np.ones(len(frame)), features(frame)]), targets(frame)
    random, intercepts = np.random.default_rng(0), []
    for _ in range(replicates):
        rows = design.take(drawn := random.integers(0, len(frame), len(frame)), axis=0)
        intercepts.append(np.linalg.solve(rows.T @ rows, rows.T @ target[drawn])[0])
    return np.std(intercepts, ddof=1)


def judged(mapie, database, frame):
    """Keeps each row's prediction and target in SQLite, as feedback does, and gives how many there are."""
    import sqlite3
    from contextlib import closing

    rows = predict(mapie, frame).with_columns(frame["y"])
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.execute("CREATE TABLE IF NOT EXISTS feedback (prediction, lower, upper, target)")
        return connection.executemany("INSERT INTO feedback VALUES (?, ?, ?, ?)", rows.iter_rows()).rowcount


def stored(file, frame):
    frame.write_parquet(file, compression="lz4")
    return len(frame)


def on_files(peer, source, target):
    result = peer(pl.read_csv(source))
    result = result if isinstance(result, pl.DataFrame) else pl.DataFrame({"answer": [result]})
    result.with_columns(pl.selectors.list().cast(pl.List(pl.String)).list.join(",")).write_csv(target)


if __name__ == "__main__":
    on_files(pickle.loads(Path(sys.argv[1]).read_bytes()), *sys.argv[2:])
