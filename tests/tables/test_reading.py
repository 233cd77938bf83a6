import gzip
import math
import pickle
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from service_core.errors import Problem
from service_core.tables import limits
from service_core.tables.frames import describe_features, frame_rows, json_rows
from service_core.tables.schema import Feature
from tests.real_tables import real_table
from tests.tables.files import FORMATS

SMALL = pl.DataFrame({"a": [1, 2, 4], "b": ["x", None, "z"]})


@pytest.mark.parametrize("name", ["auto", "credit", "penguins"])
def test_a_real_table_is_the_same_from_every_format(read, name):
    source = real_table(name)
    tables = [read(save(source)) for save in FORMATS.values()]
    for table in tables:
        assert_frame_equal(table.frame, tables[0].frame, check_exact=True)
        assert_frame_equal(table.frame, source, check_dtypes=False)
        assert table.warnings == []


def test_columns_report_their_type_and_missing_count(read):
    columns = read("n,c,t\n1,None,2024-01-31\n,,\nNA,b,\n").columns
    assert [(column.name, column.type, column.missing) for column in columns] == [
        ("n", "number", 1),
        ("c", "category", 0),
        ("t", "datetime", 1),
    ]


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        (pl.Series([0.5, math.nan, math.inf], dtype=pl.Float32), [0.5, math.nan, math.inf]),
        (pl.Series([1.0, None]), [1, None]),
        (pl.Series([7], dtype=pl.UInt8), [7]),
        (pl.Series([2**64 - 1], dtype=pl.UInt64), [2.0**64]),
        (pl.Series([Decimal("0.10")]), [0.1]),
        (pl.Series(["1", "2"], dtype=pl.Categorical), ["1", "2"]),
        (pl.Series([date(2024, 1, 2)]), [datetime(2024, 1, 2)]),
        (
            pl.Series([datetime(2024, 1, 2, tzinfo=UTC)], dtype=pl.Datetime("ns", "Asia/Tokyo")),
            [datetime(2024, 1, 2)],
        ),
        (pl.Series([timedelta(milliseconds=1500)]), [1.5]),
        (pl.Series([time(9, 30)]), ["09:30:00"]),
    ],
)
def test_stored_types_are_widened(read, column, expected):
    assert_frame_equal(read(FORMATS["parquet"](column.to_frame("x"))).frame, pl.DataFrame({"x": expected}))


@pytest.mark.parametrize("format", ["csv", "parquet", "arrow_file", "arrow_stream", "json_rows"])
@pytest.mark.parametrize("cells", [[0.5, math.nan, None], [2.0, math.nan, None], [math.nan, math.nan, None]])
def test_nan_is_stored_apart_from_null_and_otherwise_means_missing(read, format, cells):
    source = pl.DataFrame({"id": [1, 2, 4], "x": cells})
    table, with_nulls = read(FORMATS[format](source)), read(FORMATS[format](source.fill_nan(None)))
    assert_frame_equal(table.frame, source)
    assert (table.columns, table.warnings) == (with_nulls.columns, [])
    assert json_rows(table.frame) == json_rows(with_nulls.frame)
    (described,) = describe_features(table.frame, ["x"])
    assert (described,) == describe_features(with_nulls.frame, ["x"])
    for feature in [described, Feature(name="x", type="category", levels=("2",))]:
        found, expected = (frame_rows(each.frame, [feature]) for each in (table, with_nulls))
        np.testing.assert_array_equal(found.values, expected.values)
        assert found.unseen == expected.unseen


def test_nan_is_missing_in_stored_numbers_that_are_chosen_as_categories(read):
    content = FORMATS["parquet"](pl.DataFrame({"x": [2.0, math.nan]}))
    assert read(content, types=["x:category"]).frame["x"].to_list() == ["2", None]


@pytest.mark.parametrize("save", FORMATS.values(), ids=FORMATS)
def test_a_chosen_type_holds_in_every_format(read, save):
    frame = read(
        save(pl.DataFrame({"zip": [10.0, None, 20.0], "b": [1, 2, 4]})), types=["ZIP:category"]
    ).frame
    assert describe_features(frame, ["zip"])[0].levels in [("10", "20"), ("10.0", "20.0")]


