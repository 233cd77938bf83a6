import io
import json
from functools import partial

import polars as pl
import pytest
from arro3.io import read_ipc, read_ipc_stream

from tests.service import Service, codes, ok, problem
from tests.tables.files import FORMATS, overstated

JSON, CSV, PARQUET = "application/json", "text/csv", "application/vnd.apache.parquet"
ARROW, STREAM = "application/vnd.apache.arrow.file", "application/vnd.apache.arrow.stream"
READERS = {
    JSON: lambda file: pl.DataFrame(json.load(file)["results"]),
    CSV: partial(pl.read_csv, schema_overrides={"id": pl.String}),
    PARQUET: pl.read_parquet,
    ARROW: pl.read_ipc,
    STREAM: pl.read_ipc_stream,
}
SENT = {"csv": CSV, "parquet": PARQUET, "arrow_file": ARROW, "arrow_stream": STREAM, "json_lines": JSON}


def send(service, name, content, accept="*/*", **query):
    headers = {"Accept": accept, "Content-Type": "application/x-www-form-urlencoded"}
    return service.api.post(f"/predictors/{name}/predict", content=content, params=query, headers=headers)


def table(response, media_type):
    assert response.is_success, response.text
    assert response.headers["content-type"].startswith(media_type)
    return READERS[media_type](io.BytesIO(response.content))


def summary(response):
    names = ("version", "confidence", "guarantee", "rows", "warnings")
    fields = {name: json.loads(response.headers[f"giveortake-{name}"]) for name in names}
    return fields | {"predictor": response.headers["giveortake-predictor"]}


def as_json(frame):
    return json.loads(frame.write_json())


def score(service, **request):
    return service.api.post("/scorings?wait=60", json=request)


@pytest.fixture(scope="module")
def new(houses):
    return houses.head(60).with_columns(id=pl.int_range(60).cast(pl.String).str.zfill(4))


@pytest.fixture(scope="module")
def long(houses):
    """Several pieces in every format."""
    return houses.select(pl.col("area").round(5), "town", "sold").sample(
        140_000, with_replacement=True, seed=0
    )


@pytest.fixture(scope="module")
def towns(service, houses_id):
    return service.calibrate(dataset=houses_id, target="town", model={"estimator": "logistic"})["predictor"]


@pytest.mark.parametrize("form", [*SENT, "tsv", "json", "json_rows"])
def test_every_format_in_and_out_gives_the_answer_that_json_does(service, prices, new, form):
    expected = service.predict(prices, as_json(new), confidence=0.8)
    results = pl.DataFrame(expected.pop("results")).insert_column(0, new["id"])
    for accept in ("*/*", *READERS):
        response = send(service, prices, FORMATS[form](new), accept, keep="id", confidence=0.8)
        default = SENT.get(form, CSV if form == "tsv" else JSON)
        assert table(response, default if accept == "*/*" else accept).equals(results)
        assert summary(response) == expected | {"rows": 60}


def test_the_summary_is_in_every_file_that_has_a_place_for_it(service, prices, new):
    ask = partial(send, service, prices, FORMATS["csv"](new), confidence=0.999)
    told = summary(as_csv := ask(CSV))
    assert codes(told) == ["too_few_calibration_rows"]
    assert as_csv.text.splitlines()[1].endswith(",,")
    assert table(ask(ARROW), ARROW)["upper"].null_count() == 60
    assert ask(JSON).json() | {"results": None} == told | {"results": None}
    assert json.loads(pl.read_parquet_metadata(io.BytesIO(ask(PARQUET).content))["giveortake"]) == told
    for accept, read in ((ARROW, read_ipc), (STREAM, read_ipc_stream)):
        assert json.loads(read(ask(accept).content).schema.metadata_str["giveortake"]) == told


def test_a_form_a_file_without_rows_and_a_weighted_accept_work(service, prices, new):
    path, content = f"/predictors/{prices}/predict", FORMATS["csv"](new)
    assert service.api.post(path, files={"file": content}).text == send(service, prices, content).text
    cut = service.api.build_request("POST", path, files={"file": content})
    headers = {"Content-Type": cut.headers["content-type"]}
    problem(service.api.post(path, content=cut.read()[:-90], headers=headers), 400, "malformed_form")
    assert table(send(service, prices, content, f"{CSV};q=0.5, */*;q=0.1, {ARROW}"), ARROW).height == 60
    for form in ("csv", "parquet", "arrow_file", "arrow_stream"):
        empty = table(send(service, prices, FORMATS[form](new.clear()), keep="id"), SENT[form])
        assert (empty.height, empty.columns) == (0, ["id", "prediction", "lower", "upper"])


