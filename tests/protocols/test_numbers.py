"""Arrays of numbers are checked by the JSON decoder, and must be read just as rows by name are."""

import pytest

from tests.service import Service, ok, problem

NAMES = ["area", "rooms"]
ROWS = [[50.25, 1], [-0.0, 2**53 + 1], [10**30, 5e-324]] * 700


@pytest.fixture(scope="module")
def alone(service, numbered, tmp_path_factory):
    folder = tmp_path_factory.mktemp("numbers")
    (folder / "bundle.zip").write_bytes(service.bundle(numbered["price"]))
    with Service(folder, "--bundle=bundle.zip", "--predictor=p") as running:
        yield running


def every_way(alone, rows):
    """The answers to one table, as arrays in each protocol."""

    def tensor(name, shape, data):
        return {"name": name, "shape": shape, "datatype": "FP64", "data": data}

    columns = [tensor(name, [len(rows)], [row[at] for row in rows]) for at, name in enumerate(NAMES)]
    matrix = tensor("x", [len(rows), 2], [cell for row in rows for cell in row])
    for path, body in (
        ("/api/v1/predictors/p/predict", {"rows": rows}),
        ("/invocations", {"dataframe_split": {"data": rows}}),
        ("/invocations", {"dataframe_split": {"columns": NAMES, "data": rows}}),
        ("/invocations", {"dataframe_split": {"columns": NAMES[::-1], "data": [row[::-1] for row in rows]}}),
        ("/v2/models/p/infer", {"inputs": columns[::-1]}),
        ("/v2/models/p/infer", {"inputs": [matrix]}),
    ):
        yield alone.api.post(alone.url + path, json=body)


@pytest.mark.parametrize("last", [[70, 2], [None, 2], ["70", 2]])
def test_arrays_get_the_answers_of_rows_by_name(alone, last):
    rows = [*ROWS, last]
    expected = alone.predict("p", [dict(zip(NAMES, row, strict=True)) for row in rows])["results"]
    for answer in map(ok, every_way(alone, rows)):
        if outputs := answer.get("outputs"):
            assert {each["name"]: each["data"] for each in outputs} == {
                name: [result[name] for result in expected] for name in expected[0]
            }
        else:
            assert answer.get("results", answer.get("predictions")) == expected


@pytest.mark.parametrize("cell", [True, "many", [1]])
def test_a_cell_that_is_no_number_is_refused_by_its_row(alone, cell):
    for response in every_way(alone, [*ROWS, [70, cell]]):
        assert response.is_client_error
        assert f"row {len(ROWS)}, column" in response.text


@pytest.mark.parametrize("row", [[70], [70, 2, 3]])
def test_an_array_of_another_length_is_refused(alone, row):
    assert "row 1" in problem(alone.ask("p", [[70, 2], row]), 422, "invalid_row")
