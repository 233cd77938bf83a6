"""Held-out coverage through HTTP at 90%, and whether a row alone gets the answer that it gets in a batch.

python -m benchmarks.coverage FOLDER   (with diamonds.csv, ames.csv, credit.csv and letter.csv)
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from tests.service import Service, covered

TARGETS = {"diamonds": "price", "ames": "SalePrice", "credit": "Status", "letter": "lettr"}
SPLITS = 5


def one_split(service, table, target, seed):
    """Coverage, mean width or set size, and how many of 200 rows got another answer alone."""
    shuffled = table.sample(fraction=1, shuffle=True, seed=seed)
    known, new = shuffled[table.height // 4 :], shuffled[: table.height // 4]
    request = {"target": target, "model": {"estimator": "gradient_boosting"}, "seed": seed}
    name = service.calibrate(dataset=service.upload(known.write_csv()), **request)["predictor"]
    rows = new.drop(target).to_dicts()
    results = service.predict(name, rows, allow_empty=True)["results"]
    alone = [service.predict(name, [row], allow_empty=True)["results"][0] for row in rows[:200]]
    sizes = [len(each["set"]) if "set" in each else each["upper"] - each["lower"] for each in results]
    changed = sum(one != other for one, other in zip(alone, results, strict=False))
    return covered(results, new[target]), np.mean(sizes), changed


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, Service(Path(folder)) as service:
        for name, target in TARGETS.items():
            table = pl.read_csv(Path(sys.argv[1], f"{name}.csv"), infer_schema_length=None)
            runs = [one_split(service, table, target, seed) for seed in range(SPLITS)]
            shares, sizes, changed = np.transpose(runs)
            print(
                f"{name}: coverage {shares.mean():.3f} (from {shares.min():.3f} to {shares.max():.3f}), "
                f"size {sizes.mean():,.2f}, {changed.sum():.0f} rows changed when sent alone"
            )