def test_sets_are_lists_and_in_csv_json_arrays(service, towns, new):
    ask = partial(send, service, towns, FORMATS["csv"](new), confidence=0.3, allow_empty=True)
    results = service.predict(towns, as_json(new), confidence=0.3, allow_empty=True)["results"]
    assert [] in (sets := [result["set"] for result in results])
    assert table(ask(PARQUET), PARQUET).to_dicts() == ask(JSON).json()["results"] == results
    assert list(map(json.loads, table(ask(CSV), CSV)["set"])) == sets


@pytest.mark.parametrize("form", ["csv", "parquet", "arrow_file", "arrow_stream"])
def test_a_long_file_is_in_order_with_warnings_and_errors_about_all_of_it(service, prices, long, form):
    odd = long.with_columns(long["town"].clone().scatter([70_000, 139_999], ["Crewe", "Derby"]))
    response = send(service, prices, FORMATS[form](odd), PARQUET)
    assert [warning["message"] for warning in summary(response)["warnings"]] == [
        'row 70000, column "town": "Crewe" was not seen in training (2 rows like this)'
    ]
    some = [0, 65_535, 65_536, 70_000, 131_072, 139_999]
    assert table(response, PARQUET)[some].to_dicts() == service.predict(prices, as_json(odd[some]))["results"]
    huge = long.with_columns(long["area"].clone().scatter(139_998, 1.7e308))
    assert "row 139998," in problem(send(service, prices, FORMATS[form](huge)), 422, "non_finite_prediction")
    text = long.with_columns(long["area"].cast(pl.String).scatter(139_998, "big"))
    place = "line 140000," if form == "csv" else "row 139998 "
    assert problem(send(service, prices, FORMATS[form](text)), 422, "invalid_value").startswith(place)
    assert not any((service.data_dir / "blobs" / "incoming").iterdir())


def test_many_warnings_leave_the_headers_short(service):
    columns = {f"größe {number}": range(40) for number in range(80)}
    dataset = service.upload(pl.DataFrame(columns | {"y": range(40)}))
    name = service.calibrate(dataset=dataset, target="y", model={"estimator": "ridge"})["predictor"]
    response = send(service, name, FORMATS["csv"](pl.DataFrame(columns) + 1000), JSON)
    *shown, rest = summary(response)["warnings"]
    assert sum(len(name) + len(value) + 4 for name, value in response.headers.raw) < 4096
    assert shown == response.json()["warnings"][: len(shown)]
    assert rest["message"].startswith(f"{80 - len(shown)} more warnings")


@pytest.mark.parametrize(
    ("content", "query", "code", "words"),
    [
        ("area,town\n1,Ayr\n", {}, "missing_column", '"sold"'),
        ("area,town,sold\n1,Ayr,\n", {"keep": "twon"}, "unknown_column", 'did you mean "town"?'),
        ("area,town,sold,lower\n1,Ayr,,2\n", {"keep": "lower"}, "duplicate_column", '"lower"'),
        ("area,town,sold\n1,Ayr,\n", {"confidense": 0.5}, "invalid_request", 'did you mean "confidence"?'),
        ("area,town,sold\n1,Ayr,\n", {"confidence": [0.5, 0.6]}, "invalid_request", "confidence"),
        ("area,town,sold\n1,Ayr,\n", {"types": "area:category"}, "invalid_request", '"area"'),
        ('{"rows": [], "confidence": 0.5}', {"confidence": 0.6}, "invalid_request", "both"),
        ('{"rows": [[1, "Ayr", null]]}', {"keep": "id"}, "missing_column", 'row 0 has no column "id"'),
        (b"\x1f\x8b\x08", {}, "damaged_file", "gzip"),
    ],
)
def test_a_wrong_file_or_query_is_named(service, prices, content, query, code, words):
    assert words in problem(send(service, prices, content, **query), 422, code)


