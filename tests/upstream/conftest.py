import numpy as np
import polars as pl
import pytest

from tests.upstream.mock import Mock


def line(columns):
    a, b = (np.array(column, float) for column in list(columns.values())[:2])
    return 3 * a - 2 * b


def chances(columns):
    """Of the classes high and low."""
    high = 1 / (1 + np.exp(-line(columns)))
    return np.column_stack([high, 1 - high])


def draw(count, seed):
    generator = np.random.default_rng(seed)
    columns = {"a": generator.normal(size=count), "b": generator.normal(size=count)}
    high = generator.random(count) < chances(columns)[:, 0]
    return pl.DataFrame(
        columns | {"y": line(columns) + generator.normal(size=count), "level": np.where(high, "high", "low")}
    )


@pytest.fixture(scope="package")
def running_mock():
    with Mock() as running:
        yield running


@pytest.fixture
def mock(running_mock):
    running_mock.model, running_mock.metadata, running_mock.fault = line, None, None
    running_mock.calls.clear()
    return running_mock
