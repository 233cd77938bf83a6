"""The API process plans every job, and keeps whatever planning imports for as long as it runs."""

import subprocess
import sys

from tests.conformal.calibrating import numbers

SCRIPT = """
import sys
from pathlib import Path

import giveortake.main
import service_core.analyses.kinds
from service_core.analyses.calibration.plan import plan_calibration
from service_core.analyses.calibration.request import CalibrationRequest
from service_core.storage import datasets
from service_core.storage.store import Store
from service_core.tables.options import ReadOptions

folder = Path(sys.argv[1])
store = Store(folder / "data")
store.migrate()
dataset = datasets.add(store, folder / "table.csv", ReadOptions()).id
for asked in (
    {},
    {"model": {"estimator": "linear"}},
    {"model": {"estimator": "ridge"}, "method": "jackknife_plus"},
    {"model": {"estimator": "random_forest"}, "method": "jackknife_after_bootstrap"},
    {"score": "quantile", "method": "cv_plus", "transform": "log"},
    {"score": "normalized", "group_by": "town", "assurance": 0.95},
    {"target": "town", "score": "aps"},
):
    request = CalibrationRequest.model_validate({"name": "made", "dataset": dataset, "target": "y"} | asked)
    plan_calibration(request, store, {})
print(*sorted({"scipy.special", "scipy.stats", "sklearn"} & set(sys.modules)), end="")
"""


def test_planning_a_catalog_model_loads_neither_scipys_statistics_nor_scikit_learn(tmp_path):
    numbers(200).write_csv(tmp_path / "table.csv")
    assert subprocess.check_output([sys.executable, "-c", SCRIPT, tmp_path], text=True) == ""
