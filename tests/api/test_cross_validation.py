"""Cross-validation through HTTP. The reference figures are R's and NIST's."""

import io

import numpy as np
import polars as pl
import pytest
import skops.io
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from statsmodels.datasets import longley

from tests.real_tables import real_table
from tests.selection.running import LINEAR, as_classes, each, noise, signal
from tests.service import ok, problem

PATH = "/cross-validations"
FOLD = np.arange(200) % 4
TABLE = signal(200, 3).with_columns(unit=np.arange(200) // 2, fold=FOLD)
FEATURES = ["x0", "x1", "x2"]
CHOICES = [
    {"estimator": "lasso", "grid": {"alpha": "path"}, "path_length": 5},
    LINEAR | {"grid": {"features": [["x2"], ["x1", "x0"]]}},
]


@pytest.fixture(scope="module")
def common(service):
    return {"dataset": service.upload(TABLE), "target": "y", "features": FEATURES}


def criterion(result, name):
    return [criteria[name] for criteria in each(result, "criteria")]


def download(service, result):
    response = service.api.get(f"/datasets/{result['dataset']}/file?format=parquet")
    return pl.read_parquet(io.BytesIO(response.content))


def test_auto_by_degree(service):
    auto = real_table("auto").with_columns(
        fold=np.random.RandomState(577).permutation(np.arange(392) % 10 + 1)
    )
    request = {"dataset": service.upload(auto), "target": "mpg", "features": ["horsepower"]}
    request["candidates"] = [LINEAR | {"grid": {"degree": [1, 2, 3, 4, 5]}}]
    result = service.result(PATH, **request, folds={"scheme": "leave_one_out"})
    left_out = [24.2315135179292, 19.2482131244897, 19.334984064029, 19.4244303104303, 19.0332138547041]
    assert each(result, "error") == pytest.approx(left_out, rel=1e-8)
    assert criterion(result, "leave_one_out") == pytest.approx(left_out, rel=1e-8)
    assert criterion(result, "aic")[:2] == pytest.approx([2363.3236578374, 2274.35352235969], rel=1e-8)
    assert (result["best"], result["one_standard_error"]) == (4, 1)
    result = service.result(PATH, **request, folds={"column": "fold"})
    pooled = [24.424768278352, 19.2141151370125, 19.2644233525804, 19.3857403729109, 18.8771151616988]
    assert each(result, "error") == pytest.approx(pooled, rel=1e-8)
    assert np.mean(each(result, "per_fold")[0]) == pytest.approx(24.4111758179195, rel=1e-8)


def test_longley_to_nine_digits(service):
    dataset = service.upload(longley.load().data.to_csv(index=False))
    result = service.result(PATH, dataset=dataset, target="TOTEMP", task="regression", candidates=[LINEAR])
    assert 16 * each(result, "training_error")[0] == pytest.approx(836424.055505915, rel=1e-9)
    assert criterion(result, "degrees_of_freedom") == [7]


def test_cements_subsets_and_what_each_criterion_picks(service):
    candidates = [LINEAR | {"grid": {"features": "all_subsets"}}]
    result = service.result(
        PATH, dataset=service.upload(real_table("cement")), target="y", candidates=candidates
    )
    expected = {
        ("x3",): [107.959804394717, 109.654652467102, 151.025560648096, 208.365339617769, 201.258757841879],
        ("x1", "x2"): [
            64.3123927621906,
            66.5721901920368,
            7.21555482222984,
            7.52758281289479,
            7.22173434045299,
        ],
        ("x1", "x2", "x4"): [
            63.8662854718626,
            66.6910322591703,
            7.37202836545278,
            7.69932694080287,
            6.56547086206371,
        ],
    }
    names, picks = ("aic", "bic", "cp", "gcv", "leave_one_out"), result["agreement"]["picks"]
    for features, figures in expected.items():
        at = each(result, "features").index(list(features))
        assert [criterion(result, name)[at] for name in names] == pytest.approx(figures, rel=1e-8)
    chosen = ["".join(each(result, "features")[picks[name]]) for name in names]
    assert chosen == ["x1x2x4", "x1x2", "x1x2", "x1x2", "x1x2x4"]
    assert not result["agreement"]["agree"]


def test_screening_5000_noise_features_is_no_better_than_a_coin(service):
    dataset = service.upload(as_classes(noise(50, 5000)))
    screened = {"estimator": "logistic", "params": {"alpha": 1}, "grid": {"k": [100]}}
    result = service.result(PATH, dataset=dataset, target="y", candidates=[screened], folds=5)
    assert each(result, "training_error") == [0]
    assert each(result, "error") == pytest.approx([0.5], abs=0.15)


def test_a_ridge_paths_downloaded_predictions_are_a_pipelines(service, common):
    candidates = [{"estimator": "ridge", "grid": {"alpha": "path"}, "path_length": 3}]
    result = service.result(
        PATH, **common, candidates=candidates, folds={"column": "fold"}, keep_predictions=True
    )
    kept = download(service, result).sort("row")
    values, targets = TABLE.select(FEATURES).to_numpy(), TABLE["y"].to_numpy()
    for at, model in enumerate(each(result, "model")):
        pipeline = make_pipeline(StandardScaler(), Ridge(**model["params"]))
        theirs = cross_val_predict(pipeline, values, targets, cv=PredefinedSplit(FOLD))
        assert kept.filter(candidate=at)["prediction"].to_numpy() == pytest.approx(theirs, abs=1e-10)


def test_a_stored_pipeline_with_a_grid_and_its_predictions(service, common):
    values, targets = TABLE.select(FEATURES).to_numpy(), TABLE["y"].to_numpy()
    pipeline, alphas = make_pipeline(StandardScaler(), Ridge()).fit(values, targets), [0.1, 5, 1000]
    stored = {
        "artifact": service.store_model(skops.io.dumps(pipeline)),
        "grid": {"ridge__alpha": [*alphas, -1]},
    }
    result = service.result(
        PATH, **common, candidates=[stored], folds={"column": "fold"}, keep_predictions=True
    )
    kept = download(service, result)
    for at, alpha in enumerate(alphas):
        theirs = cross_val_predict(
            pipeline.set_params(ridge__alpha=alpha), values, targets, cv=PredefinedSplit(FOLD)
        )
        own = kept.filter(candidate=at).sort("row")
        assert own.select("fold", "target", "prediction").to_numpy() == pytest.approx(
            np.c_[FOLD, targets, theirs]
        )
        assert each(result, "error")[at] == pytest.approx(np.mean((theirs - targets) ** 2))
    assert each(result, "failure")[3]["code"] == "cannot_fit"
    assert (result["best"], result["one_standard_error"]) == (0, 1)


def test_a_stored_classifier_and_a_recipe_give_the_users_labels(service):
    table = as_classes(TABLE.drop("unit", "fold")).with_columns(
        pl.col("y").replace_strict({True: "a", False: "b"})
    )
    model = LogisticRegression().fit(table.drop("y").to_numpy(), table["y"].to_list())
    recipe = {"estimator": "logistic", "params": {"alpha": 1}, "standardize": False}
    candidates = [{"artifact": service.store_model(skops.io.dumps(model))}, recipe]
    request = {"dataset": service.upload(table), "target": "y", "folds": 3, "keep_predictions": True}
    result = service.result(PATH, **request, candidates=candidates)
    stored, own = download(service, result).sort("candidate", "row").partition_by("candidate")
    assert stored["p(a)"].to_numpy() == pytest.approx(own["p(a)"].to_numpy(), abs=1e-2)
    assert (own["prediction"] != table["y"]).mean() == pytest.approx(each(result, "error")[1])


@pytest.mark.parametrize(
    ("change", "code", "words"),
    [
        ({"folds": 201}, "too_few_rows", "there are 200"),
        ({"folds": {"scheme": "group", "column": "fold", "k": 5}}, "too_few_rows", 'values of "fold"'),
        ({"folds": {"scheme": "time", "column": "fold", "k": 4}}, "too_few_rows", "in time"),
        ({"folds": {"scheme": "holdout", "k": 3}}, "invalid_request", "takes no `k`"),
        ({"folds": {"column": "y"}}, "invalid_combination", "is the target"),
        ({"loss": "poisson_deviance"}, "invalid_combination", "counts"),
        ({"other_losses": ["brier"]}, "invalid_combination", "not for regression"),
        ({"candidates": [LINEAR | {"grid": {"k": [1] * 5001}}]}, "too_many_candidates", "5,000"),
        ({"folds": {"k": 200, "repeats": 100}, "nested": True}, "too_many_fits", "200,000"),
        (
            {
                "target": "fold",
                "loss": "auc",
                "folds": {"scheme": "leave_one_out"},
                "candidates": [{"estimator": "logistic"}],
            },
            "invalid_combination",
            "tested singly",
        ),
    ],
)
def test_a_wrong_request_gets_422_with_its_cause(service, common, change, code, words):
    assert words in problem(service.start_job(PATH, **common | {"candidates": [LINEAR]} | change), 422, code)


def test_the_job_fails_with_the_cause_if_every_candidate_does(service, common):
    foreseen = service.start_job(PATH, **common, candidates=[{"estimator": "poisson"}])
    assert "negative" in problem(foreseen, 422, "cannot_fit")
    mismatched = {"estimator": "ridge", "params": {"solver": "lbfgs"}}
    job = ok(service.start_job(PATH, **common, candidates=[mismatched]))
    assert (job["status"], job["error"]["code"]) == ("failed", "cannot_fit")
    assert "lbfgs" in job["error"]["detail"]


def test_calibration_rows_have_no_say_in_the_choice(service, common):
    spoiled = TABLE.with_columns(y=pl.when(pl.col("unit") >= 75).then(50 * pl.col("x2")).otherwise("y"))
    request = common | {"candidates": CHOICES, "time_column": "unit"}
    first, second = (
        service.calibrate(**request | {"dataset": service.upload(table)}) for table in (TABLE, spoiled)
    )
    assert first["selection"] == second["selection"]
    assert first["report"] != second["report"]


@pytest.mark.parametrize(
    "options",
    [
        {"split_by": "unit", "selection": {"rule": "one_standard_error", "k": 3}},
        {"score": "normalized", "spread_model": LINEAR},
        {"method": "cv_plus", "folds": 3},
    ],
)
def test_a_calibration_serves_its_choice_and_its_request_repeats_it(service, common, options):
    first = service.calibrate(**common, candidates=CHOICES, **options)
    rows = [{"x0": 1, "x1": -1, "x2": 2}]
    [answer] = service.predict(first["predictor"], rows)["results"]
    assert answer["prediction"] == pytest.approx(3, abs=0.8)
    assert ("selection" in first) == ("method" not in options)
    again = service.calibrate(**service.describe(first["predictor"])["request"])
    assert service.predict(again["predictor"], rows)["results"] == [answer]
