"""Each quick way through a file gives what the plain way does."""

import json

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from service_core.errors import Problem
from service_core.predictors import batches
from service_core.tables.formats import delimited, documents, regular_json

ROWS = [{"a": 1, "b c": "x", "d": None}, {"b c": None, "a": 2.5}, {"d": True, "a": 2**70, "b c": "é\n"}]
LINES = "\n".join(map(json.dumps, ROWS))


def outcomes(read, content, monkeypatch, *without_shortcut):
    def outcome():
        try:
            table = read(content)
        except Problem as problem:
            return pl.DataFrame(), problem.detail
        return table.frame, table.warnings

    quick = outcome()
    monkeypatch.setattr(*without_shortcut)
    return zip(quick, outcome(), strict=True)


@pytest.mark.parametrize(
    ("content", "regular"),
    [
        (json.dumps(ROWS, indent=1), True),
        (json.dumps({"rows": ROWS}), True),
        (f"\ufeff{LINES}\r\n\n", True),
        ('{"rows": 5, "x": 1, "X": 2}', True),
        (f'{LINES}\n{{"A ": 3}}', False),
        (f'{LINES}\n{{"a": NaN}}', False),
        (f'{LINES}\n{{"a": 1e999}}', False),
        (f'{LINES}\n{{"a": [1]}}', False),
        (f"{LINES}\n7", False),
        (LINES[:-1], False),
        ('[{"a\\"b": 1}]', False),
        ('{"rows": [{"a": 1}], "confidence": 0.9}', False),
        ("[{}]", False),
    ],
)
def test_regular_json_matches_the_standard_decoder(read, monkeypatch, content, regular):
    monkeypatch.setattr(regular_json, "_CELLS_AT_ONCE", 3)
    assert (regular_json.regular_cells(content.encode()) is not None) == regular
    frames, words = outcomes(read, content, monkeypatch, documents, "regular_cells", lambda _: None)
    assert_frame_equal(*frames)
    assert words[0] == words[1]


@pytest.mark.parametrize(
    "cell", ["NA", '"NA"', "N/A", " ", '""', " 1.5", "1.5 ", "1.5x", "nan", "-inf", '"1,000.5"', "007", "+.5"]
)
def test_floats_match_their_text_whatever_comes_after_the_sample(read, monkeypatch, cell):
    content = "x,y\n" + "0.25,0.5\n" * 300 + f"1.5,{cell}\n"
    frames, words = outcomes(read, content, monkeypatch, delimited, "_hints", lambda *_: {})
    assert_frame_equal(*frames)
    assert words[0] == words[1]


@pytest.mark.parametrize(
    "cells", [[[], []], [[], ["a", "b"], ["b"]], [[1], [2.5, 1]], [[True], []], [{"*": 0.5, "b": 1.0}], []]
)
def test_nested_results_keep_their_values(cells):
    assert batches._column("x", cells).to_list() == cells
