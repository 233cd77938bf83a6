"""Cross-validation beside scikit-learn: penalty paths and leave-one-out on one thread, a forest as a job.

python -m benchmarks.cross_validation [ridge] [lasso] [leave_one_out] [forest]
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from sklearn import model_selection
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LassoCV, Ridge
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from benchmarks.conformal import allocated_mb, features, seconds
from service_core.analyses.cross_validation.standings import Standings
from service_core.analyses.cross_validation.summary import summarise
from service_core.analyses.cross_validation.trials import Course
from tests.selection.running import LINEAR, cross_validate, each, signal, study_of
from tests.service import Service

SQUARED = "neg_mean_squared_error"


def compare(title, table, candidate, peer, theirs, **converged):
    """`theirs` goes from the arrays, our folds and our penalties to each penalty's error.

    `converged` are options for the check of the answers alone.
    """
    request, study, names, _ = study_of(table, candidate)
    alphas = [each.model.params["alpha"] for each in study.candidates]
    given = features(table), table["y"].to_numpy(), PredefinedSplit(study.folds().tested_in[0]), alphas

    def ours():
        return summarise(request, Standings.run(Course(study, study.folds())), names, [], [])

    began = time.process_time()
    errors = theirs(*given, **converged)
    first = time.process_time() - began
    np.testing.assert_allclose(each(ours().as_json(), "error"), errors, rtol=1e-9)
    peers = first if first > 1 else seconds(lambda: theirs(*given), 7)
    mine, whole = seconds(ours, 7), seconds(lambda: cross_validate(table, candidate), 7)
    print(f"{title}: {mine * 1e3:.0f} ms, {peer} {peers * 1e3:,.0f} ms: {peers / mine:.1f}×")
    print(f"  from the table, with its checks and warnings: {whole * 1e3:.0f} ms: {peers / whole:.1f}×")


def ridge():
    def search(model, name):
        def errors(values, targets, folds, alphas):
            found = GridSearchCV(model, {name: alphas}, scoring=SQUARED, cv=folds).fit(values, targets)
            return -found.cv_results_["mean_test_score"]

        return errors

    peers = {
        True: search(make_pipeline(StandardScaler(), Ridge()), "ridge__alpha"),
        False: search(Ridge(), "alpha"),
    }
    for standardize, peer in peers.items():
        candidate = {"estimator": "ridge", "grid": {"alpha": "path"}, "standardize": standardize}
        title = f"Ridge, {standardize=}, 20,000 × 50, 10 folds, 50 penalties"
        compare(title, signal(20_000, 50), candidate, "GridSearchCV", peer)


def lasso():
    def errors(values, targets, folds, alphas, **options):
        return LassoCV(alphas=alphas, cv=folds, **options).fit(values, targets).mse_path_.mean(axis=1)

    # LassoCV cannot scale inside each fold, and is timed at its own tolerance, short of the optimum.
    candidate = {"estimator": "lasso", "grid": {"alpha": "path"}, "standardize": False}
    compare(
        "Lasso, 20,000 × 50, 10 folds, 50 penalties",
        signal(20_000, 50),
        candidate,
        "LassoCV",
        errors,
        tol=1e-12,
    )


def leave_one_out():
    for candidate in (LINEAR, {"estimator": "ridge"}):
        for count in (250_000, 1_000_000):
            table = signal(count, 20)

            def ours(table=table, candidate=candidate):
                return cross_validate(table, candidate, folds={"scheme": "leave_one_out"})

            basis = np.linalg.qr(np.c_[np.ones(count), features(table)]).Q
            residuals = table["y"].to_numpy() - basis @ (table["y"].to_numpy() @ basis)
            press = np.mean((residuals / (1 - (basis**2).sum(axis=1))) ** 2)
            # A penalty of 1 is all but none beside so many rows.
            np.testing.assert_allclose(each(ours(), "error"), press, rtol=1e-8)
            cost = f"{seconds(ours, 1):.2f} s, {allocated_mb(ours):,.0f} MB"
            print(f"Leave-one-out, {candidate['estimator']}, {count:,} × 20: {cost}")


def forest():
    table, folds = signal(2_000, 10), np.arange(2_000) % 10
    model, rounds = RandomForestRegressor(random_state=0), []
    with tempfile.TemporaryDirectory() as folder, Service(Path(folder)) as service:
        request = {"dataset": service.upload(table.with_columns(fold=folds)), "target": "y"}
        request |= {"candidates": [{"estimator": "random_forest"}], "folds": {"column": "fold"}}
        # The first round also starts both sides' processes.
        for _ in range(4):
            began = time.perf_counter()
            ours = service.result("/cross-validations", **request)
            between = time.perf_counter()
            theirs = model_selection.cross_validate(
                model,
                features(table),
                table["y"].to_numpy(),
                scoring=SQUARED,
                cv=PredefinedSplit(folds),
                n_jobs=2,
            )
            rounds.append((between - began, time.perf_counter() - between))
            np.testing.assert_allclose(each(ours, "per_fold")[0], -theirs["test_score"], rtol=1e-9)
    mine, peers = np.min(rounds, axis=0)
    print(f"Forest, 2,000 × 10, 10 folds: job {mine:.1f} s, n_jobs=2 {peers:.1f} s: {peers / mine:.2f}×")


if __name__ == "__main__":
    benchmarks = {each.__name__: each for each in (ridge, lasso, leave_one_out, forest)}
    with threadpool_limits(1):
        for name in sys.argv[1:] or benchmarks:
            benchmarks[name]()
