import polars as pl
import pytest

from tests.service import Service

KEY = "sesame"


@pytest.fixture(scope="package")
def sidecar(service, prices, tmp_path_factory):
    """The houses' predictor alone, behind a key, for bodies of up to 1 MB."""
    folder = tmp_path_factory.mktemp("sidecar")
    (folder / "bundle.zip").write_bytes(service.api.get(f"/predictors/{prices}/bundle").content)
    with Service(folder, "--bundle=bundle.zip", "--max-body-mb=1", key=KEY) as running:
        yield running


@pytest.fixture(scope="package")
def numbered(service, houses):
    """Predictors of two numbers, by the type of their target."""
    table = houses.drop_nulls().with_columns(
        rooms=pl.col("area") // 30,
        text=pl.when(pl.col("price") > 350).then(pl.lit("höch")).otherwise(pl.lit("low")),
        whole=(pl.col("price") // 250).cast(int),
        truth=pl.col("price") > 350,
    )
    request = {"dataset": service.upload(table), "features": ["area", "rooms"]}
    classes = {"task": "classification", "model": {"estimator": "logistic"}}
    options = {
        "price": {"model": {"estimator": "linear"}},
        "text": classes,
        "whole": classes,
        "truth": classes,
    }
    return {
        target: service.calibrate(**request, **each, target=target)["predictor"]
        for target, each in options.items()
    }
