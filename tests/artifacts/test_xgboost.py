import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from service_core.errors import Invalid
from service_core.models.artifacts import ubjson
from tests.artifacts.serving import (
    outcomes_of_damage,
    own_answers,
    refusal,
    served,
    stored,
    task,
    with_bytes_changed,
)

xgboost = pytest.importorskip("xgboost")

QUICK = {"n_estimators": 6, "max_depth": 4, "n_jobs": 1, "enable_categorical": True}
DROPOUT = {"booster": "dart", "rate_drop": 0.5, "one_drop": 1}
FORESTS = {"num_parallel_tree": 3, "subsample": 0.7}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.json"


def fitted(path, name, table=None, **params):
    features, targets = task(name)
    kind = xgboost.XGBRegressor if name == "amount" else xgboost.XGBClassifier
    estimator = kind(**QUICK | params).fit(features if table is None else table, targets)
    estimator.save_model(path)
    return estimator


def assert_same(path, estimator, table):
    assert_allclose(served(path, table), own_answers(estimator, table), rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("suffix", [".json", ".ubj"])
@pytest.mark.parametrize("name", ["amount", "two", "many"])
def test_real_tables_match_xgboost(path, name, suffix):
    path = path.with_suffix(suffix)
    estimator, table = fitted(path, name), task(name)[0]
    assert_same(path, estimator, table)
    assert_allclose(served(path, table.iloc[:, ::-1]), served(path, table))
    assert stored(path).signature.labels is None


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("amount", {"objective": "reg:absoluteerror"}),
        ("amount", {"objective": "reg:squaredlogerror"}),
        ("amount", {"objective": "reg:pseudohubererror"}),
        ("amount", {"objective": "reg:quantileerror", "quantile_alpha": 0.9}),
        ("amount", {"objective": "count:poisson"}),
        ("amount", {"objective": "reg:gamma"}),
        ("amount", {"objective": "reg:tweedie", "base_score": 3}),
        ("amount", DROPOUT),
        ("amount", FORESTS),
        ("amount", {"gamma": 1e9}),
        ("two", {"objective": "reg:logistic"}),
        ("two", {"objective": "multi:softprob", "num_class": 2}),
        ("two", {"base_score": 0.1, "max_cat_to_onehot": 10}),
        ("many", {"objective": "multi:softmax"}),
        ("many", DROPOUT | FORESTS),
    ],
    ids=str,
)
def test_objectives_and_boosters_match_xgboost(path, name, params):
    assert_same(path, fitted(path, name, **params), task(name)[0])


@pytest.mark.parametrize("objective", ["reg:logistic", "binary:logistic"])
def test_a_regressor_of_shares_stays_a_regression(path, objective):
    table, amounts = task("amount")
    estimator = xgboost.XGBRegressor(objective=objective, **QUICK).fit(table, amounts / amounts.max())
    estimator.save_model(path)
    assert_same(path, estimator, table)


def test_raw_logits_become_probabilities(path):
    table = task("two")[0]
    margins = fitted(path, "two", objective="binary:logitraw").predict(table, output_margin=True)
    assert_allclose(served(path, table)[:, 1], expit(margins), rtol=1e-5)


@pytest.mark.parametrize("params", [{}, FORESTS, DROPOUT], ids=str)
def test_early_stopping_matches_the_wrapper(path, params):
    table, classes = task("many")
    estimator = xgboost.XGBClassifier(**QUICK | params | {"n_estimators": 30}, early_stopping_rounds=3)
    estimator.fit(table, classes, eval_set=[(table, np.roll(classes, 60))], verbose=False).save_model(path)
    assert estimator.best_iteration + 1 < estimator.get_booster().num_boosted_rounds()
    assert_same(path, estimator, table)


def test_pruned_trees_and_values_on_a_split_match_xgboost(path):
    values = task("amount")[0].select_dtypes("number").to_numpy() / 7
    estimator = fitted(path, "amount", values, tree_method="exact", gamma=1, enable_categorical=False)
    trees = json.loads(path.read_text())["learner"]["gradient_booster"]["model"]["trees"]
    assert any(tree["tree_param"]["num_deleted"] != "0" for tree in trees)
    assert {each.name for each in stored(path).signature.inputs} == {None}
    rows = []
    for tree in trees:
        for column, split in zip(
            tree["split_indices"][:3], np.float32(tree["split_conditions"]), strict=False
        ):
            halfway = (float(split) + float(np.nextafter(split, -np.inf))) / 2
            for value in (split, halfway, np.nextafter(halfway, -np.inf), np.nextafter(halfway, np.inf)):
                rows.append(values[:20].copy())
                rows[-1][:, column % values.shape[1]] = value
    assert_same(path, estimator, np.concatenate(rows))


