"""Cross-validation against R's figures, on the tables that no Python package carries.

python -m benchmarks.reference FOLDER   (with reference.json, prostate*.csv and turbines_ok.csv)
"""

import json
import sys
import tempfile
from functools import partial
from itertools import chain
from pathlib import Path
from unittest.mock import patch

import numpy as np
import polars as pl
from scipy.stats import zscore

from service_core.analyses.cross_validation.resampled import Resampled
from tests.selection.running import cross_validate, each
from tests.service import Service

PROSTATE = ["lcavol", "lweight", "age", "lbph", "svi", "lcp", "gleason", "pgg45"]
RESAMPLED_ERRORS = {
    "err_train": "training",
    "err_naive": "naive",
    "err1": "leave_one_out",
    "gamma": "no_information",
    "err632": "point_632",
    "err632plus": "point_632_plus",
    "err632plus_weighted_form_capped": "point_632_plus",
}


def criterion(result, name):
    return [criteria[name] for criteria in each(result, "criteria")]


def through_http(service, folder, known):
    """A name, our figures, R's, and the relative tolerance."""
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


def on_fixed_resamples(folder, known):
    """In this process, because a request cannot bring its own resamples."""
    drawn = pl.read_csv(folder / "prostate_boot_indices.csv").to_numpy()
    table = pl.read_csv(folder / "prostate.csv", infer_schema_length=None)
    classes = table.select("lcavol", "lpsa", y="svi")
    nearest = {"estimator": "nearest_neighbors", "params": {"n_neighbors": 1}, "standardize": False}
    for name, rows, model, task in (
        ("err632_logistic", classes, {"estimator": "logistic"}, "classification"),
        ("err632_nn1", classes, nearest, "classification"),
        ("err632_nn1_null", classes.with_columns(y=pl.int_range(pl.len()) % 2), nearest, "classification"),
        ("err632_ols", table.select(*PROSTATE, y="lpsa"), {"estimator": "linear"}, "regression"),
    ):
        with patch.object(Resampled, "resample", lambda _, number: drawn[number]):
            result = cross_validate(
                rows, model, task=task, folds={"scheme": "bootstrap", "replicates": len(drawn)}
            )
        (ours,), keys = each(result, "bootstrap"), [key for key in RESAMPLED_ERRORS if key in known[name]]
        yield name, [ours[RESAMPLED_ERRORS[key]] for key in keys], [known[name][key] for key in keys], 1e-8


def main(folder):
    """Whether any figure is off."""
    entries = json.loads((folder / "reference.json").read_text())["entries"]
    known, off = {entry["id"]: entry["value"] for entry in entries}, []
    with tempfile.TemporaryDirectory() as scratch, Service(Path(scratch)) as service:
        comparisons = chain(through_http(service, folder, known), on_fixed_resamples(folder, known))
        for name, ours, theirs, tolerance in comparisons:
            gap = (np.abs(np.array(ours, float) - theirs) / np.where(theirs, np.abs(theirs), 1)).max()
            off.append(not gap <= tolerance)
            print(f"{name:36} {gap:8.1e} of {tolerance:.0e}  {'OFF' if off[-1] else 'ok'}")
    return any(off)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
