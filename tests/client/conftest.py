import pandas as pd
import pytest

from giveortake import Client
from tests.service import Service


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    """A service that no other tests fill, so that what is left in it can be counted."""
    with Service(tmp_path_factory.mktemp("client"), key="sesame") as running:
        yield running


@pytest.fixture(scope="package")
def client(server):
    with Client(server.url, "sesame") as connected:
        yield connected


@pytest.fixture(scope="package")
def frame(houses):
    columns = {column.name: column.to_numpy() for column in houses}
    return pd.DataFrame(columns, index=[f"house {row}" for row in range(houses.height)])


@pytest.fixture(scope="package")
def homes(client, frame):
    return client.calibrate(frame, "price", name="homes", model="linear").predictor


@pytest.fixture
def nothing_left(client):
    def stored():
        return [each.id for each in (*client.datasets, *client.models)]

    before = stored()
    yield
    assert stored() == before