@pytest.mark.parametrize("form", ["parquet", "arrow_file", "arrow_stream"])
def test_a_file_that_aborts_polars_is_refused_and_the_service_goes_on(service, prices, new, form):
    content = overstated(form)
    for response in (send(service, prices, content), service.api.post("/datasets", content=content)):
        assert "cannot be right" in problem(response, 422, "damaged_file")
    assert table(send(service, prices, FORMATS[form](new)), SENT[form]).height == 60


def test_json_rows_heed_the_query_string(service, prices, house):
    answer = ok(send(service, prices, json.dumps({"rows": [house]}), confidence=0.5))
    assert answer == service.predict(prices, [house], confidence=0.5)


def test_the_sidecar_loads_polars_for_its_first_file(service, prices, new, house, tmp_path):
    (tmp_path / "bundle.zip").write_bytes(service.bundle(prices))
    with Service(tmp_path, "--bundle=bundle.zip") as sidecar:

        def has_polars():
            return any("polars" in mapped.path for mapped in sidecar.family()[0].memory_maps())

        sidecar.predict(prices, [house])
        assert not has_polars()
        problem(send(sidecar, prices, overstated("parquet")), 422, "damaged_file")
        content = FORMATS["parquet"](new)
        assert send(sidecar, prices, content, CSV).text == send(service, prices, content, CSV).text
        assert has_polars()


def test_a_job_scores_a_dataset_into_one_that_downloads(service, prices, new):
    request = {"keep": ["id", "sold"], "confidence": 0.8}
    job = ok(score(service, predictor=prices, dataset=service.upload(new), **request))
    direct = send(service, prices, FORMATS["csv"](new), **request)
    path = f"/datasets/{job['result'].pop('dataset')}"
    assert (job["kind"], job["result"]) == ("scoring", summary(direct))
    types = [column["type"] for column in ok(service.api.get(path))["columns"]]
    assert types == ["category", "datetime", "number", "number", "number"]
    assert service.api.get(f"{path}/file").text == direct.text
    for accept in (PARQUET, ARROW, STREAM):
        downloaded = table(service.api.get(f"{path}/file", headers={"Accept": accept}), accept)
        assert downloaded.drop("sold").equals(table(direct, CSV).drop("sold"))
    assert table(service.api.get(f"{path}/file?format=parquet"), PARQUET).height == 60
    ok(service.api.delete(path))
    assert not list(service.data_dir.glob(f"blobs/{job['id']}/*"))
    problem(service.api.get(f"{path}/file"), 404, "unknown_dataset")


def test_a_job_outlives_its_predictor_and_counts_every_row(service, prices, long):
    ok(service.api.post("/predictors/doomed/bundle", content=service.bundle(prices)))
    dataset = service.upload(long.with_columns(long["area"].clone().scatter([70_000, 139_000], 9999)))
    service.worker().suspend()
    try:
        job = ok(service.api.post("/scorings", json={"predictor": "doomed", "dataset": dataset}))
        ok(service.api.delete("/predictors/doomed"))
    finally:
        service.worker().resume()
    result = service.job(job["id"], wait=60)["result"]
    assert (result["predictor"], result["version"], result["rows"]) == ("doomed", 1, 140_000)
    (warning,) = result["warnings"]
    assert warning["message"].startswith("row 70000,")
    assert warning["message"].endswith("(2 rows like this)")
    assert ok(service.api.get(f"/datasets/{result['dataset']}"))["warnings"] == [warning]


def test_a_stored_set_is_json_text(service, towns, houses, houses_id):
    scored = ok(score(service, predictor=towns, dataset=houses_id))["result"]["dataset"]
    rows = ok(service.api.get(f"/datasets/{scored}/rows"))["rows"]
    results = service.predict(towns, as_json(houses.head(10)))["results"]
    assert [row | {"set": json.loads(row["set"])} for row in rows] == results


def test_a_scoring_that_cannot_work_is_refused_at_once(service, prices, new):
    ask = partial(score, service, predictor=prices, dataset=service.upload(new.with_columns(lower=1)))
    problem(ask(keep=["di"]), 422, "unknown_column")
    problem(ask(keep=["lower"]), 422, "duplicate_column")
    problem(ask(confidence=90), 422, "invalid_request")
    problem(ask(dataset=service.upload(new.drop("town"))), 422, "missing_column")
    problem(ask(dataset=service.upload(new.with_columns(area="town"))), 422, "invalid_value")
    problem(ask(version=9), 404, "unknown_version")
    problem(ask(dataset="ds_none"), 404, "unknown_dataset")
