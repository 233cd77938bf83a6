import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from service_core.errors import Invalid
from tests.artifacts.serving import (
    outcomes_of_damage,
    own_answers,
    refusal,
    served,
    stored,
    task,
    with_bytes_changed,
)

try:
    import lightgbm
except OSError:
    pytest.skip("LightGBM needs the system's OpenMP library, libgomp", allow_module_level=True)

QUICK = {"n_estimators": 6, "n_jobs": 1, "verbose": -1, "min_data_per_group": 5, "cat_smooth": 1}
FOREST = {"boosting_type": "rf", "subsample": 0.6, "subsample_freq": 1}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.txt"


def fitted(path, name, table=None, targets=None, fit=None, **params):
    kind = lightgbm.LGBMRegressor if name == "amount" else lightgbm.LGBMClassifier
    table, targets = task(name)[0] if table is None else table, task(name)[1] if targets is None else targets
    estimator = kind(**QUICK | params).fit(table, targets, **fit or {})
    estimator.booster_.save_model(path)
    return estimator


def assert_same(path, estimator, table):
    assert_allclose(served(path, table), own_answers(estimator, table), rtol=1e-12, atol=1e-14)


@pytest.mark.parametrize(
    ("name", "params"),
    [
        *((name, params) for name in ("amount", "two", "many") for params in ({}, FOREST)),
        *(
            ("amount", {"objective": objective})
            for objective in ("l1", "huber", "fair", "quantile", "mape", "poisson", "gamma", "tweedie")
        ),
        ("amount", {"reg_sqrt": True}),
        ("amount", {"objective": "quantile", "reg_sqrt": True}),
        ("amount", {"objective": "poisson", "reg_sqrt": True}),
        ("amount", {"boosting_type": "dart", "drop_rate": 0.5, "skip_drop": 0}),
        ("amount", {"min_child_samples": 5_000}),
        ("two", {"sigmoid": 0.3}),
        ("two", FOREST | {"sigmoid": 2.5}),
        ("two", {"use_missing": False}),
        ("two", {"zero_as_missing": True}),
    ],
    ids=str,
)
def test_real_tables_match_lightgbm(path, name, params):
    assert_same(path, fitted(path, name, **params), task(name)[0])


def test_cross_entropy_is_a_regression_of_shares(path):
    table, amounts = task("amount")
    assert_same(path, fitted(path, "amount", table, amounts / amounts.max(), objective="xentropy"), table)


def test_one_against_all_is_scaled_to_add_up(path):
    table = task("many")[0]
    own = fitted(path, "many", objective="multiclassova", sigmoid=1.7).predict_proba(table)
    assert_allclose(served(path, table), own / own.sum(axis=1, keepdims=True), rtol=1e-12)


def test_early_stopping_matches_the_wrapper(path):
    table, classes = task("many")
    stopping = [lightgbm.early_stopping(3, verbose=False)]
    fit = {"eval_X": table, "eval_y": np.roll(classes, 60), "callbacks": stopping}
    estimator = fitted(path, "many", fit=fit, n_estimators=50)
    assert estimator.best_iteration_ < 47
    assert_same(path, estimator, table)


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@pytest.mark.parametrize("params", [{}, {"zero_as_missing": True}, {"use_missing": False}], ids=str)
def test_gaps_zeros_and_values_on_a_split_match_lightgbm(path, params):
    generator = np.random.default_rng(0)
    values = generator.integers(-3, 4, (600, 2)) / 10
    values[:60, 0] = np.nan
    amounts = (np.nan_to_num(values, nan=0.2) + 5 * (values == 0)).sum(axis=1)
    estimator = fitted(path, "amount", values, amounts, min_child_samples=2, **params)
    assert {each.name for each in stored(path).signature.inputs} == {None}
    splits = np.unique(np.float64(" ".join(re.findall(r"\nthreshold=(.*)", path.read_text())).split()))
    splits = splits[np.abs(splits) < 1]
    edges = [*splits, *np.nextafter(splits, 1), *np.nextafter(splits, -1), 0, 1e-40, -1e-40, np.nan]
    assert_same(path, estimator, np.array([(first, second) for first in edges for second in edges]))


