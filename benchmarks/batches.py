"""Files of diamonds over HTTP and as a job, beside MAPIE + pandas in one process: speed and peak memory.

python -m benchmarks.batches [ROWS ...]   (needs Linux, `curl` and `wrk`, and pyarrow for pandas' side)
"""

import multiprocessing
import os
import re
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import psutil
from mapie.regression import SplitConformalRegressor

from benchmarks.load import load
from benchmarks.serving import PARAMS, as_pandas, diamonds, pipeline
from tests.service import Service, ok

FORMATS = {
    "csv": (pl.DataFrame.write_csv, pl.read_csv),
    "parquet": (pl.DataFrame.write_parquet, pl.read_parquet),
    "arrow": (pl.DataFrame.write_ipc, pl.read_ipc),
    "arrow_stream": (pl.DataFrame.write_ipc_stream, pl.read_ipc_stream),
}
PANDAS = {
    "csv": (pd.read_csv, lambda frame, path: frame.to_csv(path, index=False)),
    "parquet": (pd.read_parquet, pd.DataFrame.to_parquet),
    "arrow": (pd.read_feather, pd.DataFrame.to_feather),
}
PREDICT = "/api/v1/predictors/prices/predict"


def peak_mb(pid="self"):
    """The kernel's own record of the most resident memory."""
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1024 / 1e6


def curl(service, path, target, *flags):
    began = time.perf_counter()
    subprocess.run(["curl", "-sSf", "--noproxy", "*", "-o", target, *flags, service.url + path], check=True)
    return time.perf_counter() - began


def post(service, source, target):
    return curl(service, f"{PREDICT}?keep=id", target, "-X", "POST", "-T", source)


def by_hand(peer, form, source, target):
    read, write = PANDAS[form]
    began = time.perf_counter()
    table = read(source)
    points, ends = peer.predict_interval(table.drop(columns="id"))
    write(table[["id"]].assign(prediction=points, lower=ends[:, 0, 0], upper=ends[:, 1, 0]), target)
    return time.perf_counter() - began, peak_mb()


def over_http(folder, peer, table, form):
    (write, read), source = FORMATS[form], folder / "rows"
    write(table, source)
    # A fresh process for each file, so that its peak is that file's.
    with Service(folder) as service:
        seconds = min(post(service, source, folder / "ours") for _ in range(2))
        line = f"{table.height / seconds:,.0f} rows/s, API {peak_mb(service.process.pid):.0f} MB"
    if form in PANDAS:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            try:
                runs = [
                    pool.submit(by_hand, peer, form, source, folder / "theirs").result() for _ in range(2)
                ]
            except ImportError:
                return f"{line}; pandas lacks pyarrow"
        np.testing.assert_allclose(read(folder / "ours"), read(folder / "theirs"), atol=1e-6)
        theirs, memory = min(runs)[0], runs[0][1]
        line += (
            f"; MAPIE + pandas {table.height / theirs:,.0f} rows/s, {memory:.0f} MB: {theirs / seconds:.1f}×"
        )
    return line


def as_job(folder, table):
    with Service(folder) as service:
        request = {"predictor": "prices", "dataset": service.upload(table), "keep": ["id"]}
    with Service(folder) as service, ThreadPoolExecutor() as pool:
        for _ in range(2):  # The first also waits for the worker to start.
            began, peak = time.perf_counter(), 0
            job = pool.submit(service.api.post, "/scorings?wait=280", json=request)
            while not job.done():
                with suppress(psutil.Error, OSError, TypeError):
                    peak = max([peak, *(peak_mb(fit.pid) for fit in service.fits())])
                time.sleep(0.05)
            speed = table.height / (time.perf_counter() - began)
        path = f"/api/v1/datasets/{ok(job.result())['result']['dataset']}/file?format="
        downloads = [f"{form} {curl(service, path + form, folder / 'ours'):.2f} s" for form in FORMATS]
        api = peak_mb(service.process.pid)
    return f"{speed:,.0f} rows/s, job {peak:.0f} MB; downloads {', '.join(downloads)}; API {api:.0f} MB"


def small_beside_files(folder, table):
    table.write_csv(source := folder / "rows")
    done = threading.Event()
    with Service(folder) as service, ThreadPoolExecutor() as pool:

        def send_files():
            while not done.is_set():
                post(service, source, folder / "ours")

        def small(title):
            run = load(service.url + PREDICT, {"rows": table[:1].to_dicts()}, connections=1)
            print(f"One row {title}: median {run.median_ms:.2f} ms, p99 {run.p99_ms:.2f} ms")

        post(service, source, folder / "ours")
        small("alone")
        sender = pool.submit(send_files)
        small(f"beside CSV files of {table.height:,} rows")
        done.set()
        sender.result()


def main(folder, sizes):
    training, calibration, new = diamonds()
    with Service(folder) as service:
        service.calibrate(
            name="prices",
            dataset=service.upload(training),
            calibration_dataset=service.upload(calibration),
            target="price",
            model={"estimator": "gradient_boosting", "params": PARAMS},
        )
    peer = SplitConformalRegressor(pipeline().fit(as_pandas(training), training["price"].to_numpy()))
    peer.conformalize(as_pandas(calibration), calibration["price"].to_numpy())
    for rows in sizes:
        table = new.sample(rows, with_replacement=True, seed=0).with_row_index("id")
        for form in FORMATS:
            print(f"{rows:,} rows, {form}: {over_http(folder, peer, table, form)}", flush=True)
        print(f"{rows:,} rows, as a job: {as_job(folder, table)}", flush=True)
    small_beside_files(folder, table.head(1_000_000))


if __name__ == "__main__":
    os.environ.update(OMP_NUM_THREADS="1", POLARS_MAX_THREADS="1")
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), [int(rows) for rows in sys.argv[1:]] or [100_000, 1_000_000, 5_000_000])
