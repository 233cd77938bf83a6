import numpy as np
import polars as pl
import pytest

from service_core.analyses.calibration.plan import CalibrationPlan
from service_core.analyses.calibration.request import CalibrationRequest
from service_core.analyses.plan import Workspace
from service_core.models.upstream.servers import parse_upstreams
from service_core.predictors.answers import Question
from service_core.predictors.predictor import Predictor
from service_core.storage.blobs import Blobs
from tests.upstream.mock import PATHS, Mock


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


TABLE = draw(299, 0)
every_protocol = pytest.mark.parametrize("protocol", PATHS)


@pytest.fixture
def protocol():
    return "kserve_v2"


@pytest.fixture
def calibrate(mock, protocol, tmp_path):
    """Gives a predictor as it is loaded from its bundle."""

    def run(table=TABLE, target="y", features=("a", "b"), labels=None, spec=None, keys=(), seconds=5, **more):
        blobs, specs = Blobs(tmp_path), [spec or mock.spec("m", protocol)]
        model = {"upstream": "m", "labels": labels}
        request = CalibrationRequest(
            name="p", dataset="d", target=target, features=features, model=model, **more
        )
        plan = CalibrationPlan(
            request=request, tables={"dataset": blobs.write("d", table.write_parquet)}, size=0
        )
        outcome = plan.conclude([], Workspace(blobs, "p", parse_upstreams(specs, keys, 5, 100)))
        run.bundle = blobs.get(outcome.product.blob)
        mock.calls.clear()
        return Predictor.load(run.bundle, parse_upstreams(specs, keys, seconds, 100))

    return run


def answer(predictor, rows=((1, 2),)):
    return predictor.answer(predictor.reader.read(rows), Question()).results


def refusal(kind, code, action, *arguments, **options):
    with pytest.raises(kind) as raised:
        action(*arguments, **options)
    assert raised.value.code == code, raised.value
    return raised.value.detail