@pytest.mark.parametrize(
    "categories", [[300, -5, 70_000, 2], ["z", "a b", "M", "10"], np.uint8([200, 3, 9, 1])]
)
def test_categories_are_sent_by_name_and_an_unseen_one_goes_as_an_unknown_code(path, categories):
    codes = np.random.default_rng(0).integers(-1, 4, 400)
    table = pd.DataFrame({"kind": pd.Categorical.from_codes(codes, categories)})
    estimator = xgboost.XGBRegressor(**QUICK).fit(table, np.array([5, 1, 9, 2, 7])[codes])
    for saved in (path, path.with_suffix(".ubj")):
        estimator.save_model(saved)
        assert stored(saved).signature.inputs[0].levels == tuple(map(str, categories))
        assert_same(saved, estimator, table)
    unknown = xgboost.DMatrix([[4]], feature_names=["kind"], feature_types=["c"], enable_categorical=True)
    assert_allclose(served(path, {"kind": ["77"]})[0], estimator.get_booster().predict(unknown), rtol=1e-5)


def test_codes_without_names_are_numbers(path):
    table = task("amount")[0][["Home", "Amount"]]
    codes = np.column_stack([table["Home"].cat.codes.replace(-1, np.nan), table["Amount"]])
    assert_same(path, fitted(path, "amount", codes, feature_types=["c", "q"]), codes)
    with pytest.raises(Invalid, match='column "Home": "rent" is not a number'):
        served(path, table)


def test_categories_beyond_ascii_are_right_or_refused(path):
    table = pd.DataFrame({"town": pd.Categorical(["Évry", "Ayr", "Łódź"] * 400)})
    estimator = fitted(path, "amount", table)
    if json.loads(path.read_text())["version"] < [3, 4]:
        assert "garbles categories" in refusal(path)
    else:
        assert_same(path, estimator, table)


@pytest.mark.parametrize(
    ("name", "params", "reason"),
    [
        ("amount", {"booster": "gblinear", "max_depth": None}, "gblinear"),
        ("amount", {"objective": "survival:cox"}, "survival:cox"),
        ("amount", {"objective": "reg:quantileerror", "quantile_alpha": [0.1, 0.9]}, "more than one target"),
        ("two", {"objective": "binary:hinge"}, "binary:hinge"),
        ("two", {"objective": "rank:pairwise"}, "rank:pairwise"),
        ("two", {"objective": "reg:squarederror"}, "it is a classifier"),
        ("many", {"multi_strategy": "multi_output_tree"}, "leaves are vectors"),
        ("amount", {"n_estimators": 0}, "no trees"),
    ],
)
def test_what_would_be_misread_is_refused(path, name, params, reason):
    fitted(path, name, task(name)[0].select_dtypes("number"), **params, enable_categorical=False)
    assert refusal(path).startswith("unsupported_model")
    assert reason in refusal(path)


@pytest.mark.parametrize("place", ["gradient_booster", "model"])
def test_dropouts_weights_count_where_later_versions_keep_them(path, place):
    estimator, document = fitted(path, "amount", **DROPOUT), json.loads(path.read_text())
    booster = document["learner"]["gradient_booster"]
    forest = booster.get("gbtree", booster)["model"]
    weights = booster.get("weight_drop") or forest.pop("weight_drop")
    booster = document["learner"]["gradient_booster"] = {"name": "gbtree", "model": forest}
    (forest if place == "model" else booster)["weight_drop"] = weights
    path.write_text(json.dumps(document))
    assert_same(path, estimator, task("amount")[0])


def test_other_json_and_other_versions_are_named(path):
    fitted(path, "amount")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"version": [4, 0, 0]}))
    assert "version 4.0.0 saved it" in refusal(path)
    path.write_text('{"name": "tree", "tree_info": []}')
    assert "`save_model`" in refusal(path)


@pytest.mark.parametrize("value", [-7, 10**6, 2**40])
@pytest.mark.parametrize(
    "field",
    [
        "left_children",
        "right_children",
        "split_indices",
        "split_type",
        "categories_nodes",
        "categories_sizes",
    ],
)
def test_an_index_out_of_range_is_damage(path, field, value):
    fitted(path, "two", n_estimators=1)
    document = json.loads(path.read_text())
    document["learner"]["gradient_booster"]["model"]["trees"][0][field][0] = value
    path.write_text(json.dumps(document))
    assert refusal(path).startswith("damaged_model")


@pytest.mark.parametrize(("suffix", "alphabet"), [(".json", b"0129-,"), (".ubj", b"\0\1\2\x7f\xffL[")])
def test_cut_or_altered_files_never_crash(path, suffix, alphabet):
    path = path.with_suffix(suffix)
    fitted(path, "many", n_estimators=1, max_depth=2)
    content = path.read_bytes()
    assert "damaged_model" in outcomes_of_damage(path, [*with_bytes_changed(content, 300, alphabet), content])
    assert outcomes_of_damage(path, (content[:end] for end in range(9, len(content), 37))) == {
        "damaged_model"
    }


def test_ubjson_matches_xgboosts_json(path):
    fitted(path, "two").save_model(path.with_suffix(".ubj"))
    expected = json.loads(path.read_text(), parse_float=lambda text: float(np.float32(text)))
    assert ubjson.loads(path.with_suffix(".ubj").read_bytes()) == expected
