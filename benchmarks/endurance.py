"""Latency with every core fitting, against idle; then a million predictions, with the API's memory.

python -m benchmarks.endurance [REQUESTS]   (needs `wrk`; about 3.5 minutes)
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from joblib import cpu_count

from benchmarks.load import load
from tests.real_tables import real_table
from tests.service import Service, ok, until

KEY = "benchmark"
REQUESTS = 1_000_000
ENDLESS = {"estimator": "random_forest", "params": {"n_estimators": 5000, "criterion": "absolute_error"}}
MOST_GROWTH_MB = 5


def verdict(value, target):
    return f"target {target}{'' if value <= target else ', MISSED'}"


def beside_fits(service, dataset, ask):
    """Idle and busy rounds take turns, so that a drift of the machine falls on both."""
    idle, busy = [], []
    for _ in range(3):
        idle.append(ask(connections=1))
        jobs = [
            ok(service.submit(dataset=dataset, target="price", model=ENDLESS)) for _ in range(cpu_count())
        ]
        until(lambda: sum(fit.cpu_times().user > 0.5 for fit in service.fits()) == cpu_count(), 120)
        busy.append(ask(connections=1))
        for job in jobs:
            # A job that had ended by now would answer 409.
            ok(service.api.post(f"/jobs/{job['id']}/cancel"))
        until(lambda: not service.fits())
    for title, field, target in (("median", "median_ms", 1.25), ("p99", "p99_ms", 3)):
        quiet, loud = (np.median([getattr(each, field) for each in rounds]) for rounds in (idle, busy))
        print(
            f"{title}: idle {quiet:.3f} ms, with {cpu_count()} cores fitting {loud:.3f} ms: "
            f"{loud / quiet:.2f}× ({verdict(loud / quiet, target)})"
        )


def answers(service):
    """How many predictions the service has given each status."""
    opening = 'giveortake_request_seconds_count{route="predict",status="'
    lines = service.api.get(f"{service.url}/metrics").text.splitlines()
    return {
        int(line[len(opening) :][:3]): int(float(line.split()[1]))
        for line in lines
        if line.startswith(opening)
    }


def endure(service, ask, requests):
    ask()
    api, first, began = service.family()[0], answers(service)[200], time.monotonic()
    megabytes, done = [api.memory_info().rss / 2**20], 0
    while done < requests:
        ask()
        done = answers(service)[200] - first
        megabytes.append(api.memory_info().rss / 2**20)
    errors = sum(count for status, count in answers(service).items() if status >= 400 and status != 499)
    growth = megabytes[-1] - megabytes[0]
    print(f"{done:,} one-row predictions in {time.monotonic() - began:.0f} s, {errors} errors")
    print(
        f"memory: {megabytes[0]:.1f} MB at the start, {max(megabytes):.1f} at most, {megabytes[-1]:.1f} at "
        f"the end: {growth:+.1f} MB ({verdict(growth, MOST_GROWTH_MB)})"
    )


def main(requests):
    table = real_table("diamonds").unique(maintain_order=True)
    with tempfile.TemporaryDirectory() as folder, Service(Path(folder), key=KEY) as service:
        dataset = service.upload(table)
        service.calibrate(
            name="prices", dataset=dataset, target="price", model={"estimator": "gradient_boosting"}
        )
        rows = table.drop("price")[:1].to_dicts()
        before = service.predict("prices", rows)

        def ask(connections=8):
            url, seconds = f"{service.url}/api/v1/predictors/prices/predict", 3 if requests >= REQUESTS else 1
            return load(url, {"rows": rows}, key=KEY, connections=connections, seconds=seconds)

        beside_fits(service, dataset, ask)
        endure(service, ask, requests)
        assert service.predict("prices", rows) == before


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else REQUESTS)
