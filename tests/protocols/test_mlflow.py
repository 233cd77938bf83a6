"""MLflow's scoring protocol. Bodies are made by pandas and `json`, as MLflow's own client makes them."""

import io
import json

import httpx
import pandas as pd
import polars as pl
import pytest

from tests.service import ok

ROWS = [[100.0, "Bath", "2024-05-01"], [None, "NaN, really", "2024-06-01"]]
FRAME = pd.DataFrame(ROWS, columns=["area", "town", "sold"])
SHUFFLED = FRAME[["town", "sold", "area"]].assign(id=[1, 2])


def invoke(server, body, **options):
    return server.api.post(f"{server.url}/invocations", content=json.dumps(body), **options)


def send(server, kind, file, **query):
    return server.api.post(
        f"{server.url}/invocations", content=file, params=query, headers={"Content-Type": kind}
    )


def error(response, status, code):
    assert (response.status_code, response.json().get("error_code")) == (status, code), response.text
    return response.json()["message"]


@pytest.fixture(scope="module")
def native(service, prices):
    answer = service.predict(prices, ROWS, confidence=0.8)
    assert answer["warnings"]
    answer["predictions"] = answer.pop("results")
    return answer


@pytest.mark.parametrize(
    "body",
    [
        {"dataframe_split": SHUFFLED.to_dict(orient="split")},
        {"dataframe_split": {"data": ROWS}},
        {"dataframe_split": pd.DataFrame(ROWS).to_dict(orient="split")},
        {"dataframe_records": SHUFFLED.to_dict(orient="records")},
        {"instances": SHUFFLED.to_dict(orient="records")},
        {"instances": ROWS},
        {"inputs": ROWS},
        {"inputs": SHUFFLED.to_dict(orient="list")},
        {"inputs": {"any name": ROWS}},
    ],
    ids=lambda body: next(iter(body)),
)
def test_each_body_gives_the_native_answer(sidecar, native, body):
    assert ok(invoke(sidecar, body | {"params": {"confidence": 0.8}})) == native


@pytest.mark.parametrize("row", [ROWS[0], FRAME.iloc[0].to_dict()])
def test_one_row_needs_no_list_around_it(sidecar, native, row):
    answer = ok(invoke(sidecar, {"inputs": row, "params": {"confidence": 0.8}}))
    assert answer["predictions"] == native["predictions"][:1]


def test_every_row_of_a_file_is_answered_with_options_from_the_query(sidecar):
    rows = [["Bath", 100.0, "2024-05-01"], [None] * 3, ["Ayr", 50.0, "2024-05-01"], ["Total", 150.0, None]]
    frame = pd.DataFrame(rows, columns=["town", "area", "sold"])
    pl.DataFrame(rows, schema=list(frame), orient="row").write_parquet(parquet := io.BytesIO())
    expected = invoke(sidecar, {"dataframe_split": frame.to_dict("split"), "params": {"confidence": 0.8}})
    for kind, file in (
        ("text/csv", frame.to_csv(index=False)),
        ("text/csv; charset=UTF-8", frame.to_csv(na_rep="NA")),
        ("application/vnd.apache.parquet", parquet.getvalue()),
    ):
        assert ok(send(sidecar, kind, file, confidence=0.8)) == ok(expected)


@pytest.mark.parametrize(
    ("file", "words"),
    [
        (b"", "have none"),
        (b"area,town,sold\n1,Ayr", "row 0"),
        (b"\xff", "UTF-8"),
        (b'area,town,sold\n"1', "must be CSV"),
    ],
)
def test_a_wrong_csv_file_is_explained(sidecar, file, words):
    assert words in error(send(sidecar, "text/csv", file), 400, "BAD_REQUEST")


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ({}, "exactly one of"),
        ({"inputs": ROWS, "instances": ROWS}, 'has "instances", "inputs"'),
        ({"inputs": ROWS, "confidence": 0.99}, "unknown field `confidence`"),
        ({"inputs": ROWS, "params": {"confidance": 0.99}}, 'did you mean "confidence"'),
        ({"inputs": {"area": [1, 2, 3]}}, 'no column "town"'),
        (
            {"inputs": {"area": [1, 2], "town": ["Ayr"], "sold": [None, None]}},
            "row 1 is [2, null], but needs",
        ),
        ({"inputs": 5}, "expected an array"),
        ({"dataframe_records": {"area": 1}}, "expected an array"),
        ({"dataframe_split": {"columns": list(FRAME)}}, "`data`"),
        ({"dataframe_split": {"columns": list(FRAME), "data": [[1]]}}, "row 0 is [1]"),
        ({"dataframe_split": {"columns": ["area", "area"], "data": []}}, "different names"),
        (ROWS, "Expected `object`"),
    ],
)
def test_a_wrong_body_is_explained(sidecar, body, words):
    assert words in error(invoke(sidecar, body), 400, "BAD_REQUEST")


def test_probes_need_no_key_and_the_rest_does(sidecar):
    with httpx.Client(base_url=sidecar.url, trust_env=False) as stranger:
        assert [stranger.get(path).status_code for path in ("/ping", "/health", "/version")] == [
            200,
            200,
            401,
        ]
        assert "key_required" in error(stranger.post("/invocations"), 401, "UNAUTHENTICATED")
    assert (
        sidecar.api.get(f"{sidecar.url}/version").text == ok(sidecar.api.get(f"{sidecar.url}/v2"))["version"]
    )


def test_the_limit_on_a_body_holds(sidecar):
    assert "body_too_large" in error(invoke(sidecar, {"inputs": ROWS * 20_000}), 413, "BAD_REQUEST")


def test_a_service_that_names_no_predictor_says_so(service):
    assert "--predictor NAME" in error(invoke(service, {"inputs": ROWS}), 404, "RESOURCE_DOES_NOT_EXIST")
