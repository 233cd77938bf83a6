import io
import zipfile

import numpy as np
import pytest

from service_core import parts
from service_core.errors import Invalid, TooLarge
from service_core.parts import Matrix, Part, pack, unpack


class Example(Part):
    name: str
    weights: Matrix


EXAMPLE = Example(name="é", weights=np.array([[1.0, np.nan], [np.inf, -0.0]]).T)


def with_array(array):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("manifest.json", '{"name": "x", "weights": "w.npy"}')
        with archive.open("w.npy", "w") as member:
            np.save(member, array, allow_pickle=True)
    return file.getvalue()


def test_a_part_comes_back_bit_for_bit():
    loaded = unpack(Example, pack(EXAMPLE))
    assert (loaded.name, loaded.weights.tobytes()) == ("é", EXAMPLE.weights.tobytes())
    assert pack(loaded) == pack(EXAMPLE)


@pytest.mark.parametrize(
    ("packed", "cause"),
    [
        (pack(EXAMPLE)[:-30], "not a zip file"),
        (with_array(np.zeros(3)), "1 dimensions"),
        (with_array(np.zeros((2, 2), np.int8)), "int8"),
        (with_array(np.array([[None]])), "allow_pickle"),
    ],
    ids=["truncated", "shape", "type", "objects"],
)
def test_a_damaged_file_is_refused_with_the_cause(packed, cause):
    with pytest.raises(Invalid, match=cause):
        unpack(Example, packed)


def test_a_file_that_unpacks_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(parts, "MAX_UNPACKED_BYTES", 100)
    with pytest.raises(TooLarge):
        unpack(Example, pack(EXAMPLE))
