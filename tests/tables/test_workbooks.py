import gzip
import io
import json
import zipfile
from datetime import date, datetime, time, timedelta

import openpyxl
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from service_core.errors import TooLarge
from service_core.tables.features import read_features
from service_core.tables.formats import workbook as workbook_format
from service_core.tables.formats.compressed import unpack
from service_core.tables.frames import describe_features
from service_core.tables.options import ReadOptions
from service_core.tables.reading import open_table
from tests.service import ok, problem

from .files import FORMATS, messages

HEADER = ["town", "area", "sold"]
ROWS = [["Ayr", 1.234, date(2024, 1, 2)], ["Elgin", 2.5, date(2024, 2, 1)], ["Oban", 3, date(2024, 3, 4)]]
PLAIN = "town,area,sold\nAyr,1.234,2024-01-02\nElgin,2.5,2024-02-01\nOban,3,2024-03-04\n"
DRESSED = [[], ["Sales"], [], HEADER, [None, "m²"], *ROWS[:2], [], ROWS[2], ["Total", 6.734]]


def workbook(*rows, hidden=(), **sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, own in (sheets or {"Data": rows}).items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name in hidden else "visible"
        for row in own:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


def column(*cells):
    return workbook(["n", "x"], *enumerate(cells))


def test_titles_units_totals_and_empty_margins_go_as_in_csv(read):
    table = read(workbook(*([None, *row[:1], None, *row[1:]] for row in DRESSED)))
    assert_frame_equal(table.frame, read(PLAIN).frame)
    for message, words in zip(messages(table), ["on line 4", "line 5 was", "line 10 was"], strict=True):
        assert words in message


@pytest.mark.parametrize(
    ("cells", "options", "values"),
    [
        ([1.25e-12, 1234.123456789012, 1e22], {}, [1.25e-12, 1234.123456789012, 1e22]),
        ([1.5, "#DIV/0!", "#N/A", "#REF!", " 2.5 "], {}, [1.5, None, None, None, 2.5]),
        ([1.234, "2,5", "1\xa0000,5"], {}, [1.234, 2.5, 1000.5]),
        ([1.234, "1.234"], {"decimal": "comma"}, [1.234, 1234]),
        (["007", "020"], {}, ["007", "020"]),
        ([True, False], {}, [True, False]),
        (["NA", "None", "a\nb"], {"types": ["x:category"]}, ["NA", "None", "a\nb"]),
        ([datetime(2024, 1, 2, 3, 4), "2024-05-06"], {}, [datetime(2024, 1, 2, 3, 4), datetime(2024, 5, 6)]),
        ([timedelta(hours=30), time(0, 1)], {}, [108_000, 60]),
        ([datetime(1900, 1, 1, 6), datetime(1900, 3, 1), time(0, 1)], {}, [108_000, 61 * 86_400, 60]),
    ],
)
def test_cells_keep_their_values(read, cells, options, values):
    assert read(column(*cells), **options).frame["x"].to_list() == values


def features_of(content, folder, features, **options):
    (path := folder / "rows").write_bytes(content)
    asked = ReadOptions(**options)
    return list(read_features(open_table(path, asked), features, [], asked))


def test_errors_of_formulas_are_counted_by_column(read, tmp_path):
    rows = [["#NUM!", "#NUM!", "#NUM!"], ["Ayr", 1, 1], ["#N/A", "#DIV/0!", 2], ["#WOW!", "#REF!", 3]]
    content = workbook(["Sales", "#REF!"], ["town", "area", "age"], *rows, ["Total", "#NUM!", 6])
    table = read(content, header_line=2)
    assert table.frame.rows() == [(None, None, None), ("Ayr", 1, 1), (None, None, 2), ("#WOW!", None, 3)]
    assert messages(table)[0].startswith("rows_dropped: line 7")
    assert messages(table)[1:] == [
        f'error_cells: line 3, column "{name}": a formula\'s error ({errors}) was read as missing ({rows} '
        "like this)"
        for name, errors, rows in [
            ("town", '"#NUM!", "#N/A"', "2 rows"),
            ("area", '"#NUM!", "#DIV/0!", "#REF!"', "3 rows"),
            ("age", '"#NUM!"', "1 row"),
        ]
    ]
    piece = features_of(content, tmp_path, describe_features(table.frame, ["area"]), header_line=2)[0]
    assert len(piece.rows) == 4
    assert [each.message for each in piece.warnings[1:]] == [
        table.warnings[2].message.replace("line 3", "row 0")
    ]


@pytest.mark.parametrize(("dates", "serials"), [(20, 1), (10, 10), (1, 20), (0, 5)])
def test_dates_that_lost_their_format_are_read_when_asked_for(read, refusal, tmp_path, dates, serials):
    content = column(*[date(2024, 1, 2)] * dates, *[45300.75] * serials)
    if dates:
        assert "write 2024-01-09T18:00:00, set types=x:datetime" in refusal(content)
    table = read(content, types=["x:datetime"])
    assert table.frame["x"].to_list() == [datetime(2024, 1, 2)] * dates + [datetime(2024, 1, 9, 18)] * serials
    piece = features_of(content, tmp_path, describe_features(table.frame, ["x"]), types=["x:datetime"])[0]
    assert piece.rows.values[-1, 0] == 1_704_823_200


def test_a_doubtful_cell_is_named_by_its_row(refusal):
    rows = [["a\nb", 1], ["c", 2], ["d", 3], ["e", "12 kg"]]
    assert refusal(workbook([], ["n", "x"], *rows)).startswith('mixed_column: line 6, column "x": "12 kg"')
    assert refusal(column(2.5, "1,234")).startswith('ambiguous_number: line 3: "1,234"')


def test_a_sheet_is_chosen_by_name_or_number_and_never_guessed(read, refusal):
    sheets = {"Empty": [], "Notes": [["note"], ["hello"]], "1": [HEADER, *ROWS]}
    content = workbook(**sheets)
    assert refusal(content).startswith('ambiguous_sheet: the workbook has the sheets "Notes", "1"; set sheet')
    assert [read(content, sheet=sheet).frame.height for sheet in ("notes", "2", "3", "1")] == [1, 1, 3, 3]
    assert refusal(content, sheet="4").startswith("unknown_sheet")
    assert refusal(content, sheet="Empty").startswith("empty_table")
    assert read(workbook(hidden=["Notes"], **sheets)).frame.columns == HEADER


def test_what_is_no_workbook_or_unpacks_too_far_is_refused(refusal, monkeypatch):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("table.csv", "x\n" + "1\n" * 2**20)
    for content in (file.getvalue(), column(1)[:-200], b"\xd0\xcf\x11\xe0" + bytes(600)):
        assert refusal(content).startswith(("unsupported_format", "damaged_file"))
    monkeypatch.setattr(workbook_format, "MAX_WORKBOOK_MB", 1)
    assert "limit of 1 MB" in refusal(file.getvalue())


def test_a_cell_in_the_far_corner_does_not_take_the_memory(refusal):
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.active["A1"], book.active["XFD1048576"] = "x", 1
    book.save(file)
    assert refusal(file.getvalue()).startswith("table_too_large: the sheet has a cell so far")


@pytest.mark.parametrize(
    "content", [workbook(*DRESSED), PLAIN.replace("sold\n", "sold\n,m²,\n").encode() + b"Total,6.734,\n\n"]
)
def test_rows_to_predict_lose_units_and_totals_as_an_upload_does(read, tmp_path, content):
    (path := tmp_path / "rows").write_bytes(content)
    features = describe_features(read(PLAIN).frame, ["area"])
    pieces = list(read_features(open_table(path, ReadOptions()), features, ["town"], ReadOptions()))
    assert [value for piece in pieces for value in piece.rows.values[:, 0]] == [1.234, 2.5, 3]
    assert sum("was left out" in warning.message for warning in pieces[0].warnings) == 2
    assert list(tmp_path.iterdir()) == [path]


def test_gzip_stops_at_the_limit(tmp_path):
    (packed := tmp_path / "packed").write_bytes(gzip.compress(bytes(2**23)))
    with pytest.raises(TooLarge, match="limit of 2 MB"):
        unpack(packed, tmp_path / "plain", 2)
    assert (tmp_path / "plain").stat().st_size <= 2**21


def test_a_server_takes_workbooks_and_gzip_around_any_format(service, prices, houses):
    rows, path = houses.head(20), f"/predictors/{prices}/predict"
    book = workbook(Notes=[["note"]], Houses=[rows.columns, *rows.rows()])
    files = [book, *map(gzip.compress, [book, *(save(rows) for save in FORMATS.values())])]
    expected = pl.read_csv(service.api.post(path, content=FORMATS["csv"](rows)).content)["lower"].to_list()
    for file in files:
        assert ok(service.api.post("/datasets?sheet=2", content=file))["rows"] == 20
        answer = ok(service.api.post(f"{path}?sheet=2", content=file, headers={"Accept": "application/json"}))
        assert [result["lower"] for result in answer["results"]] == pytest.approx(expected)
    assert "cut short" in problem(service.api.post("/datasets", content=files[1][:-9]), 422, "damaged_file")

    answer = service.api.post(path, content=FORMATS["csv"](rows) + b"," * (rows.width - 1))
    assert "empty_row" in [warning["code"] for warning in json.loads(answer.headers["giveortake-warnings"])]


def test_no_name_cell_or_label_is_exported_as_a_formula(service):
    frame = pl.DataFrame({"@x": [row % 7 for row in range(80)], "=note": "+A1", "y": ["=1+1", "-A1"] * 40})
    dataset = service.upload(frame)
    service.calibrate(name="formulas", dataset=dataset, target="y", model={"estimator": "logistic"})
    exports = [
        service.api.get(f"/datasets/{dataset}/file"),
        service.api.post("/predictors/formulas/predict?keep=%3Dnote&keep=y", content=FORMATS["csv"](frame)),
    ]
    for export in exports:
        cells = pl.read_csv(export.raise_for_status().content, has_header=False).to_numpy().ravel()
        assert "'+A1" in cells
        assert not [cell for cell in cells if cell and cell[0] in "=+-@"]
