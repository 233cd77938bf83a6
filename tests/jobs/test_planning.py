"""The API process plans every job, and keeps whatever planning imports for as long as it runs."""

import subprocess
import sys

from tests.conformal.calibrating import numbers

SCRIPT = """
import sys
from pathlib import Path

import pytest

import giveortake.main
import service_core.analyses.kinds
from service_core.analyses.calibration.plan import plan_calibration
from service_core.analyses.calibration.request import CalibrationRequest
from service_core.errors import Invalid
from service_core.models.catalog import check_recipe
from service_core.models.recipes import Recipe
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
    {"model": {"estimator": "gradient_boosting", "params": {"max_iter": 7, "interaction_cst": [[0]]}}},
    {"model": {"estimator": "ridge", "params": {"alpha": 2}}, "method": "jackknife_plus"},
    {"candidates": [{"estimator": "random_forest", "grid": {"max_depth": [2, 3]}}]},
):
    request = CalibrationRequest.model_validate({"name": "made", "dataset": dataset, "target": "y"} | asked)
    plan_calibration(request, store, {})
with pytest.raises(Invalid, match="must be an int in the range"):
    check_recipe(Recipe(estimator="gradient_boosting", params={"max_iter": 7.0}), "regression")
print(*sorted({"scipy.special", "scipy.stats", "sklearn"} & set(sys.modules)), end="")
"""


def test_planning_a_catalog_model_loads_neither_scipys_statistics_nor_scikit_learn(tmp_path):
    numbers(200).write_csv(tmp_path / "table.csv")
    assert subprocess.check_output([sys.executable, "-c", SCRIPT, tmp_path], text=True) == ""
