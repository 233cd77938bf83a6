"""What a statistic's text means, and how a wrong one is refused."""

from datetime import datetime

import numpy as np
import polars as pl
import pytest

from service_core.errors import Invalid
from tests.bootstrap.running import bootstrap, codes, work_of

X, Y = np.array([1.0, 2, 4, 8, 0, -3]), np.array([3.0, 1, 4, 1, 5, 9])
TABLE = pl.DataFrame(
    {
        "x": X,
        "y": Y,
        "Net Pay": 10 * X,
        "rent and rates": Y + 1,
        "2020 sales": Y + 2,
        "Sepal.Length": Y + 3,
        "a`b (%)": Y + 4,
        "union": ["yes", "no", "yes", "no", "it's", "no"],
        "guess": ["yes", "yes", "yes", "no", "maybe", "maybe"],
        "member": [True, False, True, True, False, False],
        "day": [datetime(2024, 1, day) for day in range(1, 7)],
        "gappy": [1.0, None, 3, np.nan, 5, 7],
        "endless": [1.0, 2, np.inf, 4, 5, 6],
    }
)


def value(text):
    return work_of(TABLE, statistics=[text]).estimand.whole().values[0, 0]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("mean(x) - 2 - 3 * 4 / 2 / 3", -2),
        ("-mean(x)^2 + 2^3^2 + 2^-1", 508.5),
        ("exp(log(abs(-MEAN(x)))) * 1e1 + .5", 20.5),
        ("sqrt(mean((y - x)^2))", np.sqrt(np.mean((Y - X) ** 2))),
        ("mean(net pay) + mean(`Net Pay`)", 40),
        ("sum(rent and rates where 2020 sales > 6 and x < 0)", 10),
        ("min(Sepal.Length) + min(`a``b (%)`)", 9),
        ('mean(x where union == "yes") - mean(x where "no" == union)', 2.5 - 7 / 3),
        ("sum(y where union == 'it''s')", 5),
        ("mean(union == guess) + mean(member) + mean(x >= 2)", 1.5),
        ("count(where not member and x > 0 or y == 9)", 2),
        ("count(where member == true) + count(union where member != TRUE) + count()", 12),
        ('sum(x where day >= "2024-01-03" and day < 2024-01-05)', 12),
        ("mean(log(x) where x > 0)", np.log(64) / 4),
        ("count(where x > 0 and log(x) > 1)", 2),
        ("quantile(y where x > 0, 1/2) + quantile(y, 1 where x > 0)", 6),
        ("mean(gappy) + count(gappy)", 8),
        ("mean(x) / mean(gappy)", 0.5 / 4),
        ("mean(gappy where x == 1) + mean(y where x == 2)", 2),
    ],
)
def test_a_text_means_what_it_reads_as(text, expected):
    assert value(text) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("text", "code", "words"),
    [
        ("", "invalid_statistic", "at character 0, expected a number"),
        ("mean(x", "invalid_statistic", 'at character 6, expected an operator, "," or ")" after "mean(x"'),
        ("mean(x) ** 2", "invalid_statistic", "write ^"),
        ("mean(x where y = 1)", "invalid_statistic", "write =="),
        ("mean(`x)", "invalid_statistic", "at character 5, the quote ` is never closed"),
        ("mean(0 < x < 2)", "invalid_statistic", "do not chain"),
        ("meen(x)", "unknown_function", 'did you mean "mean"?'),
        ("mean(sqr(x))", "unknown_function", 'did you mean "sqrt"?'),
        ("mean(net pai)", "unknown_column", 'did you mean "Net Pay"?'),
        ("mean(x where union == 'yess')", "unknown_category", 'did you mean "yes"?'),
        ("mean(union)", "invalid_statistic", '"union" holds categories'),
        ("mean(union > 'no')", "invalid_statistic", '"union" holds categories'),
        ("mean(day)", "invalid_statistic", '"day" holds dates'),
        ("mean(day > 'soon')", "invalid_statistic", "not an ISO date"),
        ("mean('x')", "invalid_statistic", "backticks"),
        ("mean(x where y)", "invalid_statistic", "expected a condition"),
        ("mean(x) + y", "invalid_statistic", '"y" can stand only inside an aggregate'),
        ("mean(x) > 1", "invalid_statistic", "only inside an aggregate"),
        ("mean(x - mean(x))", "invalid_statistic", "inside another aggregate"),
        ("1 + 2", "invalid_statistic", "needs an aggregate"),
        ("corr(x)", "invalid_statistic", "takes 2 arguments, not 1"),
        ("count(x > 0)", "invalid_statistic", "count(where x > 0)"),
        ("quantile(x, 90)", "invalid_statistic", "from 0 to 1, not 90"),
        ("quantile(x, y)", "invalid_statistic", "a fixed number"),
        ("eigenvalue(2, x, y)", "invalid_statistic", "whole number from 0 to 1"),
        ("mean(log(x))", "not_finite", 'row 4, where "x" is 0.0'),
        ("mean(1 / (1 / x))", "not_finite", "row 4"),
        ("mean(endless)", "not_finite", "row 2"),
        ("sd(x where y == 9)", "too_few_rows", "its filter leaves 1"),
        ("mean(x)" + " " * 1000, "invalid_statistic", "1,000 characters"),
        ("(" * 400 + "mean(x)" + ")" * 400, "invalid_statistic", "50 deep"),
        ("mean(x" + "+x" * 400 + ")", "invalid_statistic", "50 deep"),
        ("mean(" + "-" * 900 + "x)", "invalid_statistic", "50 deep"),
    ],
    ids=lambda part: part[:30],
)
def test_a_wrong_text_is_explained(text, code, words):
    with pytest.raises(Invalid) as raised:
        work_of(TABLE, statistics=["mean(x)", text])
    assert raised.value.code == code
    assert raised.value.detail.startswith("statistics.1: ")
    assert words in raised.value.detail


