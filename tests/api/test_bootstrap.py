"""The bootstrap of statistics through HTTP."""

import io

import numpy as np
import polars as pl
import pytest

from tests.bootstrap.running import bootstrap
from tests.service import codes, ok, problem

PATH = "/bootstraps"


def test_statistics_of_a_table_with_gaps_and_their_replicates(service, houses, houses_id):
    texts = ["mean(price / area)", 'median(price where town == "None" and sold >= "2024-07-01")']
    result = service.result(PATH, dataset=houses_id, statistics=[*texts, texts[0]], keep_replicates=True)
    ratio, median, _ = result["estimates"]
    assert ratio["estimate"] == pytest.approx((houses["price"] / houses["area"]).mean())
    late = houses.filter(pl.col("town") == "None", pl.col("sold").dt.month() >= 7)
    assert median["estimate"] == pytest.approx(late["price"].median())
    assert all(ratio["intervals"].values())
    assert "rows_dropped" in codes(result)
    assert result["rows"] == 400
    file = service.api.get(f"/datasets/{result['dataset']}/file?format=parquet")
    replicates = pl.read_parquet(io.BytesIO(file.content))
    assert replicates.columns == [estimate["name"] for estimate in result["estimates"]]
    assert replicates.shape == (2_000, 3)
    assert replicates[texts[0]].std() == pytest.approx(ratio["standard_error"])


def test_a_sharded_job_gives_what_one_process_does(service):
    table = pl.DataFrame({"x": np.random.default_rng(0).normal(size=50_000), "part": np.arange(50_000) % 4})
    asked = {"statistics": ["sd(x)", "median(x)"], "replicates": 6_000, "seed": 3}
    asked["resampling"] = {"scheme": "strata", "column": "part"}
    job = ok(service.start_job(PATH, dataset=service.upload(table), **asked))
    assert job["result"] == bootstrap(table, **asked)


@pytest.mark.parametrize(
    ("asked", "code", "words"),
    [
        ({"statistics": ["mean(price"]}, "invalid_statistic", "statistics.0: at character 10"),
        ({"statistics": ["mean(prize)"]}, "unknown_column", 'did you mean "price"?'),
        ({"statistics": ["medain(price)"]}, "unknown_function", 'did you mean "median"?'),
        ({"statistics": ["mean(town == 'Bat')"]}, "unknown_category", 'did you mean "Bath"?'),
        ({"statistics": ["mean(log(0 * price))"]}, "not_finite", "row 0"),
        ({"statistics": ["(" * 999]}, "invalid_statistic", "50 deep"),
        ({"replicates": 10**7}, "invalid_request", "replicates"),
        ({"statistics": ["mean(price)"] * 100, "replicates": 10**6}, "too_many_replicates", "500,000"),
        ({"resampling": "residuals"}, "invalid_request", "only a model has residuals"),
    ],
)
def test_a_wrong_request_is_refused_at_once(service, houses_id, asked, code, words):
    response = service.api.post(PATH, json={"dataset": houses_id, "statistics": ["mean(price)"]} | asked)
    assert words in problem(response, 422, code)
