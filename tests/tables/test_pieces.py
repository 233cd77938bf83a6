import io
import json
import tempfile
from datetime import datetime

import numpy as np
import polars as pl
import pytest
from arro3.core import Field, Schema, Table
from arro3.io import read_ipc_stream, write_ipc_stream
from hypothesis import given, settings
from hypothesis import strategies as st

from service_core.errors import Invalid
from service_core.tables import pieces
from service_core.tables.features import read_features
from service_core.tables.formats import delimited_pieces
from service_core.tables.frames import describe_features, frame_rows, json_rows
from service_core.tables.options import ReadOptions
from service_core.tables.reading import open_table
from service_core.tables.rows import RowReader
from service_core.tables.schema import Feature
from tests.tables.files import FORMATS
from tests.tables.test_delimited import CLEAN, SEMICOLONS
from tests.tables.test_frames import CELLS, ROWS

X, DAY = [Feature(name="x", type="number")], [Feature(name="day", type="datetime")]


@pytest.fixture(scope="module")
def in_pieces(tmp_path_factory):
    """Reads a file in pieces of a few rows, and gives the features' cells and the kept columns."""
    path = tmp_path_factory.mktemp("pieces") / "upload [1]"

    def read(content, features, keep=(), characters=16, **options):
        path.unlink(missing_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(pieces, "_MOST_ROWS", 2)
            patch.setattr(delimited_pieces, "_BLOCK_CHARACTERS", characters)
            options = ReadOptions(**options)
            found = list(read_features(open_table(path, options), features, keep, options))
        return cells([piece.rows for piece in found], features), pl.concat(piece.kept for piece in found)

    return read


def cells(parts, features):
    columns = [np.concatenate([rows.cells(*each) for rows in parts]) for each in enumerate(features)]
    return [[None if cell != cell else cell for cell in column.tolist()] for column in columns]


@settings(max_examples=15)
@given(ROWS, st.integers(1, 300))
def test_any_pieces_of_any_format_give_the_rows_that_json_does(in_pieces, rows, characters):
    frame = pl.DataFrame(rows, {name: dtype for name, (dtype, _) in CELLS.items()}, orient="row")
    features = describe_features(frame, list(CELLS))
    expected = cells([RowReader(features).read(json_rows(frame))], features)
    for save in FORMATS.values():
        found, kept = in_pieces(save(frame), features, ["code", "word"], characters)
        assert found == expected
        assert kept.rows() == frame.select("code", "word").rows()


@pytest.mark.parametrize("characters", [1, 1000])
@pytest.mark.parametrize(
    "content",
    [
        "\ufeff" + CLEAN.rstrip(),
        "Sales\n\n" + CLEAN,
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\r\n\r\n  \r\n"),
        CLEAN.replace("640", "640,"),
        CLEAN.replace(",", " , "),
        CLEAN.replace(",1250", ', "1,250"'),
        CLEAN.replace("Bern,", 'Be"rn,NA'),
        SEMICOLONS.replace(".", ",").replace("1250", "1.250"),
    ],
)
def test_a_file_saved_another_way_gives_the_rows_that_its_upload_does(in_pieces, read, content, characters):
    frame = read(content).frame
    for names in (frame.columns, ["price"]):
        features = describe_features(frame, names)
        expected = cells([frame_rows(frame, features)], features)
        assert in_pieces(content, features, characters=characters)[0] == expected


def test_a_row_of_missing_values_is_a_row(in_pieces):
    assert in_pieces("x,y\n1,2\n,\n\n3,4\n", X)[0] == [[1, None, 3]]
    for characters in (1, 100):
        assert in_pieces('x\n\n1\n\n""\n3\n', X, characters=characters)[0] == [[None, 1, None, None, 3]]


def test_what_the_first_rows_prove_holds_for_the_rest(in_pieces):
    assert in_pieces("x\ty\n1,5\ta\n" + "1.250\ta\n" * 300, X, characters=999)[0] == [[1.5] + [1250] * 300]
    days = in_pieces("day\n01/31/2024\n" + "01/02/2024\n" * 3, DAY, characters=1)[0]
    assert days[0][-1] == datetime(2024, 1, 2)


@pytest.mark.parametrize(
    ("content", "features", "fault"),
    [
        (
            "x\ty\n" + "1.250\ta\n" * 300 + "1,5\ta\n",
            X,
            'line 302, column "x": "1,5" seems to have a decimal',
        ),
        ("x\ty\n" + "1.5\ta\n" * 300 + "1,5\ta\n", X, 'line 302, column "x": "1,5" is not a number'),
        (
            "day\n" + "31/01/2024\n" * 300 + "01/31/2024\n",
            DAY,
            'line 302, column "day": "01/31/2024" is not a',
        ),
        ("day\n01/02/2024\n", DAY, "set date_order"),
        ('x,y\n1,"a\nb"\n\n' + "1,a\n" * 300 + "2\n", X, "line 305 has 1 cell"),
        ("x,y\n" + "1,a\n" * 300 + "2,a,b\n", X, "line 302 has 3 cells"),
        ("x,y\n" + "1,a\n" * 300 + '2,"a\n', X, "line 302 has a quoted cell"),
        (b"x,y\n" + b"1,a\n" * 300 + b"2,\xff\n", X, "see line 302"),
        ("x\n" + "1\n" * 300 + "inf\n", X, 'row 300, column "x"'),
        ("x,x\n1,2\n", X, 'more than one column is named "x"'),
        ('{"rows": [{"x": 1}], "confidence": 0.5}', X, 'put "confidence" in the query string'),
    ],
    ids=lambda value: value[-14:] if isinstance(value, str | bytes) else "",
)
def test_a_late_fault_is_named_and_never_read_another_way(in_pieces, content, features, fault):
    with pytest.raises(Invalid, match=fault):
        in_pieces(content, features, characters=599 if "\t" in str(content) else 100)


def test_columns_that_are_not_needed_cause_no_error(in_pieces):
    assert in_pieces('a,a,^b$,x,kg\n1,2,3,4,"1,234"\n1,2,3,5,heavy\n', X)[0] == [[4, 5]]
    frame = pl.DataFrame({"nested": [[1], [2]], "x": [4, 5], "bytes": [b"a", b"b"]})
    for form in ("parquet", "arrow_file", "arrow_stream"):
        assert in_pieces(FORMATS[form](frame), X)[0] == [[4, 5]]
    assert in_pieces(json.dumps([{"nested": {"a": []}, "x": 4}]), X)[0] == [[4]]


def test_a_named_type_drops_units_as_in_an_upload(in_pieces):
    assert in_pieces("x\n1 kg\n2.5 kg\n?!\n4\n", X, types=["x:number"])[0] == [[1, 2.5, None, 4]]


def test_a_stream_whose_dictionary_changes_is_read_batch_by_batch(in_pieces):
    words = [["a", "b"], ["b", "a"], ["b", "a"], ["c", "a"]]
    frames = [pl.DataFrame({"w": pl.Series(each, dtype=pl.Enum(each))}) for each in words]
    batches = [batch for frame in frames for batch in read_ipc_stream(FORMATS["arrow_stream"](frame))]
    schema = Schema([Field("w", batches[0].schema.field("w").type)])
    write_ipc_stream(Table.from_batches([b.with_schema(schema) for b in batches]), file := io.BytesIO())
    features = [Feature(name="w", type="category", levels=("a", "b", "c"))]
    assert in_pieces(file.getvalue(), features)[0] == [list("abbabaca")]


@pytest.mark.parametrize("form", ["parquet", "arrow_file", "arrow_stream"])
def test_a_file_that_is_cut_short_is_refused(in_pieces, form):
    content = FORMATS[form](pl.DataFrame({"x": range(100)}))
    for length in (12, 60, len(content) // 2, len(content) - 11):
        with pytest.raises(Invalid, match="damaged or cut short"):
            in_pieces(content[:length], X)


def test_an_upload_is_rewritten_beside_itself(read, monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    assert read(CLEAN.replace("\n", "\r")).frame.height == 3
