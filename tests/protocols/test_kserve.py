"""KServe V2 against the real server process, with Triton's own client where it can say the request."""

import gzip
import json
from itertools import product

import httpx
import numpy as np
import pytest
import tritonclient.http as triton
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

from tests.protocols.conftest import KEY
from tests.service import ok

ROWS = [[50.0, 1.0], [105.5, 3.0], [190.0, 6.0]]


@pytest.fixture
def client(service):
    with triton.InferenceServerClient(f"127.0.0.1:{service.port}") as connected:
        yield connected


def tensor(name, cells, dtype=np.float64, **options):
    array = np.array(cells, dtype)
    described = triton.InferInput(name, list(array.shape), np_to_triton_dtype(array.dtype))
    return described.set_data_from_numpy(array, **options)


def as_results(result, names=("prediction", "lower", "upper")):
    columns = [result.as_numpy(name).tolist() for name in names]
    return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]


def matrix(data=ROWS, shape=(3, 2), datatype="FP64", name="x"):
    return {"name": name, "shape": shape, "datatype": datatype, "data": data}


def infer(service, name, **request):
    return service.api.post(f"{service.url}/v2/models/{name}/infer", **request)


def error(response, status):
    assert (response.status_code, list(response.json())) == (status, ["error"]), response.text
    return response.json()["error"]


def test_health_and_metadata(client, prices, numbered):
    assert client.is_server_live()
    assert client.is_server_ready()
    assert client.get_server_metadata()["extensions"] == ["binary_tensor_data"]
    asked = [(prices, ""), (prices, "1"), (prices, "2"), (prices, "first"), ("absent", "")]
    assert [client.is_model_ready(*each) for each in asked] == [True, True, False, False, False]
    described = client.get_model_metadata(prices, "1")
    assert described["versions"] == ["1"]
    assert [tuple(each.values()) for each in described["inputs"] + described["outputs"]] == [
        ("area", "FP64", [-1]),
        ("town", "BYTES", [-1]),
        ("sold", "BYTES", [-1]),
        *((name, "FP64", [-1]) for name in ("prediction", "lower", "upper")),
    ]


@pytest.mark.parametrize(
    ("dtype", "binary"),
    [*product([np.float64, np.float32, np.int64, np.uint8, object], [True, False]), (np.float16, True)],
)
def test_one_tensor_gives_the_native_results(client, service, numbered, dtype, binary):
    rows = np.array(ROWS).astype(int).tolist() + [[70, 2]] * 5000
    cells = np.array(rows).astype(str) if dtype is object else rows
    result = client.infer(numbered["price"], [tensor("anything", cells, dtype, binary_data=binary)])
    assert as_results(result) == service.predict(numbered["price"], rows)["results"]


@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.parametrize("shape", [(2,), (2, 1)])
def test_columns_are_matched_by_name_with_text_and_gaps(client, service, prices, shape, binary):
    columns = {"id": [7, 8], "town": ["Bath", "Köln"], "sold": ["2024-05-01", ""], "area": [np.nan, 90]}
    inputs = [
        tensor(
            name, np.reshape(cells, shape), object if name in ("town", "sold") else float, binary_data=binary
        )
        for name, cells in columns.items()
    ]
    result = client.infer(prices, inputs, "1", request_id="r7", parameters={"confidence": 0.8}, timeout=10**6)
    native = service.predict(prices, [[None, "Bath", "2024-05-01"], [90, "Köln", None]], confidence=0.8)
    assert as_results(result) == native["results"]
    response = result.get_response()
    assert (response["model_name"], response["model_version"], response["id"]) == (prices, "1", "r7")
    assert json.loads(response["parameters"].pop("warnings")) == native["warnings"] != []
    assert response["parameters"] == {"confidence": 0.8, **native["guarantee"]}


@pytest.mark.parametrize(("target", "datatype"), [("text", "BYTES"), ("whole", "INT64"), ("truth", "BOOL")])
def test_labels_keep_their_type_and_sets_are_json(client, service, numbered, target, datatype):
    options = {"confidence": 0.7, "allow_empty": True}
    result = client.infer(numbered[target], [tensor("x", ROWS)], parameters=options)
    assert [
        {
            "prediction": each["prediction"].decode() if datatype == "BYTES" else each["prediction"],
            "set": json.loads(each["set"]),
        }
        for each in as_results(result, ["prediction", "set"])
    ] == service.predict(numbered[target], ROWS, **options)["results"]
    for told in (result.get_response(), client.get_model_metadata(numbered[target])):
        assert [each["datatype"] for each in told["outputs"]] == [datatype, "BYTES"]


def test_only_the_requested_outputs_come_each_in_its_form(client, numbered):
    wanted = [triton.InferRequestedOutput("upper", binary_data=False), triton.InferRequestedOutput("lower")]
    some = client.infer(numbered["price"], [tensor("x", ROWS)], outputs=wanted)
    told = [(each["name"], "data" in each) for each in some.get_response()["outputs"]]
    assert told == [("upper", True), ("lower", False)]
    every = client.infer(numbered["price"], [tensor("x", ROWS)])
    assert as_results(some, ["lower", "upper"]) == as_results(every, ["lower", "upper"])


@pytest.mark.parametrize("algorithm", ["gzip", "deflate"])
def test_compressed_requests(client, service, numbered, algorithm):
    both = {"request_compression_algorithm": algorithm, "response_compression_algorithm": algorithm}
    result = client.infer(numbered["price"], [tensor("x", ROWS)], **both)
    assert as_results(result) == service.predict(numbered["price"], ROWS)["results"]


