import pytest

from tests.cluster.servers import NO_OTHER_ACCOUNT, S3, Postgres


@pytest.fixture(scope="package")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(scope="package")
def s3():
    with S3() as server, pytest.MonkeyPatch.context() as patch:
        for name, value in NO_OTHER_ACCOUNT.items():
            patch.setenv(name, value)
        yield server
