import pytest
from polars.testing import assert_frame_equal

from tests.tables.files import messages

CLEAN = "city,area,price\nZürich,120.5,1250\nBern,,640\nBasel,85.25,980\n"
SEMICOLONS = CLEAN.replace(",", ";")


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff" + CLEAN,
        CLEAN.rstrip(),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\r", 2),
        CLEAN.replace("\n", "\n\n  \n"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("640", "640,"),
        CLEAN.replace(",", " , "),
        CLEAN.replace(",1250", ', "1,250"'),
        CLEAN.replace("Bern", ' "Bern"'),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "|"),
        "\n" + CLEAN + ",,\n,,\n",
        "".join(f",{line}\n" for line in CLEAN.splitlines()),
        SEMICOLONS,
        SEMICOLONS.replace(".", ",").replace("1250", "1.250"),
        SEMICOLONS.replace(".", ",").replace("1250", "1\xa0250"),
    ],
)
def test_a_file_saved_another_way_gives_the_same_table(read, content):
    table = read(content)
    assert_frame_equal(table.frame, read(CLEAN).frame)
    assert table.warnings == []


@pytest.mark.parametrize("encoding", ["windows-1252", "utf-16", "utf-16-le"])
def test_another_encoding_is_read_once_it_is_named(read, refusal, encoding):
    assert "encoding=" in refusal(CLEAN.encode(encoding))
    assert_frame_equal(read(CLEAN.encode(encoding), encoding=encoding).frame, read(CLEAN).frame)


@pytest.mark.parametrize(
    ("content", "warning"),
    [
        ("Sales\n\n" + CLEAN, "the column names were found on line 3, and the text above it was skipped"),
        ("Sales,,\nExported,2024-01-31,\n" + CLEAN, "the column names were found on line 3"),
        ("Place,Figures,\n" + CLEAN, "the column names were found on line 2"),
        ("sep=;\n" + SEMICOLONS, "the column names were found on line 2"),
        (CLEAN.replace("price\n", "price\n,m2,CHF\n"), 'line 2 was left out as a row of units: "m2", "CHF"'),
        (CLEAN + "\nTotal,205.75,2870\n", 'line 6 was left out as a row of totals: "Total", 205.75, 2870'),
    ],
)
def test_rows_around_the_data_are_left_out_with_a_warning(read, content, warning):
    table = read(content)
    assert_frame_equal(table.frame, read(CLEAN).frame)
    (message,) = messages(table)
    assert message.startswith(f"rows_dropped: {warning}")


def test_a_category_named_total_is_data(read):
    assert read("kind,n\nTotal,1\nPart,2\nTotal,4\n").frame.height == 3


def test_a_line_of_na_is_a_row(read):
    assert read("a,b\n1,2.5\nNA,NA\n,\n").frame.rows() == [(1, 2.5), (None, None)]


def test_totals_without_a_label_are_pointed_out(read):
    assert messages(read("a,b,c\n" + "1,2.5,3\n" * 6 + "1,NaN,3\n7,15,NaN\n")) == [
        "totals_row: line 9 is the sum of the rows above it; if it is a row of totals, remove it"
    ]


def test_an_unnamed_column_is_named_and_pointed_out(read):
    table = read(",a\n0,5\n1,6\n")
    assert table.frame.columns == ["column_0", "a"]
    assert [warning.code for warning in table.warnings] == ["unnamed_column"]


@pytest.mark.parametrize("header", ["0,1,2", "country,2019,2020", "[id],[a],[b]"])
def test_unusual_names_are_still_a_header(read, header):
    assert read(f"{header}\n5,7,9\n").frame.columns == header.split(",")


def test_values_are_names_only_when_the_user_says_so(read, refusal):
    assert refusal("1.5,7\n2.5,8\n") == (
        'no_header: line 1 holds "1.5", "7", which look like values; add a line of column names, '
        "set header_line=1 if these are the names, or set separator"
    )
    assert read("1.5,7\n2.5,8\n", header_line=1).frame.columns == ["1.5", "7"]


def test_a_named_separator_settles_one_column_of_decimal_commas(read):
    assert read("x\n1,5\n2,5\n", separator="semicolon").frame["x"].to_list() == [1.5, 2.5]


def test_a_quotation_mark_inside_a_cell_is_text(read):
    assert read('a,b\n1,5" pipe\n2,x\n').frame["b"].to_list() == ['5" pipe', "x"]


@pytest.mark.parametrize("rows_above", [2, 300])
@pytest.mark.parametrize(
    ("line", "fault"),
    [
        ("1,x", 'has 2 cells, but the header on line 1 has 3: "1,x"; a cell that holds "," needs quotes'),
        ('1,"x,y"', "has 2 cells"),
        ("1,x,y,z", "has 4 cells"),
        ('1,x,"y', "has a quoted cell that does not end where it should"),
    ],
)
def test_a_malformed_line_is_named(refusal, rows_above, line, fault):
    assert f": line {rows_above + 2} {fault}" in refusal(
        "a,b,c\n" + "1,x,y\n" * rows_above + f"{line}\n2,x,y\n"
    )


def test_lines_are_counted_as_an_editor_counts_them(refusal):
    content = 'Report\nnote,kg\n"two\nlines",1\n\nb,2\nc,3\nd,heavy\n'
    assert refusal(content).startswith('mixed_column: line 8, column "kg": "heavy"')
