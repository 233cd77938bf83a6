"""One job's time on two workers against one, each with one slot. The target is 1.7 times as quick.

python -m benchmarks.workers [REPEATS]

It starts its own PostgreSQL and uses a shared folder. It needs two idle cores.
"""

import statistics
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from tests.cluster.machines import Machine, all_ready
from tests.cluster.servers import Postgres
from tests.real_tables import real_table

FOREST = {"estimator": "random_forest", "params": {"n_estimators": 40, "max_depth": 10}}
JOBS = {
    "cross-validation, 10 folds of a forest": (
        "/cross-validations",
        {"target": "price", "candidates": [FOREST], "folds": 10},
    ),
    "CV+, 10 folds of a forest": (
        "/calibrations",
        {"name": "prices", "target": "price", "model": FOREST, "method": "cv_plus", "folds": 10},
    ),
}


def timed(api, path, request, repeats):
    """The median seconds from request to result."""
    seconds = []
    for _ in range(repeats):
        began = time.perf_counter()
        api.result(path, **request)
        seconds.append(time.perf_counter() - began)
    return statistics.median(seconds)


def main(repeats):
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        urls = {"database": stack.enter_context(Postgres()).new_database(), "storage": str(folder / "shared")}
        all_ready(api := stack.enter_context(Machine(folder / "api", "api", **urls)))
        dataset = {"dataset": api.upload(real_table("diamonds"))}
        rounds = []
        for name in ("first", "second"):
            all_ready(stack.enter_context(Machine(folder / name, "worker", "--slots=1", **urls)))
            rounds.append([timed(api, path, request | dataset, repeats) for path, request in JOBS.values()])
    for label, one, two in zip(JOBS, *rounds, strict=True):
        print(f"{label:40} one worker {one:.1f} s, two {two:.1f} s: {one / two:.2f}×")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 3)
