"""Transformers, categories and gaps, against the pipeline's own answers."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn import ensemble, feature_selection, linear_model, naive_bayes, preprocessing, svm, tree
from sklearn.compose import ColumnTransformer, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder

from .scikit_learn_models import artifact_of, assert_same, encoder, fit, own_answers, served, split

AMOUNTS, KINDS = ["a", "b", "count"], ["text", "grade", "flag"]
BOTH_WAYS = pytest.mark.parametrize("raw", [False, True], ids=["compiled", "raw"])


def pick(generator, *options):
    return options[generator.integers(len(options))]


def random_table(generator, count, null, *, new):
    table = pd.DataFrame(
        {
            "a": generator.normal(size=count),
            "b": generator.lognormal(5, 2, count),
            "count": generator.poisson(3, count),
            "text": generator.choice(
                [" x", "y", "null", "é", "new" if new else "y"], count, p=[0.5, 0.3, 0.1, 0.05, 0.05]
            ),
            "grade": generator.choice([2, 10, 30, 7 if new else 2], count),
            "flag": generator.random(count) < 0.3,
            "spare": generator.normal(size=count),
        }
    ).astype({"text": object})
    table.loc[generator.random(count) < 0.1, "a"] = np.nan
    table.loc[generator.random(count) < 0.1, "text"] = null
    return table


def random_scaler(generator):
    return pick(
        generator,
        preprocessing.StandardScaler(
            with_mean=pick(generator, True, False), with_std=pick(generator, True, False)
        ),
        preprocessing.RobustScaler(with_centering=pick(generator, True, False)),
        preprocessing.MinMaxScaler((-1, 3)),
        preprocessing.MaxAbsScaler(),
        "passthrough",
    )


def random_numbers(generator):
    imputer = SimpleImputer(
        strategy=pick(generator, "mean", "median", "constant"),
        fill_value=7,
        add_indicator=pick(generator, True, False),
    )
    then = pick(
        generator,
        preprocessing.PolynomialFeatures(
            pick(generator, 2, 3), interaction_only=pick(generator, True, False)
        ),
        feature_selection.SelectKBest(feature_selection.f_regression, k=2),
        make_union(preprocessing.MaxAbsScaler(), preprocessing.StandardScaler()),
        None,
    )
    return make_pipeline(imputer, make_pipeline(preprocessing.MaxAbsScaler(), then), random_scaler(generator))


def random_categories(generator, null, frames):
    rare = pick(generator, {}, {"min_frequency": 12}, {"max_categories": 2})
    encoders = [
        OneHotEncoder(
            drop=pick(generator, None, "first", "if_binary"),
            handle_unknown=pick(generator, "ignore", "infrequent_if_exist", "warn"),
            sparse_output=not frames,
            **rare,
        ),
        OrdinalEncoder(
            handle_unknown="use_encoded_value", unknown_value=-1, encoded_missing_value=-2, **rare
        ),
        preprocessing.TargetEncoder(target_type="continuous", cv=2),
    ]
    imputer = SimpleImputer(
        strategy="most_frequent",
        missing_values=pick(generator, np.nan, null),
        add_indicator=pick(generator, True, False),
    )
    return make_pipeline(pick(generator, imputer, "passthrough"), pick(generator, encoders[0], *encoders))


@pytest.mark.parametrize("seed", range(24))
def test_random_pipelines_match_scikit_learn(seed):
    generator = np.random.default_rng(seed)
    null, holder, raw = (
        pick(generator, None, np.nan),
        pick(generator, "array", "frame", "frames"),
        seed % 4 == 0,
    )
    training, others = (
        random_table(generator, 120, null, new=False),
        random_table(generator, 80, null, new=True),
    )
    targets = training["count"] + training.grade / 9 + training.text.isna() + 2 * (training.text == "y")

    def selection(names):
        mask = training.columns.isin(names)
        return pick(generator, mask, np.flatnonzero(mask).tolist(), mask if holder == "array" else names)

    columns = ColumnTransformer(
        [
            ("numbers", random_numbers(generator), selection(AMOUNTS + pick(generator, [], ["grade"]))),
            ("categories", random_categories(generator, null, holder == "frames"), selection(KINDS)),
            ("nothing", preprocessing.StandardScaler(), []),
        ],
        remainder=pick(generator, "drop", "passthrough", preprocessing.StandardScaler()),
        sparse_threshold=pick(generator, 0, 1),
        transformer_weights=pick(generator, None, {"numbers": 0.5}),
    )
    last = pick(generator, linear_model.Ridge(), ensemble.ExtraTreesRegressor(3, random_state=0))
    estimator = make_pipeline(columns, preprocessing.Normalizer() if raw else None, last)
    if holder == "frames":
        estimator.set_output(transform="pandas")
    if holder == "array":
        training, others = training.to_numpy(), others.to_numpy()
    artifact, model, rows = served(fit(estimator, training, targets), others)
    assert (artifact.compiled is None) == raw == (model.kind == "pipeline"), artifact.why_not_compiled
    assert_same(model.predict(rows), own_answers(estimator, others))


def towns(transformer, last, *, raw, training=("Ayr", "Bath", "Cork")):
    """A fitted pipeline of one column, which compiles unless `raw`."""
    table = pd.DataFrame({"town": pd.Series(list(training) * 3, dtype=object)})
    obstacle = preprocessing.FunctionTransformer(np.square) if raw else None
    return fit(
        make_pipeline(transformer, obstacle, last), table, np.arange(len(table)) % len(training) * 10.0
    )


def answers(estimator, cells):
    _, model, rows = served(estimator, pd.DataFrame({"town": pd.Series(cells, dtype=object)}))
    return model.predict(rows)[:, 0]


@BOTH_WAYS
def test_a_value_that_one_hot_would_raise_for_is_no_level(raw):
    estimator = towns(OneHotEncoder(sparse_output=False), linear_model.Ridge(), raw=raw)
    assert_same(answers(estimator, ["Derry", None]), [estimator[-1].intercept_] * 2)


@BOTH_WAYS
def test_a_value_that_an_ordinal_encoder_would_raise_for_is_missing(raw):
    estimator = towns(OrdinalEncoder(dtype=int), tree.DecisionTreeRegressor(), raw=raw)
    assert_same(answers(estimator, ["Derry", "Cork"]), [*estimator[-1].predict([[np.nan]]), 20])


@BOTH_WAYS
@pytest.mark.parametrize(
    "last", [linear_model.Ridge(), ensemble.GradientBoostingRegressor(n_estimators=2), svm.SVR()]
)
def test_only_the_rows_that_an_estimator_refuses_get_no_answer(last, raw):
    given = answers(towns(OrdinalEncoder(), last, raw=raw), ["Ayr", "Derry", "Cork", None, "Bath"])
    assert np.isnan(given).tolist() == [False, True, False, True, False]


@BOTH_WAYS
@pytest.mark.parametrize("null", [None, np.nan, ""])
def test_null_is_the_category_that_the_training_rows_wrote_for_it(null, raw):
    one_hot = OneHotEncoder(sparse_output=False)
    estimator = towns(one_hot, tree.DecisionTreeRegressor(), raw=raw, training=["Ayr", null, "Cork"])
    assert answers(estimator, [None, "Ayr", "Cork"]).tolist() == [10, 0, 20]


def test_a_marker_of_missing_text_is_imputed():
    imputing = make_pipeline(SimpleImputer(missing_values="?", strategy="most_frequent"), OneHotEncoder())
    estimator = towns(imputing, linear_model.Ridge(), raw=False, training=["Ayr", "Ayr", "?", "Cork"])
    assert_same(answers(estimator, ["?"]), estimator.predict(pd.DataFrame({"town": ["Ayr"]})))


def test_a_code_past_a_naive_bayes_table_gets_no_answer():
    estimator = naive_bayes.CategoricalNB().fit([[0], [1], [2], [1]], [0, 1, 0, 1])
    _, model, rows = served(estimator, np.array([[1], [9]]))
    assert np.isnan(model.predict(rows)[:, 0]).tolist() == [False, True]


def test_inputs_are_the_columns_that_the_pipeline_reads_as_it_reads_them():
    table = random_table(np.random.default_rng(0), 100, None, new=False)
    columns = make_column_transformer((OneHotEncoder(), [*KINDS, "count"]), ("passthrough", ["count"]))
    artifact = artifact_of(make_pipeline(columns, linear_model.Ridge()).fit(table, table.b))
    assert [(each.name, each.type, each.levels) for each in artifact.signature.inputs] == [
        ("count", "number", None),
        ("text", "category", ("null", "x", "y", "é")),
        ("grade", "category", ("10", "2", "30")),
        ("flag", "number", None),
    ]


def test_frames_that_a_global_setting_made_still_reach_a_second_column_transformer():
    training, targets, others = split("diamonds")
    first = make_column_transformer((preprocessing.StandardScaler(), ["carat"]), (OrdinalEncoder(), ["cut"]))
    second = make_column_transformer(
        (OneHotEncoder(sparse_output=False), ["ordinalencoder__cut"]), remainder="passthrough"
    )
    with sklearn.config_context(transform_output="pandas"):
        estimator = make_pipeline(first, second, linear_model.Ridge()).fit(training, targets)
        expected = own_answers(estimator, others)
    _, model, rows = served(estimator, others)
    assert model.compiled
    assert_same(model.predict(rows), expected)


def test_eighty_columns_take_four_steps():
    estimator = fit(make_pipeline(encoder(), linear_model.Ridge()), *split("ames")[:2])
    assert [step.kind for step in artifact_of(estimator).compiled.steps] == [
        "rescale",
        "lookup",
        "indicate",
        "rescale",
    ]


def test_columns_may_be_chosen_by_pandas_own_objects():
    training, targets, others = split("credit")
    columns = make_column_transformer(
        (SimpleImputer(missing_values=pd.NA), training.select_dtypes("number").columns),
        (OneHotEncoder(handle_unknown="ignore"), training.dtypes == "str"),
    )
    estimator = fit(make_pipeline(columns, tree.DecisionTreeClassifier()), training, targets)
    _, model, rows = served(estimator, others)
    assert model.compiled
    assert_same(model.predict(rows), own_answers(estimator, others))


def test_an_imputer_as_scikit_learn_1_7_saved_it_still_fills():
    estimator = make_pipeline(SimpleImputer(), linear_model.Ridge()).fit([[1], [2], [6]], [1, 2, 9])
    expected = own_answers(estimator, [[np.nan]])
    del estimator[0]._fill_dtype
    _, model, rows = served(estimator, np.array([[np.nan]]))
    assert_same(model.predict(rows), expected)


@pytest.mark.parametrize("last", [linear_model.Ridge(), linear_model.LogisticRegression()])
@pytest.mark.parametrize(
    "options",
    [
        {"handle_unknown": "ignore"},
        {"handle_unknown": "infrequent_if_exist", "min_frequency": 4, "drop": "first"},
    ],
)
def test_a_linear_model_looks_up_the_weights_of_a_wide_category(last, options):
    generator = np.random.default_rng(0)
    towns = [None, *(f"town {number}" for number in range(200))]
    table = pd.DataFrame({"size": generator.normal(size=1_500), "town": generator.choice(towns, 1_500)})
    table = table.astype({"town": object})
    table.loc[1_490:, "town"] = "elsewhere"
    columns = make_column_transformer((OneHotEncoder(**options), ["town"]), remainder="passthrough")
    estimator = fit(make_pipeline(columns, last), table[:1_000], generator.integers(3, size=1_000))
    _, model, rows = served(estimator, table)
    assert model.compiled
    assert model.head.inputs == 1 + model.outputs
    assert_same(model.predict(rows), own_answers(estimator, table))
