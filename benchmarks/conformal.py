"""CV+ and jackknife+ for ridge beside MAPIE on one thread, and CV+ on a large table over HTTP.

python -m benchmarks.conformal   (needs Linux, and 4 GB for MAPIE)
"""

import io
import tempfile
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
import polars as pl
import psutil
from mapie.regression import CrossConformalRegressor
from sklearn.linear_model import Ridge
from sklearn.model_selection import LeaveOneOut, PredefinedSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from benchmarks.batches import peak_mb
from service_core.analyses.calibration.request import CalibrationRequest
from service_core.analyses.calibration.work import Work
from service_core.predictors.answers import Question
from service_core.predictors.origin import Origin
from service_core.tables.schema import Rows
from tests.service import Service

COLUMNS = 20
REQUEST = {"name": "ridge", "target": "y", "model": {"estimator": "ridge"}}


def table(count, seed):
    random = np.random.default_rng(seed)
    values = random.normal(size=(count, COLUMNS))
    return pl.DataFrame(values).with_columns(y=values.sum(axis=1) + random.normal(size=count))


def features(frame):
    return frame.drop("y").to_numpy(order="c", writable=True)


def seconds(call, times):
    """The least processor time."""

    def once():
        began = time.process_time()
        call()
        return time.process_time() - began

    return min(once() for _ in range(times))


def allocated_mb(call):
    """The most that the call holds at once, in NumPy, Numba and Python."""
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def work_of(training, method, standardize=True):
    asked = REQUEST | {"model": {"estimator": "ridge", "standardize": standardize}}
    return Work.of(CalibrationRequest(**asked, dataset="", method=method), {}, {"dataset": training})


def predictor_of(work):
    return work.predictor(work.committee(None), Origin(request={}, data_hashes={}))[0]


def peer_of(training, folds, standardize=True):
    model = make_pipeline(StandardScaler(), Ridge()) if standardize else Ridge()
    peer = CrossConformalRegressor(model, confidence_level=0.9, method="plus", cv=folds)
    return peer.fit_conformalize(features(training), training["y"].to_numpy())


def ends(predictor, values):
    results = predictor.answer(Rows(values, {}), Question(confidence=0.9)).results
    return np.column_stack([results["lower"], results["upper"]])


def compare(title, ours, theirs):
    np.testing.assert_allclose(ours(), theirs()[1][:, :, 0], rtol=0, atol=1e-9)
    rounds = [(seconds(ours, 5), seconds(theirs, 1)) for _ in range(2)]
    mine, peers = np.min(rounds, axis=0)
    print(f"{title}: {mine * 1e3:.1f} ms, MAPIE {peers:.2f} s: {peers / mine:.0f}×", flush=True)


def cv_plus(standardize):
    training, new = table(20_000, 0), features(table(5_000, 1))
    work = work_of(training, "cv_plus", standardize)
    predictor, peer = (
        predictor_of(work),
        peer_of(training, PredefinedSplit(work.rotation.members), standardize),
    )
    sides = (lambda: ends(predictor, new), lambda: peer.predict_interval(new))
    compare(f"CV+, {standardize=}, 20,000 rows, 10 folds, 5,000 predictions", *sides)
    print("  memory: {:,.1f} MB, MAPIE {:,.0f} MB".format(*map(allocated_mb, sides)))


def jackknife_plus(standardize):
    training, new = table(2_000, 0), features(table(1_000, 1))
    compare(
        f"Jackknife+, {standardize=}, 2,000 × 20, the fit, its report and 1,000 predictions",
        lambda: ends(predictor_of(work_of(training, "jackknife_plus", standardize)), new),
        lambda: peer_of(training, LeaveOneOut(), standardize).predict_interval(new),
    )


def large(count=150_000):
    new = table(count, 1)
    new.drop("y").write_parquet(file := io.BytesIO())
    with (
        tempfile.TemporaryDirectory() as folder,
        Service(Path(folder)) as service,
        ThreadPoolExecutor() as pool,
    ):
        dataset = service.upload(table(count, 0))
        began, peak = time.perf_counter(), 0
        job = pool.submit(service.calibrate, **REQUEST, dataset=dataset, method="cv_plus")
        while not job.done():
            with suppress(psutil.Error, OSError, TypeError):
                peak = max([peak, *(peak_mb(fit.pid) for fit in service.fits())])
            time.sleep(0.02)
        job.result()
        fitted = time.perf_counter()
        answer = service.api.post("/predictors/ridge/predict", content=file.getvalue())
        answered = time.perf_counter()
        results = pl.read_parquet(answer.raise_for_status().content)
        coverage = new["y"].is_between(results["lower"], results["upper"]).mean()
        api = peak_mb(service.process.pid)
    print(f"CV+, {count:,} rows on each side, {coverage:.1%} covered")
    print(f"  job, on a new worker: {fitted - began:.1f} s, its largest process {peak:.0f} MB")
    print(f"  request: {answered - fitted:.1f} s, API {api:.0f} MB")


if __name__ == "__main__":
    with threadpool_limits(1):
        for benchmark in (jackknife_plus, cv_plus):
            benchmark(standardize=True)
            benchmark(standardize=False)
    large()
