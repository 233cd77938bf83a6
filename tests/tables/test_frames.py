import json
import math
from datetime import datetime

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from service_core.errors import Invalid
from service_core.tables.frames import describe_features, frame_rows, json_rows
from service_core.tables.rows import RowReader
from service_core.tables.schema import Feature
from tests.real_tables import real_table
from tests.tables.files import FORMATS

CELLS = {
    "amount": (pl.Float64, st.floats(allow_nan=False, allow_infinity=False)),
    "count": (pl.Int64, st.integers(-(2**63), 2**63 - 1)),
    "word": (pl.String, st.sampled_from(["None", "a,b", 'say "x"', "two\nlines", "Zürich", "a;b"])),
    "code": (pl.String, st.sampled_from(["020", "120", "060", "7"])),
    "flag": (pl.Boolean, st.booleans()),
    "time": (pl.Datetime("us"), st.datetimes(datetime(1000, 1, 1))),
}
ROWS = st.lists(st.tuples(*(st.none() | cells for _, cells in CELLS.values())), min_size=1, max_size=6)


def assert_same_rows(left, right):
    assert left.values.tobytes() == right.values.tobytes()
    assert left.unseen == right.unseen


def test_a_wide_and_long_frame_keeps_each_cell_in_its_place():
    frame = pl.DataFrame(cells := np.arange(5_000 * 35.0).reshape(-1, 35))
    assert (frame_rows(frame, describe_features(frame, frame.columns)).values == cells).all()


@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(ROWS)
def test_every_format_gives_the_rows_that_json_does(read, rows):
    frame = pl.DataFrame(rows, {name: dtype for name, (dtype, _) in CELLS.items()}, orient="row")
    features = describe_features(frame.head(2), list(CELLS))
    expected = RowReader(features).read(json_rows(frame))
    for save in FORMATS.values():
        found = frame_rows(read(save(frame.with_row_index())).frame, features)
        assert_same_rows(found, expected)


@pytest.mark.parametrize("name", ["ames", "credit", "penguins"])
def test_a_real_frame_gives_the_rows_that_its_json_does(read, name):
    frame = read(FORMATS["csv"](real_table(name))).frame
    features = describe_features(frame.head(100), frame.columns)
    sent = json.loads(json.dumps(json_rows(frame), allow_nan=False))
    assert_same_rows(frame_rows(frame, features), RowReader(features).read(sent))


def test_features_describe_exactly_the_rows_given():
    frame = pl.DataFrame({"x": [2.0, math.inf, -1, None], "c": ["b", None, "a", "b"], "e": [math.nan] * 4})
    assert describe_features(frame, ["c", "X", "e"]) == (
        Feature(name="c", type="category", levels=("a", "b")),
        Feature(name="x", type="number", low=-1, high=2),
        Feature(name="e", type="number"),
    )


@pytest.mark.parametrize(
    ("cells", "kind"),
    [([1.0, 1.0, math.inf], "number"), (["1", None, "x"], "number"), ([None, None, 5], "datetime")],
)
def test_a_bad_cell_is_named_as_it_is_in_json(cells, kind):
    features = [Feature(name="x", type=kind)]
    with pytest.raises(Invalid, match='row 2, column "x"') as from_frame:
        frame_rows(pl.DataFrame({"x": cells}), features)
    with pytest.raises(Invalid) as from_json:
        RowReader(features).read([cell] for cell in cells)
    assert from_frame.value.detail == from_json.value.detail


def test_absent_columns_are_listed():
    features = [Feature(name=name, type="number") for name in ("carat", "depth", "x")]
    with pytest.raises(Invalid) as caught:
        frame_rows(pl.DataFrame({"carrot": [1], "X": [1]}), features)
    assert caught.value.detail == 'the table has no column "carat", "depth" (is "carrot" meant to be it?)'


def test_json_rows_hold_iso_times_and_no_infinity():
    frame = pl.DataFrame({"x": [math.inf, 1.5], "t": [datetime(2024, 1, 2), datetime(2024, 1, 2, 3, 4)]})
    assert json_rows(frame) == [{"x": None, "t": "2024-01-02"}, {"x": 1.5, "t": "2024-01-02T03:04:00"}]
