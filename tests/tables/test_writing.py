import csv
import json
from datetime import date, datetime, timedelta
from decimal import Decimal

import polars as pl
import pytest

from service_core.tables.writing import WRITERS


@pytest.fixture
def written(tmp_path):
    def written(form, *pieces):
        writer = WRITERS[form](path := tmp_path / form)
        for piece in pieces:
            writer.add(pl.DataFrame(piece))
        writer.finish({"rows": 1})
        return path

    return written


def lines(path):
    return list(csv.reader(path.open(newline="")))


def test_no_text_starts_a_formula_and_numbers_stay_numbers(written):
    formulas = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", "\r=1", "  =1", "-1e3*A1", "\uff1d1"]
    harmless = ["-5", "-0.5e-3", "+41", "-1,5", "-", "007", "a=b"]
    header, *rows = lines(written("csv", {"=name": formulas + harmless, "*": -1.5}))
    assert header == ["'=name", "*"]
    assert rows == [[text, "-1.5"] for text in [f"'{text}" for text in formulas] + harmless]


@pytest.mark.parametrize(
    "cells", [[[], ['a"', "b"]], [[[]], [[1.5, None]]], [[], [{"label": "a", "p": 0.5}]], [None, [True]]]
)
def test_nested_cells_survive_a_first_piece_that_shows_no_type(written, cells):
    pieces = [{"x": [cell]} for cell in cells]
    assert [
        json.loads(text or "null") for (text, *_) in [r or [""] for r in lines(written("csv", *pieces))][1:]
    ] == cells
    assert [row["x"] for row in json.loads(written("json", *pieces).read_text())["results"]] == cells
    for form, read in (
        ("parquet", pl.read_parquet),
        ("arrow", pl.read_ipc),
        ("arrow_stream", pl.read_ipc_stream),
    ):
        assert read(written(form, *pieces))["x"].to_list() == cells


def test_kept_columns_of_any_plain_type_can_be_written(written):
    row = [b"\x01", date(2024, 1, 2), datetime(2024, 1, 2, 3), timedelta(seconds=5), Decimal("1.50"), None]
    frame = pl.DataFrame([row], orient="row")
    frame = frame.with_columns(zoned=pl.nth(2).dt.replace_time_zone("Asia/Tokyo"))
    texts = [
        "01",
        "2024-01-02",
        "2024-01-02T03:00:00",
        "PT5S",
        "1.50",
        "",
        "2024-01-02T03:00:00.000000+09:00",
    ]
    assert lines(written("csv", frame))[1] == texts
    assert [
        cell or "" for cell in json.loads(written("json", frame).read_text())["results"][0].values()
    ] == texts
    assert pl.read_parquet(written("parquet", frame)).equals(frame)
