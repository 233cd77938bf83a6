"""Feedback: a year of electricity demand beside MAPIE's ACI, the alarm on simulated streams, and speed.

python -m benchmarks.feedback DATA_FOLDER [replay] [alarms] [speed]
"""

import json
import sys
import tempfile
import time
import uuid
import warnings
from pathlib import Path

import numpy as np
import polars as pl
from mapie.regression import TimeSeriesRegressor
from sklearn.linear_model import LinearRegression

from tests.feedback.streams import Stream, noisy
from tests.service import Service, ok

FEATURES = ["half_hour", "WorkDay", "Temperature"]
MODELS = {"linear": {"estimator": "linear"}, "auto": {"estimator": "auto"}}
STEP_SIZES = (0.0005, 0.001, 0.005, 0.01, 0.05)
DAY, QUARTER = 48, 4380


def show(label, ends, later, note=""):
    truths, (lower, upper) = later["Demand"].to_numpy(), np.transpose(ends)
    misses = np.maximum(np.maximum(lower - truths, truths - upper), 0)
    months = (np.datetime64("2014-01-01") + later["t"].to_numpy() // DAY).astype("M8[M]")
    monthly = [np.mean(misses[months == month] == 0) for month in np.unique(months)]
    print(
        f"{label:42} covers {np.mean(misses == 0):.1%}, worst month {min(monthly):.1%}, "
        f"Winkler {np.mean(upper - lower + 20 * misses):.3f} {note}",
        flush=True,
    )


def replay(service, folder):
    table = pl.read_csv(folder / "elecdemand.csv")
    first, later = table[:QUARTER], table[QUARTER:]
    request = {"dataset": service.upload(first), "target": "Demand", "features": FEATURES, "time_column": "t"}
    for label, model in MODELS.items():
        for adaptive in (False, True):
            name = service.calibrate(**request, model=model, adaptive=adaptive)["predictor"]
            ends, drifted = [], []
            for day in later.iter_slices(DAY):
                answer = service.predict(name, rows := day.to_dicts())
                ends += [(each["lower"], each["upper"]) for each in answer["results"]]
                body = {"rows": rows, "state": answer.get("state")}
                receipt = ok(service.api.post(f"/predictors/{name}/feedback", json=body))
                drifted.append(receipt["status"] == "drifted")
            note = (
                f"drifted on {sum(drifted)} days, from day {drifted.index(True) + 1}" if any(drifted) else ""
            )
            show(f"{label}, {'adaptive' if adaptive else 'static'}", ends, later, note)
    for rolling in (False, True):
        for step in STEP_SIZES:
            label = f"linear, MAPIE ACI at {step}{', rolling scores' * rolling}"
            ends, unbounded = mapie_aci(first, later, step, rolling)
            show(label, ends, later, f"with {unbounded:.1%} of its intervals cut from unbounded")


def mapie_aci(first, later, step, rolling):
    """On the same split. An unbounded interval is charged only as the widest that its scores allow."""

    def arrays(table):
        return table[FEATURES].to_numpy(), table["Demand"].to_numpy()

    cut = len(first) * 3 // 4
    model = LinearRegression().fit(*arrays(first[:cut]))
    peer = TimeSeriesRegressor(model, method="aci", cv="prefit").fit(*arrays(first[cut:]))
    ends, unbounded = [], []
    with warnings.catch_warnings(action="ignore"):
        for features, truths in map(arrays, later.iter_slices(DAY)):
            points, bounds = peer.predict(features, confidence_level=0.9, allow_infinite_bounds=True)
            widest = points[:, None] + [np.min(peer.conformity_scores_), np.max(peer.conformity_scores_)]
            ends += list(np.where(np.isfinite(bounds[..., 0]), bounds[..., 0], widest))
            unbounded += list(np.isinf(bounds[..., 0]).any(axis=1))
            peer.adapt_conformal_inference(features, truths, gamma=step)
            if rolling:
                peer.update(features, truths)
    return ends, np.mean(unbounded)


def alarms(*_):
    false_alarms, delays = 0, {0: [], 20_000: []}
    for seed in range(200):
        for quiet, found in delays.items():
            stream = Stream(noisy(1000, seed), seed)
            for _ in range(quiet // 2000):
                stream.feed(stream.draw(2000))
            if stream.watch.drift:
                false_alarms += 1
                continue
            while not stream.watch.drift:
                stream.feed(stream.draw(5, noise=2))
            found.append(stream.watch.ledger.rows - quiet)
    print(f"false alarms in 200 streams of 20,000 rows: {false_alarms}")
    for quiet, found in delays.items():
        print(
            f"doubled noise after {quiet:,} rows: flagged in {np.median(found):.0f} rows, {max(found)} at "
            "worst"
        )


def speed(service, folder):
    table = pl.read_csv(folder / "elecdemand.csv").select(*FEATURES, "Demand")
    request = {
        "dataset": service.upload(table),
        "target": "Demand",
        "model": {"estimator": "gradient_boosting"},
    }
    names = {
        kind: service.calibrate(**request, adaptive=kind == "adaptive")["predictor"]
        for kind in ("static", "adaptive")
    }
    api = service.family()[0]

    def seconds(path, bodies):
        """Of the server's CPU, and on the clock."""
        began = np.array([sum(api.cpu_times()[:2]), time.perf_counter()])
        for body in bodies:
            assert service.api.post(path, content=body).is_success
        return np.array([sum(api.cpu_times()[:2]), time.perf_counter()]) - began

    rows = table.sample(10_000, shuffle=True, seed=0).to_dicts()
    makers = {"static": lambda number: number, "adaptive": lambda _: uuid.uuid4().hex}
    for (kind, name), ids in zip(names.items(), ("counting", "random"), strict=True):
        for history in range(0, 600_000, 100_000):
            bodies = [
                json.dumps({"rows": rows, "ids": list(map(makers[kind], range(start, start + len(rows))))})
                for start in range(history, history + 100_000, len(rows))
            ]
            cpu, clock = 100_000 / seconds(f"/predictors/{name}/feedback", bodies)
            print(
                f"{kind}, {ids} ids, after {history:,} rows: {cpu:,.0f} rows a CPU second, {clock:,.0f} a "
                "second"
            )

    bodies, spent = [json.dumps({"rows": rows[:1]})] * 500, dict.fromkeys(names, 0)
    for _ in range(10):
        for kind, name in names.items():
            spent[kind] += seconds(f"/predictors/{name}/predict", bodies)[0] / 5000
    print(", ".join(f"one row, {kind}: {each * 1e6:.0f} µs of CPU" for kind, each in spent.items()))


if __name__ == "__main__":
    parts = {"replay": replay, "alarms": alarms, "speed": speed}
    with tempfile.TemporaryDirectory() as scratch, Service(Path(scratch), "--log-level=warning") as running:
        for part in sys.argv[2:] or parts:
            parts[part](running, Path(sys.argv[1]))
