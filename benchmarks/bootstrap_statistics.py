"""BCa of a mean and of a median beside SciPy on one thread, and its memory on a million rows.

python -m benchmarks.bootstrap_statistics   (needs Linux)
"""

import resource
import time

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from tests.bootstrap.running import bootstrap, ends

REPLICATES = 2_000


def table(count):
    return pl.DataFrame({"x": np.random.default_rng(0).lognormal(size=count)})


def ours(frame, name):
    return bootstrap(frame, statistics=[f"{name}(x)"], replicates=REPLICATES)["estimates"][0]


def timed(call):
    """The answer, and the processor time."""
    began = time.process_time()
    return call(), time.process_time() - began


def compare(name, count=20_000):
    from scipy import stats

    frame = table(count)
    data, statistic = (frame["x"].to_numpy(),), getattr(np, name)

    def theirs():
        # Without batches, SciPy's jackknife holds rows × rows numbers.
        return stats.bootstrap(data, statistic, n_resamples=REPLICATES, method="BCa", batch=100, rng=0)

    (answer, _), *runs = (timed(lambda: ours(frame, name)) for _ in range(6))
    (peer, first), (_, second) = timed(theirs), timed(theirs)
    gaps = np.subtract(ends(answer["intervals"]["bca"]), peer.confidence_interval)
    assert np.abs(gaps).max() < 0.4 * answer["standard_error"]
    mine, peers = min(seconds for _, seconds in runs), min(first, second)
    print(f"BCa of a {name}, {count:,} rows: {mine * 1e3:.0f} ms, SciPy {peers:.2f} s: {peers / mine:.0f}×")


def large(name, count=1_000_000):
    answer, seconds = timed(lambda: ours(table(count), name))
    assert answer["intervals"]["bca"]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6
    print(f"BCa of a {name}, {count:,} rows: {seconds:.1f} s, the process's peak so far {peak:.0f} MB")


if __name__ == "__main__":
    with threadpool_limits(1):
        # Memory comes first, before SciPy has raised the peak.
        for benchmark in (large, compare):
            benchmark("mean")
            benchmark("median")
