"""Cross-validation through HTTP against R's figures, on the tables that no Python package carries.

python -m benchmarks.reference FOLDER   (with reference.json, prostate.csv and turbines_ok.csv)
"""

import json
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from scipy.stats import zscore

from tests.selection.running import each
from tests.service import Service

PROSTATE = ["lcavol", "lweight", "age", "lbph", "svi", "lcp", "gleason", "pgg45"]


def criterion(result, name):
    return [criteria[name] for criteria in each(result, "criteria")]


def comparisons(service, folder):
    """A name, our figures, R's, and the relative tolerance."""
    known = {
        entry["id"]: entry["value"]
        for entry in json.loads((folder / "reference.json").read_text())["entries"]
    }
    prostate, turbines = (
        partial(service.result, "/cross-validations", dataset=service.upload((folder / name).read_bytes()))
        for name in ("prostate.csv", "turbines_ok.csv")
    )
    lpsa = partial(prostate, target="lpsa", features=PROSTATE)

    ridge = {key: [row[key] for row in known["ridge_prostate"]] for key in known["ridge_prostate"][0]}
    candidates = [{"estimator": "ridge", "grid": {"alpha": ridge["lambda"]}}]
    result = lpsa(candidates=candidates, folds={"scheme": "leave_one_out"})
    yield (
        "ridge, degrees of freedom",
        criterion(result, "degrees_of_freedom"),
        ridge["df_with_intercept"],
        1e-8,
    )
    yield "ridge, GCV", criterion(result, "gcv"), ridge["gcv"], 1e-8
    yield "ridge, rescaled in each fold", each(result, "error"), ridge["loocv_rescaled_each_fold"], 1e-8
    yield (
        "ridge, the same as a criterion",
        criterion(result, "leave_one_out"),
        ridge["loocv_rescaled_each_fold"],
        1e-8,
    )
    table = pl.read_csv(folder / "prostate.csv", infer_schema_length=None)
    scaled = pl.DataFrame(
        {name: zscore(table[name].to_numpy()) for name in PROSTATE} | {"lpsa": table["lpsa"]}
    )
    fixed = [candidates[0] | {"standardize": False}]
    result = lpsa(dataset=service.upload(scaled), candidates=fixed, folds={"scheme": "leave_one_out"})
    yield "ridge, scaled once", each(result, "error"), ridge["loocv_fixed_scaling"], 1e-8

    lasso = known["cvglmnet_lasso_prostate"]
    result = lpsa(
        candidates=[{"estimator": "lasso", "grid": {"alpha": lasso["lambda"]}}], folds={"column": "fold"}
    )
    yield "lasso, errors", each(result, "error"), lasso["cvm"], 1e-5
    yield "lasso, standard errors", each(result, "standard_error"), lasso["cvsd"], 1e-5
    choices = [lasso["index_min_0based"], lasso["index_1se_0based"]]
    yield "lasso, both choices", [result["best"], result["one_standard_error"]], choices, 0
    nonzero = [np.count_nonzero(lasso[name][1:]) for name in ("coef_min", "coef_1se")]
    yield "lasso, non-zero coefficients", [each(result, "nonzero")[at] for at in choices], nonzero, 0

    counts = partial(turbines, features=["year"], task="regression", candidates=[{"estimator": "poisson"}])
    glms = {
        "pois_totals": counts(target="totals"),
        "pois_built": counts(target="built"),
        "logistic_prostate": prostate(
            target="svi",
            features=["lcavol", "lpsa"],
            task="classification",
            candidates=[{"estimator": "logistic"}],
        ),
    }
    for name, result in glms.items():
        ours = criterion(result, "aic") + criterion(result, "bic")
        yield f"{name}, AIC and BIC", ours, [known[name]["aic"], known[name]["bic"]], 1e-6


def main(folder):
    """Whether any figure is off."""
    off = []
    with tempfile.TemporaryDirectory() as scratch, Service(Path(scratch)) as service:
        for name, ours, theirs, tolerance in comparisons(service, folder):
            gap = np.abs(np.array(ours, float) / theirs - 1).max()
            off.append(not gap <= tolerance)
            print(f"{name:36} {gap:8.1e} of {tolerance:.0e}  {'OFF' if off[-1] else 'ok'}")
    return any(off)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
