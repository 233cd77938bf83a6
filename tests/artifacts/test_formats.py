import pickle
import zipfile
from pathlib import Path

import joblib
import numpy as np
import pytest
import skops.io
from sklearn.linear_model import Ridge

from service_core.errors import Invalid
from service_core.models.artifacts.formats import format_of


class Tripwire:
    """Loading one makes a file."""

    def __init__(self, mark):
        self.mark = mark

    def __reduce__(self):
        return Path.touch, (self.mark,)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.skops"


@pytest.fixture(params=["estimator", "dict", "list", "tuple", "tripwire"])
def model(request, tmp_path):
    ridge, mark = Ridge().fit(np.eye(2), [0, 1]), tmp_path / "loaded"
    holders = {"dict": {"model": ridge}, "list": [ridge], "tuple": (ridge, 1), "tripwire": Tripwire(mark)}
    yield holders.get(request.param, ridge)
    assert not mark.exists()


def code_for(path):
    with pytest.raises(Invalid) as caught:
        format_of(path, pickle_allowed=False)
    return caught.value.code


def assert_is_a_pickle(path):
    with pytest.raises(Invalid, match="giveortake convert"):
        format_of(path, pickle_allowed=False)
    assert format_of(path, pickle_allowed=True) == "pickle"


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_every_pickle_protocol_is_refused_unloaded(path, model, protocol):
    path.write_bytes(pickle.dumps(model, protocol))
    assert_is_a_pickle(path)


@pytest.mark.parametrize("method", ["zlib", "gzip", "bz2", "lzma", "xz"])
def test_every_joblib_compression_is_refused_unloaded(path, model, method):
    for level in (0, 1, 3, 6, 9):
        joblib.dump(model, path, compress=(method, level) if level else 0)
        assert_is_a_pickle(path)


def test_lz4_is_refused_by_the_opening_that_joblib_gives_it(path):
    path.write_bytes(joblib.compressor._COMPRESSORS["lz4"].prefix + bytes(20))
    assert_is_a_pickle(path)


def test_skops_is_told_from_other_archives_and_from_a_cut_one(path):
    content = skops.io.dumps(Ridge())
    path.write_bytes(content)
    assert format_of(path, pickle_allowed=False) == "skops"
    path.write_bytes(content[:-30])
    assert code_for(path) == "damaged_model"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("archive/data.pkl", pickle.dumps(1))
    assert code_for(path) == "unsupported_format"


@pytest.mark.parametrize(
    "content", [b"", b"carat,price\n1,2\n", b"\x89HDF\r\n", b"PAR1", b"binf\0\0", b"[{}]"]
)
def test_other_files_are_not_models(path, content):
    path.write_bytes(content)
    assert code_for(path) == "unsupported_format"