def test_a_tree_deeper_than_a_word_has_bits_matches_lightgbm(path):
    table = pd.DataFrame(np.eye(80).repeat(3, axis=0)).add_prefix("x")
    params = {"num_leaves": 80, "min_child_samples": 1, "min_data_in_bin": 1, "n_estimators": 1}
    assert_same(path, fitted(path, "amount", table, np.arange(240) // 3 * 1.0, **params), table)


def mixed_table():
    generator = np.random.default_rng(0)
    codes = generator.integers(-1, 4, (3, 800))
    table = pd.DataFrame(
        {
            "rooms": generator.integers(0, 6, 800),
            "home town": pd.Categorical.from_codes(codes[0], ["Łódź", "Ayr", "a=b", "Bath Spa"]),
            "grade": pd.Categorical.from_codes(codes[1], ["low", "fair", "good", "top"], ordered=True),
            "sold": generator.random(800) > 0.5,
            "constant": pd.Categorical(["same"] * 800),
            "zone": pd.Categorical.from_codes(codes[2], [30, -1, 7, 1_000]),
        }
    )
    return table, np.array([5, 1, 9, 2, 0])[codes].sum(axis=0) + table["rooms"] + table["sold"]


@pytest.mark.parametrize("declared", ["auto", ["rooms", "home town", "zone"], ["grade"], []], ids=str)
def test_named_ordered_unseen_and_missing_categories_match_lightgbm(path, declared):
    table, amounts = mixed_table()
    estimator = fitted(path, "amount", table, amounts, {"categorical_feature": declared})
    assert_same(path, estimator, table)
    for name, new in {"home town": "Hull", "grade": "rare", "zone": 2}.items():
        table[name] = table[name].cat.add_categories(new).mask(table.index % 3 == 0, new)
    assert_same(path, estimator, table)


def test_codes_sent_for_named_categories_are_refused(path):
    fitted(path, "many")
    table = task("many")[0]
    with pytest.raises(Invalid, match=r'column "island" holds "2", .* and not their codes'):
        served(path, table.assign(island=table["island"].cat.codes))


def test_categories_that_two_columns_could_own_are_refused(path):
    codes = np.random.default_rng(0).integers(0, 3, (2, 1_200))
    size = pd.Categorical.from_codes(codes[0], [1, 2, 3], ordered=True)
    fitted(path, "amount", pd.DataFrame({"size": size, "rooms": codes[1]}))
    assert "does not say which column has the categories 1, 2, 3" in refusal(path)


def test_codes_without_names_are_numbers(path):
    table = task("amount")[0][["Home", "Amount"]]
    codes = table.assign(Home=table["Home"].cat.codes * 40)
    estimator = fitted(path, "amount", codes, fit={"categorical_feature": ["Home"]})
    assert_same(path, estimator, pd.concat([codes, codes + 1]))
    with pytest.raises(Invalid, match='column "Home": "rent" is not a number'):
        served(path, table)


@pytest.mark.parametrize(
    ("params", "reason"),
    [
        ({"linear_tree": True}, "linear_tree"),
        ({"objective": "cross_entropy_lambda"}, "cross_entropy_lambda"),
        ({"objective": lambda guess, rows: (guess - rows.get_label(), np.ones(len(guess)))}, "custom"),
        ({"objective": "lambdarank"}, "lambdarank"),
    ],
)
def test_what_would_be_misread_is_refused(path, params, reason):
    table, classes = task("two")
    rows = lightgbm.Dataset(table, classes, group=[len(table)])
    lightgbm.train({"verbose": -1, "num_threads": 1} | params, rows, 1).save_model(path)
    assert refusal(path).startswith("unsupported_model")
    assert reason in refusal(path)


@pytest.mark.parametrize("value", [-700, 10**6, 2**40])
@pytest.mark.parametrize(
    "field", ["left_child", "right_child", "split_feature", "cat_boundaries", "num_class"]
)
def test_an_index_out_of_range_is_damage(path, field, value):
    fitted(path, "two", n_estimators=1)
    path.write_text(re.sub(rf"\n{field}=-?\d+", f"\n{field}={value}", path.read_text()))
    assert refusal(path).startswith("damaged_model")


def test_windows_line_ends_change_nothing(path):
    estimator = fitted(path, "many")
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert_same(path, estimator, task("many")[0])


def test_cut_or_altered_files_never_crash(path):
    fitted(path, "amount", *mixed_table(), n_estimators=2, num_leaves=6)
    content = path.read_bytes()
    altered = with_bytes_changed(content, 400, b"0129- \n", content.index(b"end of trees"))
    assert "damaged_model" in outcomes_of_damage(path, [*altered, content])
    cuts = [*range(5, content.index(b"end of parameters"), 41), len(content) - 4]
    assert outcomes_of_damage(path, (content[:end] for end in cuts)) == {"damaged_model"}
