"""What a cross-validation reports, against scikit-learn and plain definitions."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from scipy.stats import entropy, sem
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV, PredefinedSplit, cross_val_score
from sklearn.neighbors import KNeighborsRegressor

from tests.selection.running import LINEAR, as_classes, cross_validate, each, noise, signal, study_of
from tests.service import codes

FOLD = np.arange(90) % 5
TABLE = signal(90, 3).with_columns(fold=FOLD)
X, Y = TABLE.select("x0", "x1", "x2").to_numpy(), TABLE["y"].to_numpy()
OWN = {"column": "fold"}
LOGISTIC = {"estimator": "logistic"}
NEIGHBOURS = {"estimator": "nearest_neighbors", "standardize": False}


def by_fold(estimator, scoring="neg_mean_squared_error", values=X, targets=Y):
    return np.abs(cross_val_score(estimator, values, targets, scoring=scoring, cv=PredefinedSplit(FOLD)))


def test_errors_differences_and_optimism():
    result = cross_validate(TABLE, NEIGHBOURS, LINEAR, folds=OWN, other_losses=["absolute"])
    near, line = result["candidates"]
    theirs, best = by_fold(KNeighborsRegressor()), by_fold(LinearRegression())
    assert near["per_fold"] == pytest.approx(theirs)
    assert (near["error"], near["standard_error"]) == pytest.approx((theirs.mean(), sem(theirs)))
    assert list(near["from_best"].values()) == pytest.approx([(theirs - best).mean(), sem(theirs - best)])
    absolute = by_fold(LinearRegression(), "neg_mean_absolute_error").mean()
    assert line["other_losses"]["absolute"]["error"] == pytest.approx(absolute)
    training = np.mean((LinearRegression().fit(X, Y).predict(X) - Y) ** 2)
    assert (line["training_error"], line["optimism"]) == pytest.approx((training, best.mean() - training))
    assert near["criteria"]["aic"] is None
    assert "linear models" in near["criteria"]["why_null"]["aic"]


@pytest.mark.parametrize(
    "scheme", [{"scheme": "holdout"}, {"scheme": "time"}, {"k": 90}, {"k": 4, "repeats": 2}]
)
def test_the_error_is_pooled_over_the_tested_rows(scheme):
    table, squares = TABLE.drop("fold"), []
    folds = study_of(table, folds=scheme)[1].folds()
    for training, test in map(folds.split, range(folds.count)):
        squares.extend((LinearRegression().fit(X[training], Y[training]).predict(X[test]) - Y[test]) ** 2)
    [line] = cross_validate(table, folds=scheme)["candidates"]
    assert line["error"] == pytest.approx(np.mean(squares))
    if folds.count in (1, 90):
        assert line["standard_error"] == pytest.approx(sem(squares))


def test_criteria_gathered_over_many_runs_of_rows_match_statsmodels():
    table = signal(3_000, 70)
    theirs = sm.OLS(table["y"].to_numpy(), sm.add_constant(table.drop("y").to_numpy())).fit()
    leverages = theirs.get_influence().hat_matrix_diag
    [line] = cross_validate(table, folds=2, loss="absolute")["candidates"]
    assert line["training_error"] == pytest.approx(np.abs(theirs.resid).mean())
    assert line["criteria"]["log_likelihood"] == pytest.approx(theirs.llf)
    assert line["criteria"]["leave_one_out"] == pytest.approx(np.mean((theirs.resid / (1 - leverages)) ** 2))
    highest = [(row, pytest.approx(leverages[row])) for row in np.argsort(-leverages)[:5]]
    assert [(own["row"], own["leverage"]) for own in line["criteria"]["highest_leverages"]] == highest


def test_too_many_penalised_classes_lose_their_criteria_and_nothing_else(monkeypatch):
    monkeypatch.setattr("service_core.stats.selection.freedom._MOST_WORK", 100)
    table = TABLE.with_columns(y=(pl.int_range(90) % 3).cast(pl.String))
    [model] = cross_validate(table, LOGISTIC | {"params": {"alpha": 1}}, folds=OWN)["candidates"]
    assert "many classes" in model["criteria"]["why_null"]["aic"]
    assert model["error"] > model["training_error"] > 0


def test_repeated_holdouts_have_nadeau_and_bengios_standard_error():
    table, scheme = TABLE.drop("fold"), {"scheme": "holdout", "fraction": 0.8, "repeats": 7}
    folds = study_of(table, folds=scheme)[1].folds()
    splits = [folds.split(fold) for fold in range(7)]
    assert len({tuple(test) for _, test in splits}) == 7
    result = cross_validate(table, LINEAR, NEIGHBOURS, folds=scheme, nested=True)
    for ours, model in zip(result["candidates"], (LinearRegression(), KNeighborsRegressor()), strict=True):
        errors = -cross_val_score(model, X, Y, scoring="neg_mean_squared_error", cv=splits)
        assert ours["per_fold"] == pytest.approx(errors)
        assert ours["error"] == pytest.approx(errors.mean())
        assert ours["standard_error"] == pytest.approx(np.sqrt((1 / 7 + 72 / 18) * errors.var(ddof=1)))
    assert len(result["nested"]["best"]["picks"]) == 7


def test_repeats_do_not_shrink_the_standard_error():
    few, many = (each(cross_validate(TABLE, folds={"repeats": count}), "standard_error") for count in (2, 20))
    assert many == pytest.approx(few, rel=0.3)


def test_scores_choose_the_highest():
    table, one = as_classes(TABLE), {"features": ["x2"]}
    result = cross_validate(table, LOGISTIC | one, LOGISTIC, folds=OWN, loss="auc")
    areas = by_fold(LogisticRegression(alpha=0, tol=1e-10), "roc_auc", targets=table["y"].to_numpy())
    assert each(result, "error")[1] == pytest.approx(areas.mean())
    assert (result["best"], result["one_standard_error"], result["higher_is_better"]) == (1, 1, True)
    result = cross_validate(TABLE, LINEAR | one, LINEAR, folds={"scheme": "leave_one_out"}, loss="r2")
    assert result["best"] == 1
    assert each(result, "error")[1] == pytest.approx(
        1 - each(result, "criteria")[1]["leave_one_out"] / Y.var()
    )


def test_auc_beside_leave_one_out_is_null():
    result = cross_validate(
        as_classes(TABLE[:12]), NEIGHBOURS, folds={"scheme": "leave_one_out"}, other_losses=["auc"]
    )
    assert each(result, "other_losses")[0]["auc"] == {"error": None, "standard_error": None}


def test_entropy_and_excess_kl_in_bits():
    labels = Y > 1
    result = cross_validate(
        TABLE.with_columns(y=labels),
        LOGISTIC | {"grid": {"features": [["x2"], ["x0"]]}},
        folds=OWN,
        unit="bits",
    )
    model = LogisticRegression(alpha=0, tol=1e-10)
    bits = [by_fold(model, "neg_log_loss", X[:, [at]], labels).mean() / np.log(2) for at in (2, 0)]
    assert result["entropy"] == pytest.approx(entropy(np.bincount(labels), base=2))
    assert each(result, "information") == [
        pytest.approx({"cross_entropy": own, "excess_kl": own - bits[1]}, abs=1e-6) for own in bits
    ]


@pytest.mark.parametrize(
    ("estimator", "family", "targets"),
    [
        ("poisson", sm.families.Poisson(), np.round(np.exp(Y / 2))),
        ("logistic", sm.families.Binomial(), Y > 0),
    ],
)
def test_a_glms_criteria_are_statsmodels(estimator, family, targets):
    task = "regression" if estimator == "poisson" else "classification"
    result = cross_validate(TABLE.with_columns(y=targets), {"estimator": estimator}, folds=OWN, task=task)
    fit, [criteria] = sm.GLM(targets * 1.0, sm.add_constant(X), family).fit(), each(result, "criteria")
    assert (criteria["aic"], criteria["bic"]) == pytest.approx((fit.aic, fit.bic_llf))
    assert criteria["cp"] is None
    assert "cp" in criteria["why_null"]


def test_screening_noise_inside_each_fold_finds_nothing():
    screened = {"estimator": "nearest_neighbors", "params": {"n_neighbors": 1}, "grid": {"k": [30]}}
    errors = [
        each(cross_validate(as_classes(noise(50, 1000, seed)), screened, folds=5), "error")
        for seed in range(3)
    ]
    assert np.mean(errors) == pytest.approx(0.5, abs=0.12)


def test_nested_is_a_search_inside_each_fold():
    grid, outer, errors = {"n_neighbors": [2, 3, 4, 6]}, PredefinedSplit(FOLD), []
    for training, test in outer.split():
        inner = PredefinedSplit(FOLD[training])
        search = GridSearchCV(KNeighborsRegressor(), grid, scoring="neg_mean_squared_error", cv=inner)
        errors.append(-search.fit(X[training], Y[training]).score(X[test], Y[test]))
    nested = cross_validate(TABLE, NEIGHBOURS | {"grid": grid}, folds=OWN, nested=True)["nested"]
    assert nested["best"]["error"] == pytest.approx(np.mean(errors))


def test_on_noise_the_best_error_is_optimistic_and_the_nested_one_is_not():
    singles = LINEAR | {"grid": {"features": [[f"x{at}"] for at in range(15)]}}
    best, nested = [], []
    for seed in range(6):
        table = noise(18, 15, seed)
        result = cross_validate(table, singles, folds=3, nested=True, loss="r2")
        best.append(max(each(result, "error")))
        nested.append(result["nested"]["best"]["error"])
    assert np.mean(nested) < 0 < np.mean(best)


@pytest.mark.parametrize(
    "scheme",
    [
        {"scheme": "holdout"},
        {"scheme": "leave_one_out"},
        {"scheme": "time"},
        {"scheme": "group", "column": "fold", "k": 5},
    ],
)
def test_nested_with_a_clear_winner_is_the_winners_error(scheme):
    result = cross_validate(
        TABLE[:48], LINEAR | {"grid": {"features": [["x2"], ["x0", "x1"]]}}, folds=scheme, nested=True
    )
    assert result["nested"]["best"]["picks"] == [1] * result["folds"]
    assert result["nested"]["best"]["error"] == pytest.approx(each(result, "error")[1])


def test_a_candidate_that_fails_in_one_fold_leaves_the_others():
    table = TABLE.with_columns(fold=np.minimum(np.arange(90) // 10, 2))
    result = cross_validate(table, NEIGHBOURS | {"grid": {"n_neighbors": [30, 3]}}, folds=OWN)
    assert [error is None for error in each(result, "error")] == [True, False]
    assert "fold 2" in each(result, "failure")[0]["detail"]
    assert (result["best"], result["one_standard_error"], codes(result)) == (1, 1, ["candidate_failed"])


def test_a_linear_model_that_failed_says_so_for_its_criteria():
    result = cross_validate(TABLE, {"estimator": "poisson"}, LINEAR, folds=OWN)
    assert "failed" in each(result, "criteria")[0]["why_null"]["aic"]


@pytest.mark.parametrize(
    "extra", [pl.lit(7.0), pl.col("x0") - 2 * pl.col("x1")], ids=["constant", "collinear"]
)
def test_a_column_that_adds_nothing_changes_nothing(extra):
    plain, wider = (cross_validate(table, folds=OWN) for table in (TABLE, TABLE.with_columns(extra=extra)))
    assert each(wider, "error") == pytest.approx(each(plain, "error"))
    assert each(wider, "criteria")[0]["aic"] == pytest.approx(each(plain, "criteria")[0]["aic"])
    assert (codes(plain), codes(wider)) == ([], ["rank_deficient"])


@pytest.mark.parametrize("scheme", ["k_fold", "leave_one_out"])
def test_more_features_than_rows(scheme):
    paths = [{"estimator": name, "grid": {"alpha": "path"}, "path_length": 4} for name in ("ridge", "lasso")]
    result = cross_validate(signal(15, 40), LINEAR, *paths, folds={"scheme": scheme})
    assert None not in each(result, "error")
    assert each(result, "criteria")[0]["why_null"].keys() >= {"aic", "bic", "cp", "gcv"}
    assert codes(result) == ["rank_deficient"]


def test_a_constant_target_has_no_likelihood():
    result = cross_validate(
        TABLE.with_columns(y=0.1), LINEAR, {"estimator": "lasso", "grid": {"alpha": "path"}}
    )
    assert each(result, "error") == pytest.approx([0] * 51)
    assert {criteria["aic"] for criteria in each(result, "criteria")} == {None}


def test_a_class_of_one_row_is_tested_and_missed():
    table = TABLE.with_columns(y=np.where(np.arange(90) == 7, "odd", np.where(X[:, 0] > 0, "up", "down")))
    result = cross_validate(table, {"estimator": "decision_tree"}, LOGISTIC)
    assert all(1 / 90 <= error < 0.15 for error in each(result, "error"))
    assert codes(result) == ["rare_class"]


@pytest.mark.parametrize(
    ("scheme", "warned"),
    [({}, True), ({"column": "own"}, True), ({"scheme": "group", "column": "fold"}, False)],
)
def test_twins_get_a_warning_where_folds_part_them(scheme, warned):
    table = pl.concat([TABLE, TABLE])
    if scheme.get("column") == "own":
        table = table.with_columns(own=np.arange(180) % 4)
    assert ("duplicate_rows" in codes(cross_validate(table, folds=scheme))) == warned
