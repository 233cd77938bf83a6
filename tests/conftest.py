import sys

import numpy as np
import polars as pl
import pytest
from hypothesis import settings

from tests.service import Service

# Triton's client needs a greenlet that has no build for Python 3.15.
collect_ignore = ["protocols/test_kserve.py"] if sys.version_info >= (3, 15) else []

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A test that starts the service, or whose module or folder does, belongs to `make test-system`."""
    for item in items:
        starts_its_own = hasattr(item.module, "Service") or item.path.parent.name in ("client", "protocols")
        if starts_its_own or "service" in item.fixturenames:
            item.add_marker("system")


@pytest.fixture(scope="session")
def service(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("service")) as running:
        yield running


@pytest.fixture(scope="session")
def houses():
    """400 made-up rows with a number, a category, a date and a few gaps."""
    generator = np.random.default_rng(0)
    area, town = generator.uniform(30, 200, 400), generator.choice(["Ayr", "Bath", "None"], 400)
    return pl.DataFrame(
        {
            "area": pl.Series(area).scatter([3, 50], None),
            "town": town,
            "sold": np.datetime64("2024-01-01") + generator.integers(0, 365, 400),
            "price": 3 * area + 80 * (town == "Bath") + generator.normal(0, 20, 400),
        }
    )


@pytest.fixture(scope="session")
def houses_id(service, houses):
    return service.upload(houses)


@pytest.fixture(scope="session")
def prices(service, houses_id):
    """The name of a predictor of the houses' price."""
    return service.calibrate(dataset=houses_id, target="price", model={"estimator": "linear"})["predictor"]


@pytest.fixture
def house():
    return {"area": 100, "town": "Bath", "sold": "2024-05-01"}
