import json
import math
from unittest import mock

import msgspec
from hypothesis import given
from hypothesis import strategies as st

from service_core.models.upstream import lax_json

TRICKY_TEXT = st.lists(st.sampled_from(['"', ",", "]", "[", "\\", "NaN", " ", "é"])).map("".join)
VALUES = st.recursive(
    st.none() | st.integers(-9, 9) | st.just(math.nan) | TRICKY_TEXT,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(TRICKY_TEXT, inner, max_size=3),
    max_leaves=8,
)


@given(st.lists(VALUES), st.integers(1, 20), st.sampled_from([None, 1]))
def test_pieces_join_up_to_what_pythons_json_reads(items, piece_bytes, indent):
    text = json.dumps(items, indent=indent)
    with mock.patch.object(lax_json, "_PIECE_BYTES", piece_bytes):
        pieces = list(lax_json.pieces(msgspec.Raw(lax_json.nan_as_null(text.encode()))))
    assert [item for piece in pieces for item in piece] == json.loads(text, parse_constant=lambda _: None)


def test_no_piece_of_a_long_array_is_long():
    for item in (1.5, "a, b", [1, 2, 3], {"a": 1, "b": [2, 3], "c": 4}):
        sizes = [len(piece) for piece in lax_json.pieces(msgspec.Raw(json.dumps([item] * 50_000).encode()))]
        assert sum(sizes) == 50_000
        assert max(sizes) < 10_000
