"""The lasso's penalty for the diabetes data, by cross-validation. Needs a running `giveortake serve`."""

from sklearn.datasets import load_diabetes

from giveortake import Client

patients = load_diabetes(as_frame=True).frame
result = Client().cross_validate(patients, "target", [{"estimator": "lasso", "grid": {"alpha": "path"}}])

for rule, index in {"Best": result.best, "Within one standard error": result.one_standard_error}.items():
    lasso = result.candidates[index]
    print(f"{rule}: alpha {lasso.model['params']['alpha']:.3g} keeps {lasso.nonzero} features")
print(f"Least error: {result.candidates[result.best].error:.0f}")
