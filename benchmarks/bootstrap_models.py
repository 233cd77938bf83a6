"""The bootstrap of coefficients beside plain loops on one thread, and against R's figures for the turbines.

python -m benchmarks.bootstrap_models FOLDER   (with reference.json and turbines_ok.csv)
"""

import json
import sys
from pathlib import Path

import numpy as np
import polars as pl
import statsmodels.api as sm
from sklearn.linear_model import LinearRegression
from threadpoolctl import threadpool_limits

from benchmarks.conformal import allocated_mb, features, seconds, table
from tests.bootstrap.running import bootstrap, codes, work_of
from tests.real_tables import real_table

ROWS, REPLICATES = 10_000, 1_000


def by_scikit_learn(design, targets):
    fitted = LinearRegression().fit(design[:, 1:], targets)
    return np.append(fitted.intercept_, fitted.coef_)


def by_numpy(design, targets):
    return np.linalg.solve(design.T @ design, design.T @ targets)


def by_statsmodels(family):
    return lambda design, targets: sm.GLM(targets, design, family).fit().params


def compare(estimator, frame, peers, looped=REPLICATES):
    """A peer's time is scaled up from `looped` replicates. It gives coefficients alone, with no intervals."""
    asked = {"target": "y", "model": {"estimator": estimator}, "replicates": REPLICATES}
    design, targets = sm.add_constant(features(frame)), frame["y"].to_numpy()
    work, random = work_of(frame, **asked), np.random.default_rng(0)
    for name, fit in peers.items():
        for ours, counts in zip(work.draw().values, work.resampler.weights(range(3)), strict=False):
            drawn = np.repeat(np.arange(len(frame)), counts.astype(int))
            np.testing.assert_allclose(ours, fit(design[drawn], targets[drawn]), rtol=0, atol=1e-8)

        def loop(fit=fit):
            for _ in range(looped):
                drawn = random.integers(len(frame), size=len(frame))
                fit(design[drawn], targets[drawn])

        rounds = [(seconds(lambda: bootstrap(frame, **asked), 2), seconds(loop, 1)) for _ in range(2)]
        mine, theirs = np.min(rounds, axis=0) * [1, REPLICATES / looped]
        print(f"{estimator}: {mine:.3f} s, a {name} loop {theirs:.2f} s: {theirs / mine:.1f}×", flush=True)


def speed():
    frame, random = table(ROWS, 0), np.random.default_rng(1)
    compare("linear", frame, {"scikit-learn": by_scikit_learn, "NumPy": by_numpy}, looped=500)
    odds = np.exp(features(frame).sum(axis=1) / 5)
    for estimator, family, targets in (
        ("poisson", sm.families.Poisson(), random.poisson(odds)),
        ("logistic", sm.families.Binomial(), random.binomial(1, odds / (1 + odds))),
    ):
        compare(estimator, frame.with_columns(y=targets), {"statsmodels": by_statsmodels(family)}, looped=30)


def memory(title, frame, target):
    def run():
        bootstrap(frame, target=target, replicates=100)

    print(f"{title}, 100 replicates: {seconds(run, 1):.1f} s, {allocated_mb(run):,.0f} MB", flush=True)


def turbines(folder):
    known = {entry["id"]: entry for entry in json.loads((folder / "reference.json").read_text())["entries"]}
    frame = pl.read_csv(folder / "turbines_ok.csv")
    for target in ("totals", "built"):
        result = bootstrap(frame, target=target, features=["year"], model={"estimator": "poisson"})
        exact, drawn = known[f"pois_{target}"]["value"], known[f"pois_{target}_bootstrap"]
        for at, own in enumerate(result["estimates"]):
            found = [own["estimate"], own["wald"]["standard_error"], own["sandwich"]["standard_error"]]
            np.testing.assert_allclose(found, [exact[key][at] for key in ("coef", "wald_se", "HC0")], 1e-6)
            error, theirs = own["standard_error"], drawn["value"]["se"][at]
            assert abs(error - theirs) < drawn["tolerance"]["absolute_for_B_2000"][at]
            print(f"{target}, {own['name']}: Wald {found[1]:.4f}, bootstrap {error:.4f}, R's {theirs:.4f}")
        assert codes(result) >= {"overdispersion", "wald_disagrees"}


if __name__ == "__main__":
    data = Path(sys.argv[1])
    with threadpool_limits(1):
        turbines(data)
        speed()
        memory("1,000,000 × 20", table(1_000_000, 0), "y")
        memory("Ames", real_table("ames").fill_null("None"), "Sale_Price")
