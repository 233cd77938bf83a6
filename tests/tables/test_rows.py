import math
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from service_core.errors import Invalid
from service_core.tables.numbers import plain_number_type
from service_core.tables.rows import RowReader
from service_core.tables.schema import Feature

DAY = 86_400.0
READER = RowReader(
    [
        Feature(name="carat", type="number", low=1, high=3),
        Feature(name="cut", type="category", levels=("Good", "Ideal")),
        Feature(name="sold", type="datetime", low=0, high=10 * DAY),
    ]
)
ROW = {"carat": 2, "cut": "Ideal", "sold": "1970-01-02"}


@pytest.mark.parametrize(
    "row",
    [
        ROW,
        [2.0, "Ideal", "1970-01-02T00:00:00Z"],
        [" 2e0", "Ideal ", "1970-01-02 01:00+01:00"],
        {"id": [7], **ROW},
        {"Carat": 2, " cut ": "Ideal", "SOLD": "1970-01-02"},
    ],
)
def test_every_form_of_a_row_gives_the_same_values(row):
    assert READER.read(iter([row])).values.tolist() == [[2, 1, DAY]]


@pytest.mark.parametrize("row", [[None, None, None], ["", " ", ""], [None, "NA", None]])
def test_null_and_blank_are_missing(row):
    assert_array_equal(READER.read([row]).values, [[math.nan] * 3])


def test_a_million_digits_and_a_letter_are_not_a_number():
    """A pattern that backtracks would take hours."""
    text = "1" * 1_000_000 + "x"
    with pytest.raises(Invalid, match="is not a number"):
        READER.read([[text, None, None]])
    assert READER.read([[1, text, None]]).unseen == {1: [text]}
    assert plain_number_type(["0.5", text], None) is None


@pytest.mark.parametrize("row", [0, 700, 1_999])
def test_one_unfamiliar_value_is_found_among_many_rows_with_gaps(row):
    rows = READER.read([[2, None, None], [None, "Good", None]] * 1_000)
    assert READER.cautions(rows) == []
    rows.values[row, 0] = -9
    (warning,) = READER.cautions(rows)
    assert warning.message.startswith(f'row {row}, column "carat": -9 is far outside')


def test_no_rows_keep_their_width():
    assert READER.read([]).values.shape == (0, 3)


@pytest.mark.parametrize(
    ("levels", "cells", "codes"),
    [
        (("1", "2"), [2, 2.0, "2", "2.0"], [1, 1, 1, 1]),
        (("false", "true"), [True, "True", "FALSE", "yes"], [1, 1, 0, 1]),
        (("020", "120"), ["020", 20, 20.0, "20"], [0, 0, 0, 0]),
        (("020", "20"), ["020", 20, "20"], [0, 1, 1]),
        (("1", "true"), [1, True], [0, 1]),
        (("NA", "None"), ["NA", "None"], [0, 1]),
        (("Zürich",), ["Zu\u0308rich"], [0]),
        (("9007199254740992", "9007199254740993"), [2**53 + 1], [1]),
    ],
)
def test_a_category_matches_its_level_in_any_spelling(levels, cells, codes):
    rows = RowReader([Feature(name="x", type="category", levels=levels)]).read({"x": cell} for cell in cells)
    assert (rows.values[:, 0].tolist(), rows.unseen) == (codes, {})


def test_unseen_categories_get_codes_after_the_levels_and_are_not_remembered():
    rows = READER.read({**ROW, "cut": cut} for cut in ["Fair", 7, "Good", "7.0", "Fair"])
    assert (rows.values[:, 1].tolist(), rows.unseen) == ([2, 3, 0, 3, 2], {1: ["Fair", "7"]})
    assert READER.read([{**ROW, "cut": 7}]).unseen == {1: ["7"]}


