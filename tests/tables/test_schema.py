import pytest
from pydantic import ValidationError

from service_core.errors import Invalid
from service_core.tables.options import ReadOptions
from service_core.tables.schema import find_column


@pytest.mark.parametrize(("name", "found"), [("x", "x"), ("X", "X"), (" X ", "X"), ("PRICE ", "price")])
def test_a_column_is_found_by_its_closest_spelling(name, found):
    assert find_column(name, ["x", "X", "price"]) == found


def test_a_misspelt_column_gets_a_suggestion():
    with pytest.raises(Invalid) as caught:
        find_column("prize", ["carat", "price"])
    assert caught.value.code == "unknown_column"
    assert caught.value.detail == 'column "prize" is not in this dataset; did you mean "price"?'


def test_a_name_that_fits_two_columns_finds_neither():
    with pytest.raises(Invalid):
        find_column("AB", ["ab", "Ab"])


@pytest.mark.parametrize(
    "options", [{"encoding": "klingon"}, {"encoding": "zip"}, {"types": ["zip"]}, {"types": ["zip:text"]}]
)
def test_a_wrong_option_is_refused(options):
    with pytest.raises(ValidationError, match="is not"):
        ReadOptions(**options)