@pytest.mark.parametrize("save", FORMATS.values(), ids=FORMATS)
def test_names_are_never_taken_for_patterns(read, save):
    source = pl.DataFrame({"x^2": [1, 2], "*": [0.5, None], "^a.*": ["p", "q"], "ab": ["r", None]})
    frame = read(save(source)).frame
    assert json_rows(frame) == source.to_dicts()
    assert frame_rows(frame, describe_features(frame, frame.columns)).values.shape == (2, 4)


def test_json_keys_may_be_absent_or_respelled_and_values_mixed(read):
    frame = read(
        '{"a": 1, "x": null, "X": 1}\n\n{"A ": "2.5", "x": 1e20}\n{"a": 100000000000000000000}'
    ).frame
    assert frame.to_dict(as_series=False) == {
        "a": [1, 2.5, 1e20],
        "x": [None, 1e20, None],
        "X": [1, None, None],
    }


@pytest.mark.parametrize(
    ("content", "start"),
    [
        (b"", "empty_table: the file is empty"),
        (b" \n\n", "empty_table: the file has no line of column names"),
        (b"a,b\n", 'empty_table: the file has no rows, only the column names "a", "b"'),
        (b'{"rows": []}', "empty_table: the file has no rows"),
        (b"a,b, a\n1,2,3\n", 'duplicate_column: more than one column is named "a"; give each its own name'),
        (b"^a$,b\nx,2\n", "invalid_column: a column's name cannot start with ^ and end with $; rename"),
        (b'[{"a": 1},]', "invalid_json: the file is not valid JSON ("),
        (
            b'// sales\n[{"a": 1}]',
            "invalid_json: the file is not valid JSON (Expecting value: line 1 column 1",
        ),
        (b"[" * 100_000, "invalid_json: the file is not valid JSON ("),
        (
            b"[[1, 2]]",
            "invalid_row: row 0 (counting from 0) is [1, 2], not an object; send a list of objects",
        ),
        (b'[{"a": 1}, {"a": [2]}]', 'nested_value: row 1 (counting from 0), column "a": [2] is nested'),
        (FORMATS["parquet"](pl.DataFrame({"a": [[1]]})), 'nested_value: column "a" holds List values'),
        (FORMATS["parquet"](SMALL)[:-20], "damaged_file: the file is damaged or cut short ("),
        (FORMATS["arrow_file"](SMALL)[:-20], "damaged_file: the file is damaged or cut short ("),
        (FORMATS["arrow_stream"](SMALL)[:-40], "damaged_file: the file is damaged or cut short ("),
        (rb'[{"a": "\ud800"}]', "damaged_file: the file is damaged or cut short ("),
        (b"PK\x03\x04", "unsupported_format: the file is an archive, or a workbook that is damaged"),
        (gzip.compress(b"a\n1\n"), "unsupported_format: the file is compressed twice; send CSV"),
        (pickle.dumps([1]), "unsupported_format: the file is a pickle; send CSV"),
        (b"SQLite format 3\0", "unsupported_format: the file is not text; send CSV"),
        (
            b"a\nZ\xfcrich\n",
            "wrong_encoding: the file is not UTF-8 text; save it as UTF-8, or name its encoding",
        ),
    ],
    ids=lambda value: value.partition(":")[0] if isinstance(value, str) else "",
)
def test_an_unreadable_file_is_refused_with_its_cause(refusal, content, start):
    assert refusal(content).startswith(start)


@pytest.mark.parametrize("save", FORMATS.values(), ids=FORMATS)
@pytest.mark.parametrize(("limit", "allowed"), [("MAX_ROWS", 3), ("MAX_COLUMNS", 2), ("MAX_CELLS", 6)])
def test_limits_hold_exactly_in_every_format(read, refusal, monkeypatch, save, limit, allowed):
    monkeypatch.setattr(limits, limit, allowed)
    assert read(save(SMALL)).frame.equals(SMALL)
    monkeypatch.setattr(limits, limit, allowed - 1)
    assert refusal(save(SMALL)).startswith("table_too_large: the table has ")


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from([*'a1,,;\n\n\r" .-é', "Total", "1,234", "2/3/2024", "NA", "true"])))
def test_any_text_is_read_or_refused_by_name(read, pieces):
    try:
        frame = read("".join(pieces)).frame
    except Problem as problem:
        if problem.code == "damaged_file":
            raise
    else:
        assert frame_rows(frame, describe_features(frame, frame.columns)).unseen == {}