@pytest.mark.parametrize(
    ("name", "cell", "fault"),
    [
        ("carat", "12 kg", '"12 kg" is not a number; null means missing'),
        ("carat", "1_0", '"1_0" is not a number; null means missing'),
        ("carat", "NaN", '"NaN" is not a number; null means missing'),
        ("carat", True, "true is not a number"),
        ("carat", [1], "[1] is not a number"),
        ("carat", math.inf, "Infinity is not a finite number; null means missing"),
        ("carat", math.nan, "NaN is not a finite number; null means missing"),
        ("carat", 10**400, f"1{'0' * 59}… is not a finite number; null means missing"),
        ("cut", {"a": 1}, '{"a": 1} is not a category, which is text, a finite number, true or false'),
        ("sold", 5, '5 is not an ISO date or time, such as "2024-01-31" or "2024-01-31T09:30:00Z"'),
    ],
)
def test_a_bad_cell_is_named(name, cell, fault):
    with pytest.raises(Invalid) as caught:
        READER.read([ROW, {**ROW, name: cell}])
    assert caught.value.detail == f'row 1, column "{name}": {fault}'


@pytest.mark.parametrize(
    ("row", "detail"),
    [
        (
            {"carrot": 1, "cut": "Good", "sold": None},
            'row 0 has no column "carat" (is "carrot" meant to be it?); send null for a missing value',
        ),
        ({"carat": 1, "sold": None}, 'row 0 has no column "cut"; send null for a missing value'),
        ([1], 'row 0 has 1 value, but needs 3, in this order: "carat", "cut", "sold"'),
        (
            "abc",
            'row 0 is "abc", but must be an object or an array with these columns: "carat", "cut", "sold"',
        ),
    ],
)
def test_a_bad_row_is_named(row, detail):
    with pytest.raises(Invalid) as caught:
        READER.read([row])
    assert caught.value.detail == detail


@pytest.mark.parametrize("rows", [[[0, "Good", None]], [[4, None, "1970-01-16"], [None, "Ideal", None]]])
def test_half_a_range_beyond_the_ends_needs_no_caution(rows):
    assert READER.cautions(READER.read(rows)) == []


def test_each_column_gets_one_caution():
    rows = READER.read([ROW, [4.5, "Fair", None], [-9, "Poor", "1971-01-01"]])
    assert [(notice.code, notice.message) for notice in READER.cautions(rows)] == [
        (
            "outside_training_range",
            'row 1, column "carat": 4.5 is far outside the training range, 1 to 3 (2 rows like this)',
        ),
        ("unseen_category", 'row 1, column "cut": "Fair" was not seen in training (2 rows like this)'),
        (
            "outside_training_range",
            'row 2, column "sold": 1971-01-01 is far outside the training range, '
            "1970-01-01 to 1970-01-11 (1 row like this)",
        ),
    ]
    assert len(READER.cautions(rows.take(slice(1, 2)))) == 2


def test_serving_rows_does_not_load_polars():
    imports = "import sys, service_core.tables.rows, service_core.tables.options"
    subprocess.run([sys.executable, "-c", f"{imports}; assert 'polars' not in sys.modules"], check=True)


@pytest.mark.parametrize("cell", [True, 10**400, math.inf, [1.0]])
def test_a_wrong_cell_is_found_among_plain_numbers(cell):
    reader = RowReader([Feature(name=name, type="number") for name in "abc"])
    with pytest.raises(Invalid, match='row 1, column "b"'):
        reader.read([[1, 2.5, 3], [1, cell, 3.5]])


def test_numbers_whose_sum_overflows_are_read_and_a_zero_loses_its_sign():
    reader = RowReader([Feature(name=name, type="number") for name in "ab"])
    values = reader.read([[1.5e308, 1.5e308], [-0.0, 1]]).values
    assert values.tobytes() == np.array([[1.5e308, 1.5e308], [0, 1]]).tobytes()


def test_rows_under_names_are_read_as_objects_with_those_names():
    reader = RowReader([Feature(name="a", type="number"), Feature(name="b", type="category", levels=("x",))])
    names, rows = ["B", "spare", "a"], [["x", True, 1], ["new", None, None]]
    under, objects = (
        reader.read_under(names, rows),
        reader.read(dict(zip(names, row, strict=True)) for row in rows),
    )
    assert_array_equal(under.values, [[1, 0], [np.nan, 1]])
    assert under.unseen == objects.unseen == {1: ["new"]}
