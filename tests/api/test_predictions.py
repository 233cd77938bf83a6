import pytest

from tests.service import codes, problem


def test_an_answer_has_the_documented_shape(service, prices, house):
    answer = service.predict(prices, [house])
    (result,) = answer.pop("results")
    assert answer == {
        "predictor": prices,
        "version": 1,
        "confidence": 0.9,
        "guarantee": {"coverage": 0.9, "scope": "marginal", "assumes": "exchangeability"},
        "warnings": [],
    }
    radius = service.describe(prices)["quantiles"]["0.9"]
    centre = result["prediction"]
    assert result == {"prediction": centre, "lower": centre - radius, "upper": centre + radius}


def test_arrays_extra_columns_and_letter_case_change_nothing(service, prices, house):
    shouted = {name.upper(): value for name, value in house.items()}
    rows = [house, list(house.values()), house | {"id": 7, "price": 1}, shouted]
    first, *others = service.predict(prices, rows)["results"]
    assert others == [first] * 3


def test_more_confidence_never_narrows(service, prices, house):
    levels = (0.01, 0.5, 0.8, 0.9, 0.975, 0.99)
    uppers = [service.predict(prices, [house], confidence=level)["results"][0]["upper"] for level in levels]
    assert uppers == sorted(set(uppers))


def test_a_large_request_gives_each_row_its_own_answer(service, prices, house):
    rows = [house | {"area": 30 + index % 170} for index in range(20_400)]
    results = service.predict(prices, rows)["results"]
    assert results == service.predict(prices, rows[:170])["results"] * 120


def test_no_rows_give_no_results(service, prices):
    assert service.predict(prices, [])["results"] == []


@pytest.mark.parametrize(
    ("change", "warned"),
    [
        ({"town": "Crewe"}, ["unseen_category"]),
        ({"town": "None"}, []),
        ({"area": 5000}, ["outside_training_range"]),
        ({"area": None, "town": None, "sold": None}, []),
    ],
)
def test_unfamiliar_values_are_answered_with_their_warning(service, prices, house, change, warned):
    answer = service.predict(prices, [house | change])
    assert codes(answer) == warned
    assert answer["results"][0]["lower"] < answer["results"][0]["upper"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"confidence": 90}, "confidence: must lie strictly between 0 and 1, not 90; for 90% send 0.9"),
        ({"confidence": 1}, "confidence: must lie strictly between 0 and 1, not 1"),
        ({"confidence": 0}, "confidence: must lie strictly between 0 and 1, not 0"),
        ({"confidence": "high"}, "confidence: should be a valid number"),
        ({"confidense": 0.9}, 'did you mean "confidence"?'),
        ({"version": 10**30}, "version"),
    ],
)
def test_a_wrong_option_is_named(service, prices, house, options, words):
    assert words in problem(service.ask(prices, [house], **options), 422, "invalid_request")


@pytest.mark.parametrize(
    ("row", "code", "words"),
    [
        ({"arae": 1, "town": "Ayr", "sold": None}, "missing_column", 'row 1 has no column "area"'),
        ({"area": "big", "town": "Ayr", "sold": None}, "invalid_value", 'row 1, column "area": "big"'),
        ([1, "Ayr"], "invalid_row", "row 1 has 2 values"),
        (7, "invalid_row", "row 1 is 7"),
        ([1.7e308, "Ayr", None], "non_finite_prediction", "row 1"),
    ],
)
def test_a_wrong_row_is_named(service, prices, house, row, code, words):
    assert words in problem(service.ask(prices, [house, row]), 422, code)


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        (b"", 400, "must be JSON"),
        (b'{"rows": [[NaN, null, null]]}', 400, "send null"),
        (b'{"rows": [[1, "\xff", null]]}', 400, "UTF-8"),
        (b'{"rows": [[1e999, null, null]]}', 422, "row 0"),
        (b'{"rows": [[1, "\\ud800", null]]}', 400, "must be JSON"),
        (b'{"rows": {"area": 1}}', 422, "rows"),
        (b"[]", 422, "the body"),
        (b"{}", 422, "rows is required"),
        pytest.param(
            b'{"rows": ' + b"[" * 100_000 + b"]" * 100_000 + b"}", 422, "nested too deeply", id="deep"
        ),
    ],
)
def test_a_wrong_body_is_named(service, prices, body, status, words):
    response = service.api.post(f"/predictors/{prices}/predict", content=body)
    assert response.status_code == status
    assert words in response.json()["detail"]


def test_an_unknown_predictor_suggests_the_nearest(service, prices, house):
    assert f'did you mean "{prices}"?' in problem(
        service.ask(f"{prices}s", [house]), 404, "unknown_predictor"
    )
    assert "it has 1" in problem(service.ask(prices, [house], version=2), 404, "unknown_version")