def test_the_stated_depth_is_allowed():
    assert value("(" * 48 + "mean(x)" + ")" * 48) == 2


def test_too_many_sums_are_refused():
    wide = f"eigenvalue(0{', x' * 20})"
    with pytest.raises(Invalid, match="for 10,000 rows the limit is 10,000"):
        work_of(pl.DataFrame({"x": np.arange(10_000)}), statistics=[wide] * 50)


def test_random_text_gives_a_result_or_is_invalid():
    random = np.random.default_rng(0)
    leaves = [*TABLE.columns, "x", "y", "0", "1", ".5", "1e999", "'yes'", "''", "true", "2024-01-03", "é²"]
    signs = ["+", "-", "*", "/", "^", "==", "<", "and", "or", ",", "where"]
    calls = ["mean", "count", "sum", "sd", "corr", "quantile", "eigenvalue", "max", "log", "not", "-", ""]

    def grown(depth):
        form = random.integers(3) if depth else 0
        if form == 1:
            return f"{grown(depth - 1)} {random.choice(signs)} {grown(depth - 1)}"
        return f"{random.choice(calls)}({grown(depth - 1)})" if form else random.choice(leaves)

    answered = 0
    for _ in range(1_000):
        text = f"{random.choice(calls)}({grown(3)})"
        if random.random() < 0.3:
            at = random.integers(len(text))
            text = text[:at] + random.choice([*"()`'\"\\,.\n\0٣", ""]) + text[at + 1 :]
        try:
            bootstrap(TABLE, statistics=[text], replicates=40)
        except Invalid:
            continue
        answered += 1
    assert answered > 50


@pytest.mark.parametrize("resampling", ["rows", {"scheme": "strata", "column": "member"}])
def test_gaps_in_one_statistic_change_no_other(resampling):
    texts = ["sum(gappy)", "sum(x)", "median(gappy)", "sum(x)"]
    together = bootstrap(TABLE, statistics=texts, resampling=resampling)
    for text, estimate in zip(texts, together["estimates"], strict=True):
        alone = bootstrap(TABLE, statistics=[text], resampling=resampling)
        assert estimate | {"name": text} == alone["estimates"][0]
        assert (alone["rows"], "rows_dropped" in codes(alone)) == (
            (4, True) if "gappy" in text else (6, False)
        )
    assert together["rows"] == 6
    assert together["warnings"][0]["message"].startswith("2 of 6 rows lack a value")
    assert together["estimates"][3]["name"] == "sum(x) (2)"
