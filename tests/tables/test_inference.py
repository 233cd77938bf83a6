import math
from datetime import datetime

import pytest

from tests.tables.files import column_file, messages


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1", "+2", "3.0", "4e1"], [1, 2, 3, 40]),
        (["1.234", "2.5"], [1.234, 2.5]),
        (["1.234", "2.345"], [1.234, 2.345]),
        (["1,234", "1,234,567"], [1234, 1234567]),
        (["1,234", "2,5"], [1.234, 2.5]),
        (["1.234,5", "7"], [1234.5, 7.0]),
        (["1'234.5", "−2", "(3.5)"], [1234.5, -2.0, -3.5]),
        (["1", "NA", "n/a", "?", "-", "None", "null", "#N/A"], [1, *[None] * 7]),
        (["1", "NaN", "nan", "-nan", "NA", ""], [1.0, math.nan, math.nan, math.nan, None, None]),
        (["0.5", "NaN", "-nan", "NA", ""], [0.5, math.nan, math.nan, None, None]),
        (["NaN", ""], [math.nan, None]),
        (["true", "NaN"], [True, None]),
        (["2024-01-31", "NaN"], [datetime(2024, 1, 31), None]),
        (["1", "-inf"], [1.0, -math.inf]),
        (["020", "120"], ["020", "120"]),
        (["01.5", "020"], [1.5, 20.0]),
        (["TRUE", "false", "NA"], [True, False, None]),
        (["yes", "no"], ["yes", "no"]),
        (["None", "-", " a\xa0b "], ["None", "-", "a b"]),
        (["36 months", "60 months"], ["36 months", "60 months"]),
        (["", "NA"], [None, None]),
    ],
)
def test_cells_are_read_as_they_were_meant(read, cells, expected):
    table = read(column_file(*cells))
    assert repr(table.frame["x"].to_list()) == repr(expected)
    assert table.warnings == []


@pytest.mark.parametrize(("last", "expected"), [("2.5", 2.5), ("007", "007"), ("n/a", None), (" 8 ", 8)])
def test_the_last_of_many_rows_counts(read, last, expected):
    assert read(column_file(*range(500), last)).frame["x"][-1] == expected


@pytest.mark.parametrize(
    "cell",
    ["2024-01-31", "2024/1/31", "31/01/2024", "1/31/24", "31.01.2024", "31 Jan 2024", "January 31, 2024"],
)
@pytest.mark.parametrize(
    ("clock", "hour"), [("", 0), (" 15:00", 15), ("T16:00:00+01:00", 15), (" 3:00 PM", 15)]
)
def test_dates_are_read_in_their_usual_spellings(read, cell, clock, hour):
    assert read(column_file(cell + clock)).frame["x"].to_list() == [datetime(2024, 1, 31, hour)]


def test_one_date_proves_the_order_of_the_others(read):
    assert read(column_file("01/02/2024", "13/02/2024")).frame["x"][0] == datetime(2024, 2, 1)


def test_an_ambiguous_date_asks_for_the_order(read, refusal):
    content = column_file("01/01/2024", "01/02/2024")
    assert refusal(content) == (
        'ambiguous_date: line 3, column "x": "01/02/2024" may have the day or the month first; '
        "set date_order=day_first or date_order=month_first"
    )
    assert read(content, date_order="month_first").frame["x"][1] == datetime(2024, 1, 2)


@pytest.mark.parametrize(
    ("content", "cell", "point", "comma"),
    [('a,x\nb,7\nc,"1,234"\n', "1,234", 1234, 1.234), ("a;x\nb;7\nc;1.234\n", "1.234", 1.234, 1234)],
)
def test_an_ambiguous_number_asks_for_the_mark(read, refusal, content, cell, point, comma):
    assert refusal(content) == (
        f'ambiguous_number: line 3, column "x": "{cell}" may have a decimal mark or a thousands separator; '
        "set decimal=point or decimal=comma"
    )
    assert read(content, decimal="point").frame["x"][1] == point
    assert read(content, decimal="comma").frame["x"][1] == comma


def test_one_slip_does_not_turn_numbers_into_categories(read, refusal):
    content = column_file("12 kg", 10, 11, 13)
    assert refusal(content) == (
        'mixed_column: line 2, column "x": "12 kg" is not a number, unlike 3 of the column\'s 4 values; '
        'correct it, set types=x:number to drop the unit "kg", or set types=x:category'
    )
    assert read(content, types=["x:number"]).frame["x"].to_list() == [12, 10, 11, 13]
    assert read(content, types=["x:category"]).frame["x"].to_list() == ["12 kg", "10", "11", "13"]


def test_one_slip_does_not_turn_dates_into_categories(refusal):
    assert '"2024-02-30" is not a date' in refusal(column_file("2024-02-28", "2024-02-29", "2024-02-30"))


@pytest.mark.parametrize("form", ["${}", "{} kg", "{}%", "{} €", "CHF {}"])
def test_a_unit_in_every_cell_is_dropped_only_on_request(read, refusal, form):
    content = column_file(*(form.format(amount + 0.5) for amount in range(5)))
    assert "is a number with a unit; set types=x:number to drop the unit" in refusal(content)
    assert read(content, types=["x:number"]).frame["x"].to_list() == [0.5, 1.5, 2.5, 3.5, 4.5]


@pytest.mark.parametrize(
    ("cells", "options", "message"),
    [
        (
            ["2", "4", "more"] * 3,
            {},
            'mixed_column: line 4, column "x": "more" is not a number, unlike 6 of the column\'s 9 values, '
            "so the column was read as categories; set types=x:number to read such cells as missing",
        ),
        (
            ["2", "many", "many"],
            {"types": ["x:number"]},
            'read_as_missing: line 3, column "x": "many" is not a number, and was read as missing '
            "(2 rows like this)",
        ),
        (
            ["EU", "NA"],
            {},
            'read_as_missing: line 3, column "x": "NA" was read as missing; '
            "set types=x:category if it is a category",
        ),
        (
            ["Bern", "BERN"],
            {},
            'similar_categories: line 3, column "x": "BERN" differs from "Bern" only by letter case, '
            "and was kept as another category",
        ),
    ],
)
def test_a_doubtful_reading_comes_with_a_warning(read, cells, options, message):
    assert messages(read(column_file(*cells), **options)) == [message]


def test_a_chosen_category_keeps_na(read):
    assert read(column_file("EU", "NA"), types=["x:category"]).frame["x"].to_list() == ["EU", "NA"]


def test_a_chosen_type_must_fit_a_column(refusal):
    content = column_file("a", "b")
    assert refusal(content, types=["x:datetime"]).endswith(
        "is not a date, nor is any other value of the column"
    )
    assert refusal(content, types=["xx:number"]).startswith('unknown_column: column "xx"')