def test_an_unbounded_end_is_null_in_json_and_infinite_in_binary(client, service, numbered):
    sure = {"confidence": 0.9999}
    answer = ok(infer(service, numbered["price"], json={"inputs": [matrix()], "parameters": sure}))
    assert [each["data"] for each in answer["outputs"][1:]] == [[None] * 3] * 2
    assert "too_few_calibration_rows" in answer["parameters"]["warnings"]
    result = client.infer(numbered["price"], [tensor("x", ROWS)], parameters=sure)
    assert result.as_numpy("lower").tolist() == [-np.inf] * 3


@pytest.mark.parametrize(("given", "count"), [(matrix([50, 1], [2]), 1), (matrix([], [0, 2]), 0)])
def test_one_flat_row_and_no_rows(service, numbered, given, count):
    answer = ok(infer(service, numbered["price"], json={"inputs": [given]}))
    assert [(each["shape"], len(each["data"])) for each in answer["outputs"]] == [([count], count)] * 3


@pytest.mark.parametrize(
    ("request_", "words"),
    [
        ({"inputs": []}, "one tensor or more"),
        ({"inputs": [matrix(), matrix()]}, "different names"),
        (
            {"inputs": [matrix(shape=[2, 3])]},
            '[rows, 2], or come with one tensor for each other column: "area"',
        ),
        ({"inputs": [matrix([50, 60], [2], name="area")]}, "one tensor for each other column"),
        ({"inputs": [matrix([1, 2, 3])]}, "needs 6 values, and has 3"),
        ({"inputs": [matrix([1, 2, 3, 4], [1, 2])]}, "needs 2 values, and has more"),
        ({"inputs": [matrix([], [10**12, 2])]}, "and has 0"),
        ({"inputs": [matrix([[1], [2, 3, 4], [5, 6]])]}, "nested in another shape"),
        ({"inputs": [matrix(5)]}, "expected an array"),
        ({"inputs": [matrix(["big", 1], [1, 2])]}, 'row 0, column "area": "big" is not a number'),
        ({"inputs": [matrix(datatype="FLOAT")]}, "FLOAT"),
        ({"inputs": [matrix(shape=[-1, 2])]}, "shape"),
        ({"inputs": [matrix([1], [1], name="area"), matrix([1], [1], name="room")]}, 'no column "rooms"'),
        ({"inputs": [matrix([1], [1], name="area"), matrix([1, 2], [2], name="rooms")]}, "the shape [1]"),
        ({"inputs": [matrix()], "parameters": {"confidance": 0.99}}, 'did you mean "confidence"'),
        ({"inputs": [matrix()], "parameters": {"confidence": 95}}, "send 0.95"),
        ({"inputs": [matrix()], "confidence": 0.99}, "unknown field `confidence`"),
        ({"inputs": [matrix()], "outputs": [{"name": "lowr"}]}, 'did you mean "lower"'),
        ({"inputs": [matrix()], "outputs": [{"name": "lower"}] * 2}, "listed twice"),
    ],
)
def test_a_wrong_request_is_explained(service, numbered, request_, words):
    assert words in error(infer(service, numbered["price"], json=request_), 400)


@pytest.mark.parametrize(
    ("datatype", "size", "binary", "words"),
    [
        ("FP64", 16, bytes(8), "with 8 bytes left"),
        ("FP64", 8, bytes(8), "needs 16 bytes"),
        ("FP64", 16, bytes(20), "last 4 bytes belong to no tensor"),
        ("FP64", 16, np.array([1, np.inf]).tobytes(), "infinite in row 0"),
        ("BYTES", 5, b"\x09\0\0\0a", "runs past its end"),
        ("BYTES", 2, b"\0\0", "cannot be read"),
        ("BYTES", 5, b"\x01\0\0\0\xff", "utf-8"),
    ],
)
def test_wrong_binary_data_is_explained(service, numbered, datatype, size, binary, words):
    given = {"name": "x", "shape": [1, 2], "datatype": datatype, "parameters": {"binary_data_size": size}}
    header = json.dumps({"inputs": [given]}).encode()
    length = {"Inference-Header-Content-Length": str(len(header))}
    assert words in error(infer(service, numbered["price"], content=header + binary, headers=length), 400)


def test_tritonclient_reads_our_errors(client, service):
    with pytest.raises(InferenceServerException, match=r"\[404\] unknown_predictor: there is no predictor"):
        client.infer("absent", [tensor("x", ROWS)])
    with pytest.raises(InferenceServerException, match=r"\[404\] not_found"):
        client.get_model_repository_index()


def test_a_sidecar_speaks_it_behind_its_key(sidecar, service, prices, house):
    inputs = [tensor("row", [list(house.values())], object)]
    with triton.InferenceServerClient(f"127.0.0.1:{sidecar.port}") as client:
        assert client.is_server_live()
        assert client.is_server_ready()
        with pytest.raises(InferenceServerException, match=r"\[401\] key_required"):
            client.infer(prices, inputs)
        result = client.infer(prices, inputs, headers={"Authorization": f"Bearer {KEY}"})
    assert as_results(result) == service.predict(prices, [house])["results"]
    assert httpx.get(f"{sidecar.url}/v2/models/{prices}", trust_env=False).status_code == 401


def test_the_limit_on_a_body_holds_compressed_or_not(sidecar, prices):
    large, zipped = b" " * (2**20 + 1), {"Content-Encoding": "gzip"}
    assert "body_too_large" in error(infer(sidecar, prices, content=large), 413)
    assert "unpacks" in error(infer(sidecar, prices, content=gzip.compress(large), headers=zipped), 413)
    assert "whole gzip" in error(
        infer(sidecar, prices, content=gzip.compress(b"{}")[:-4], headers=zipped), 400
    )
    assert "not gzip" in error(infer(sidecar, prices, content=b"{}{}", headers=zipped), 400)
