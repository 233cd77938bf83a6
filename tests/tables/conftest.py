import pytest

from service_core.errors import Problem
from service_core.tables.options import ReadOptions
from service_core.tables.reading import read_table


@pytest.fixture(scope="session")
def read(tmp_path_factory):
    """Reads text or bytes as an uploaded file."""
    path = tmp_path_factory.mktemp("tables") / "upload [1]"

    def read(content, **options):
        path.unlink(missing_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, ReadOptions(**options))

    return read


@pytest.fixture(scope="session")
def refusal(read):
    """The code and the detail with which a file is refused."""

    def refusal(content, **options):
        with pytest.raises(Problem) as caught:
            read(content, **options)
        return f"{caught.value.code}: {caught.value.detail}"

    return refusal
