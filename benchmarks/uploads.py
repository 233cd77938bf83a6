"""Time and memory to take in a CSV file, against Polars reading it. Run: python -m benchmarks.uploads

Each figure is from a fresh process. An upload is the reading, the settling of types and the stored Parquet;
the network is left out. Time is processor time, the least of several runs.
"""

import argparse
import json
import resource
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from service_core.tables.options import ReadOptions
from service_core.tables.reading import read_table

MOST_SLOWDOWN, MOST_MEMORY = 2, 3
SHAPES = ("numbers", "mixed", "ids_and_times")
WORK = {
    "polars": lambda path: pl.read_csv(path, try_parse_dates=True),
    "read": lambda path: read_table(path, ReadOptions()),
    "upload": lambda path: read_table(path, ReadOptions()).frame.write_parquet(
        path.with_suffix(".parquet"), compression="lz4"
    ),
}


def table(shape, rows):
    generator = np.random.default_rng(0)
    columns = {
        f"x{i}": generator.normal(50, 20, rows).round(4) for i in range(10 if shape == "numbers" else 4)
    }
    if shape != "numbers":
        columns |= {f"n{i}": generator.integers(0, 5_000, rows) for i in range(2)}
        levels = pl.Series(["Fair", "Good", "Very Good", "Premium", "Ideal"])
        columns |= {f"c{i}": levels.gather(generator.integers(0, 5, rows)) for i in range(3)}
    if shape == "ids_and_times":
        columns["id"] = "order-" + pl.Series(generator.permutation(rows) + 10**8).cast(pl.String)
        moments = pl.Series(generator.integers(1.6e9, 1.7e9, rows) * 10**6).cast(pl.Datetime("us"))
        columns["at"] = moments.dt.to_string("%Y-%m-%d %H:%M:%S")
    return pl.DataFrame(columns)


def write(shape, path, megabytes):
    row_bytes = len(table(shape, 1_000).write_csv()) / 1_000
    table(shape, int(megabytes * 1e6 / row_bytes)).write_csv(path)


def measure(work, path):
    """Seconds, and the bytes by which the process grew at its largest."""
    unit = 1 if sys.platform == "darwin" else 1024
    before, start = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.process_time()
    WORK[work](path)
    seconds = time.process_time() - start
    return seconds, (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) * unit


def apart(*arguments):
    """A child starts with its parent's peak of memory, so this process does none of the work."""
    command = [sys.executable, "-m", "benchmarks.uploads", "--child", *map(str, arguments)]
    return json.loads(subprocess.check_output(command))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=100)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--child", nargs=2, help=argparse.SUPPRESS)
    asked = parser.parse_args()
    if asked.child:
        task, path = asked.child[0], Path(asked.child[1])
        print(json.dumps(measure(task, path) if task in WORK else write(task, path, asked.megabytes)))
        return
    print(f"Targets: {MOST_SLOWDOWN}× Polars' time, and {MOST_MEMORY}× the file's size in memory")
    with TemporaryDirectory() as folder:
        for shape in SHAPES:
            apart(shape, path := Path(folder, "table.csv"), "--megabytes", asked.megabytes)
            runs = np.array([[apart(work, path) for work in WORK] for _ in range(asked.repeats)])
            polars, read, upload = runs[:, :, 0].min(axis=0)
            peer, _, memory = runs[:, :, 1].max(axis=0) / path.stat().st_size
            print(
                f"{shape:14} Polars {polars:.2f} s   read {read / polars:.1f}×   read and stored "
                f"{upload / polars:.1f}×   memory {memory:.1f}× (Polars {peer:.1f}×)"
            )


if __name__ == "__main__":
    main()
