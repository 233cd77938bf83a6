"""The bootstrap of coefficients through HTTP."""

import polars as pl
import pytest
from numpy.testing import assert_allclose

from tests.bootstrap.modelling import asking, each, mixed
from tests.bootstrap.running import bootstrap, codes, ends
from tests.real_tables import real_table
from tests.service import ok, problem

PATH = "/bootstraps"


def test_auto_with_a_band_and_a_prediction_interval(service):
    asked = {"target": "mpg", "features": ["horsepower"], "at": [{"horsepower": 98}]}
    result = service.result(PATH, dataset=service.upload(real_table("auto")), **asked)
    assert each(result, "name") == ["intercept", "horsepower"]
    assert_allclose(each(result, "wald", "standard_error"), [0.717498656, 0.006445501], rtol=1e-6)
    assert_allclose(each(result, "standard_error"), [0.8582, 0.007437], rtol=0.06)
    (row,) = result["at"]
    assert ends(row["fitted_mean"]["wald"]) == pytest.approx([23.97308, 24.96108], abs=1e-5)
    assert ends(row["new_target"]) == pytest.approx([14.8, 34.1], abs=2.5)


def test_a_logistic_model_names_its_class_and_counts_the_rows_dropped(service):
    asked = {"target": "sex", "features": ["species", "body_mass_g"], "model": {"estimator": "logistic"}}
    result = service.result(PATH, dataset=service.upload(real_table("penguins")), **asked, replicates=200)
    assert each(result, "name") == ["intercept", "species[Chinstrap]", "species[Gentoo]", "body_mass_g"]
    assert (result["rows"], each(result, "estimate")[-1] > 0) == (333, True)
    assert (result["modelled_class"], codes(result)) == ("male", {"rows_dropped"})


def test_shards_give_what_one_process_gives(service):
    table = mixed(3_000).with_columns(intercept=pl.col("z"))
    asked = asking("lasso", params={"alpha": 0.01}) | {"features": ["x", "intercept"], "replicates": 12_000}
    job = ok(service.start_job(PATH, dataset=service.upload(table), **asked, keep_replicates=True))
    assert job["progress"]["total"] > 2
    assert each(job["result"], "name") == ["intercept", "x", "intercept'"]
    assert_allclose(each(job["result"], "bias"), each(bootstrap(table, **asked), "bias"), rtol=1e-9)


def test_a_wrong_request_is_refused_at_once(service):
    dataset = service.upload(mixed())
    for asked, code in [
        (asking("random_forest"), "wrong_estimator"),
        (asking("linear") | {"at": [[1, "d", 1]]}, "invalid_value"),
    ]:
        problem(service.api.post(PATH, json={"dataset": dataset, **asked}), 422, code)
