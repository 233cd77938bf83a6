import numpy as np
import polars as pl
import pytest

from service_core.tables.identifiers import is_identifier
from tests.service import codes

COUNT = np.arange(1, 61)
SCATTERED = np.random.default_rng(0).permutation(COUNT) * 977 + 500_000


@pytest.mark.parametrize(
    ("names", "values", "verdict"),
    [
        (["id", "Order", "Unnamed: 0", "column_0", "rownames", "Row No.", "index", "#"], COUNT, True),
        (["PID", "customerId", "house_id", "order_number", "Unnamed: 0"], SCATTERED, True),
        (["name", "anything"], [f"n{row}" for row in COUNT], True),
        (["day", "x", "dose", "year", "atomic_number", "paid", "bid", "price_index"], COUNT, False),
        (["index", "order", "population"], SCATTERED, False),
        (["id", "index"], COUNT / 7, False),
        (["id", "patient_id"], COUNT // 3, False),
        (["id"], COUNT.astype("datetime64[D]"), False),
        (["town"], ["Ayr", "Oban", "Elgin"], False),
    ],
)
def test_an_id_is_told_from_a_measurement(names, values, verdict):
    assert {name: is_identifier(pl.Series(name, values)) for name in names} == dict.fromkeys(names, verdict)


def test_ids_are_left_out_unless_a_request_names_them(service):
    noise = np.random.default_rng(1).normal(size=60)
    asked = {
        "dataset": service.upload(pl.DataFrame({"id": COUNT, "x": SCATTERED, "y": noise})),
        "target": "y",
    }
    linear = {"estimator": "linear"}

    def calibrated(name, **more):
        result = service.calibrate(name=name, **asked, **more)
        return [each["name"] for each in service.describe(name)["features"]], "id_column" in codes(result)

    assert calibrated("no-id", model=linear) == (["x"], True)
    assert calibrated("with-id", model=linear, features=["id", "x"]) == (["id", "x"], False)
    assert calibrated("candidate-id", candidates=[linear | {"features": ["ID"]}]) == (["id", "x"], False)
    assert "id_column" in codes(service.result("/cross-validations", **asked, candidates=[linear]))
    assert "id_column" in codes(service.result("/bootstraps", **asked, model=linear))
