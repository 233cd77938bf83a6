"""100,000 diamonds from a frame to a frame: through the client, and through MAPIE in this process.

python -m benchmarks.client
"""

import tempfile
import time
from pathlib import Path

import numpy as np
from mapie.regression import SplitConformalRegressor
from threadpoolctl import threadpool_limits

from benchmarks.serving import as_pandas, diamonds, pipeline
from giveortake import Client
from tests.service import Service

ROWS = 100_000
ROUNDS = 9


def cpu_seconds(service):
    """Of this process and all of the service's."""
    return time.process_time() + sum(sum(process.cpu_times()[:2]) for process in service.family())


def timed(service, work):
    used, began = cpu_seconds(service), time.perf_counter()
    work()
    return time.perf_counter() - began, cpu_seconds(service) - used


def main(service, client):
    training, calibration, new = diamonds()
    model = pipeline().fit(as_pandas(training), training["price"].to_numpy())
    peer = SplitConformalRegressor(model).conformalize(
        as_pandas(calibration), calibration["price"].to_numpy()
    )
    client.calibrate(calibration, "price", name="prices", model=model, score="absolute")
    polars = new.sample(ROWS, with_replacement=True, seed=0)
    pandas = as_pandas(polars)
    ours = client.predict("prices", pandas)[["lower", "upper"]]
    np.testing.assert_allclose(ours, peer.predict_interval(pandas)[1][:, :, 0], atol=1e-6)

    def on_one_thread():
        with threadpool_limits(1):
            peer.predict_interval(pandas)

    entrants = {
        "client, pandas": lambda: client.predict("prices", pandas),
        "client, Polars": lambda: client.predict("prices", polars),
        "MAPIE, one thread": on_one_thread,
        "MAPIE, every core": lambda: peer.predict_interval(pandas),
    }
    rounds = [[timed(service, work) for work in entrants.values()] for _ in range(ROUNDS)]
    for name, (wall, cpu) in zip(entrants, np.median(rounds, axis=0), strict=True):
        print(f"{name}: {wall * 1000:.0f} ms, and {cpu * 1000:.0f} ms of CPU")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, Service(Path(folder)) as running:
        main(running, Client(running.url, api_key="", on_warning=lambda _: None))
