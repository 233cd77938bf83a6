import math
import subprocess
import sys
from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest
from lightgbm import LGBMRegressor
from polars.testing import assert_frame_equal
from sklearn.datasets import load_diabetes, load_iris
from sklearn.linear_model import LinearRegression
from xgboost import XGBRegressor

from giveortake import Client, JobFailed, ServiceError, ServiceWarning
from service_core.models.recipes import Recipe


def test_the_client_loads_nothing_heavy(server, homes):
    script = f"""import sys, giveortake
assert "pydantic" not in sys.modules
giveortake.Client("{server.url}", "sesame").predict("{homes}", [dict(area=90, town="Ayr", sold="2024-05-01")])
heavy = {{"sklearn", "numba", "scipy", "fastapi", "starlette", "sqlalchemy", "pandas", "polars"}}
print(heavy & sys.modules.keys())"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


@pytest.mark.filterwarnings("ignore::giveortake.ServiceWarning")
@pytest.mark.parametrize(
    "question", [{}, {"confidence": 0.99999}, {"side": "upper"}, {"quantiles": [0.1, 0.5], "exceeds": [3]}]
)
@pytest.mark.parametrize("sold", ["2024-05-31", "31/05/2024", None])
def test_a_few_rows_get_the_answer_that_a_file_does(client, homes, question, sold):
    rows = [{"area": 90.5, "town": "Ayr", "sold": sold}, {"area": None, "town": "Rome", "sold": sold}]
    expected = client.answer(homes, rows, keep=[], **question)
    assert client.answer(homes, rows, **question) == expected
    assert client.predict(homes, pl.DataFrame(rows), **question).to_dicts() == expected.results


@pytest.mark.usefixtures("nothing_left")
@pytest.mark.parametrize(
    ("model", "as_frame"),
    [
        (LinearRegression(), False),
        (XGBRegressor(n_estimators=5, n_jobs=1), True),
        (LGBMRegressor(n_estimators=5, n_jobs=1, verbose=-1), True),
    ],
)
def test_a_fitted_model_gets_the_textbook_interval(client, model, as_frame):
    x, y = load_diabetes(return_X_y=True, as_frame=as_frame)
    model.fit(x[:200], y[:200])
    client.calibrate(x[200:399], y[200:399], name="own", model=model, score="absolute")
    results = client.predict("own", x[399:])
    assert isinstance(results, type(x))
    margin = np.sort(np.abs(y[200:399] - model.predict(x[200:399])))[179]
    np.testing.assert_allclose(results["upper"], model.predict(x[399:]) + margin, rtol=1e-5)


def test_every_kind_of_table_gets_the_answer_that_json_does(server, client, houses, frame, homes, tmp_path):
    rows = houses.with_columns(pl.col("sold").cast(str)).to_dicts()
    expected = pl.DataFrame(server.predict(homes, rows)["results"])
    houses.write_csv(file := tmp_path / "houses.csv", separator=";")
    for table in (houses, houses.lazy(), file, str(file), client.datasets.upload(houses).id):
        assert_frame_equal(client.predict(homes, table), expected)
    assert client.predict(homes, rows) == expected.to_dicts()
    pd.testing.assert_frame_equal(
        client.predict(homes, frame[::-1]), pd.DataFrame(expected.to_dict(as_series=False), frame.index)[::-1]
    )
    assert client.predict(homes, frame.drop(columns="price").to_numpy())["upper"].tolist() == list(
        expected["upper"]
    )
    assert client.predict(homes, frame[:0]).shape == (0, 3)
    assert client.predict(homes, frame.assign(notes=[[1]] * 400), keep="town").shape == (400, 4)
    assert client.predict_to_file(homes, frame, tmp_path / "out.parquet").rows == 400
    assert_frame_equal(pl.read_parquet(tmp_path / "out.parquet"), expected)
    client.datasets.download(client.score(homes, frame).dataset, tmp_path / "out.csv")
    assert_frame_equal(pl.read_csv(tmp_path / "out.csv"), expected)


def test_pandas_types_arrive_as_what_they_mean(client):
    columns = {
        "whole": (pd.array([2**60 + 1, None], "Int64"), 2**60 + 1),
        "real": ([1.5, np.nan], 1.5),
        "truth": (pd.array([True, None], "boolean"), True),
        "text": (pd.array(["a", None], "string"), "a"),
        "code": (pd.Categorical([7, None]), "7"),
        "day": ([date(2024, 1, 31), None], "2024-01-31"),
        "zoned": (pd.to_datetime(["2024-01-31T12:00+02:00", None]), "2024-01-31T10:00:00"),
        "span": (pd.to_timedelta(["1min", None]), 60),
        0: (np.array([np.int8(3), pd.NA], object), 3),
    }
    dataset = client.datasets.upload(pd.DataFrame({name: cells for name, (cells, _) in columns.items()}))
    first, second = client.datasets.rows(dataset.id)
    assert first == {str(name): meant for name, (_, meant) in columns.items()}
    assert set(second.values()) == {None}


def test_sets_keep_their_labels_type(client):
    x, y = load_iris(return_X_y=True, as_frame=True)
    model = Recipe(estimator="logistic", params={"alpha": 1})
    client.calibrate(x, y.astype("category"), name="iris", model=model, task="classification")
    first = client.predict("iris", x, p_values=True).iloc[0]
    assert (first["prediction"], first["set"], list(first["p_values"])) == (0, [0], ["0", "1", "2"])
    assert client.feedback("iris", x.assign(target=y.astype("category"))[::10]).accepted == 15


def test_warnings_point_at_the_caller_and_unbounded_ends_are_infinite(client, frame, homes):
    with pytest.warns(ServiceWarning, match="too_few_calibration_rows") as caught:
        answer = client.answer(homes, frame[:1], confidence=0.999)
    assert caught[0].filename == __file__
    assert answer.results[["lower", "upper"]].to_numpy().tolist() == [[-math.inf, math.inf]]
    assert (answer.summary.guarantee.scope, answer.summary.warnings[0].code) == (
        "marginal",
        caught[0].message.code,
    )


@pytest.mark.usefixtures("nothing_left")
def test_refusals_have_the_services_code_and_words(server, client, frame, homes, monkeypatch):
    with pytest.raises(ServiceError, match='did you mean "price"') as caught:
        client.calibrate(frame, "prize", name="wrong", model="linear")
    assert (caught.value.code, caught.value.status) == ("unknown_column", 422)
    with pytest.raises(ServiceError, match='did you mean "method"'):
        client.calibrate("never read.csv", "price", name="wrong", metod="split")
    with pytest.raises(ServiceError, match="3 values for 400 rows"):
        client.calibrate(frame, [1, 2, 3], name="wrong")
    with pytest.raises(ServiceError, match=r"\(rows, 3\)"):
        client.predict(homes, np.zeros(3))
    with pytest.raises(JobFailed):
        client.calibrate(frame, "price", name="wrong", model=LinearRegression())
    monkeypatch.setenv("GIVEORTAKE_URL", server.url)
    monkeypatch.setenv("GIVEORTAKE_API_KEY", "barley")
    with pytest.raises(ServiceError, match="wrong_key"):
        list(Client().jobs)


@pytest.mark.usefixtures("nothing_left")
def test_analyses_match_numpy(client, frame):
    price = frame["price"].to_numpy()
    assert client.bootstrap(frame, "mean(price)").estimates[0].estimate == pytest.approx(price.mean())
    ridge = {"estimator": "ridge", "grid": {"alpha": np.array([1e12, 1])}}
    result = client.cross_validate(frame, "price", [ridge, "linear"], folds={"scheme": "leave_one_out"})
    assert result.candidates[0].error == pytest.approx(price.var() * (400 / 399) ** 2)


def test_a_predictors_life(client, frame, homes, tmp_path):
    client.predictors.download_bundle(homes, tmp_path / "bundle.zip")
    client.predictors.upload_bundle("copy", tmp_path / "bundle.zip")
    rows, truth = frame.drop(columns="price"), frame["price"]
    assert [client.feedback("copy", rows, truth, ids=frame.index).accepted for _ in range(2)] == [400, 0]
    results = client.predict("copy", rows)
    assert client.coverage("copy").observed == truth.between(results["lower"], results["upper"]).mean()
    assert client.recalibrate("copy", rows=99).calibration_rows == 99
    assert client.predictors.make_current("copy", 1).versions == [1, 2]
    client.predictors.delete_version("copy", 2)
    client.predictors.delete("copy")
    assert "copy" not in [each.name for each in client.predictors]


def test_lists_go_past_the_first_page(client):
    made = [client.datasets.upload([{"x": 1}]).id for _ in range(101)]
    assert [each.id for each in client.datasets][:101] == made[::-1]
