import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from sklearn import linear_model, neighbors
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

from service_core.models.fitting import fit_model
from service_core.models.recipes import Recipe
from service_core.tables.schema import Rows
from tests.real_tables import real_table

from .tables import encoded, fitted, mixed_rows, numbers, rows_of

# NIST's certified values, intercept first.
LONGLEY = [
    -3482258.63459582,
    15.0618722713733,
    -0.035819179292591,
    -2.02022980381683,
    -1.03322686717359,
    -0.0511041056535807,
    1829.15146461355,
]
CONVERGED = {"tol": 1e-14, "max_iter": 100_000}


def auto(*columns):
    table = real_table("auto")
    return table.select(columns).to_numpy().astype(float), table["mpg"].to_numpy()


def test_linear_matches_nist_on_longley():
    longley = sm.datasets.longley.load_pandas()
    model = fitted("linear", longley.exog, longley.endog)
    intercept, *others = model.predict(rows_of(np.vstack([np.zeros(6), 1e8 * np.eye(6)])))[:, 0]
    assert_allclose([intercept, *(others - intercept) / 1e8], LONGLEY, rtol=1e-9)


@pytest.mark.parametrize("offset", [0, 1.7e9])
def test_degree_five_matches_numpy_on_auto_wherever_the_column_starts(offset):
    horsepower, mpg = auto("horsepower")
    model = fitted("linear", horsepower + offset, mpg, steps=[{"step": "polynomial", "degree": 5}])
    expected = np.polynomial.Legendre.fit(horsepower[:, 0], mpg, 5)(horsepower)
    assert_allclose(model.predict(rows_of(horsepower + offset)), expected, rtol=1e-10)


@pytest.mark.parametrize("redundant", [False, True])
@pytest.mark.parametrize(
    ("name", "family"),
    [("linear", sm.families.Gaussian), ("poisson", sm.families.Poisson), ("logistic", sm.families.Binomial)],
)
def test_unpenalised_fits_match_statsmodels_even_beside_useless_columns(name, family, redundant):
    values, mpg = auto("horsepower", "weight", "year")
    targets, class_count = (mpg > 25, 2) if name == "logistic" else (mpg.round(), None)
    expected = sm.GLM(targets, sm.add_constant(values), family()).fit(tol=1e-12).predict()
    if redundant:
        values = np.column_stack([values, values @ [0.3, -2, 0], np.full((len(mpg), 2), [0.1, np.nan])])
    model = fitted(name, values, targets, class_count=class_count)
    assert_allclose(model.predict(rows_of(values))[:, -1], expected, rtol=1e-7)


def test_many_classes_match_statsmodels():
    values, _ = auto("horsepower", "weight")
    origins = real_table("auto")["origin"].to_numpy() - 1
    expected = sm.MNLogit(origins, sm.add_constant(values)).fit(disp=False).predict()
    assert_allclose(
        fitted("logistic", values, origins, class_count=3).predict(rows_of(values)), expected, rtol=1e-6
    )


def test_categories_and_gaps_match_statsmodels_on_penguins():
    table = real_table("penguins").drop_nulls("body_mass_g")
    features, rows = encoded(table.select("species", "bill_length_mm", "sex"))
    rows.values[::10, 1] = np.nan
    species, bill, sex = rows.values.T
    columns = [species == 1, species == 2, np.nan_to_num(bill), np.isnan(bill), sex == 1, np.isnan(sex)]
    mass = table["body_mass_g"].to_numpy()
    expected = sm.OLS(mass, sm.add_constant(np.column_stack(columns))).fit().predict()
    assert_allclose(
        fitted("linear", rows.values, mass, features=features).predict(rows)[:, 0], expected, rtol=1e-10
    )


@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize(
    ("name", "params", "peer"),
    [
        ("ridge", {"alpha": 30}, linear_model.Ridge(30)),
        ("lasso", {}, linear_model.Lasso(**CONVERGED)),
        ("elastic_net", {}, linear_model.ElasticNet(**CONVERGED)),
        (
            "poisson",
            {"alpha": 2},
            linear_model.PoissonRegressor(alpha=2, solver="newton-cholesky", tol=1e-10),
        ),
        ("nearest_neighbors", {}, neighbors.KNeighborsRegressor()),
    ],
)
def test_penalised_fits_match_a_scikit_learn_pipeline(name, params, peer, standardize):
    values, mpg = auto("horsepower", "weight", "acceleration")
    values += np.random.default_rng(0).random(values.shape)
    pipeline = make_pipeline(StandardScaler() if standardize else None, peer).fit(values, mpg)
    model = fitted(name, values, mpg, params=params, standardize=standardize)
    assert_allclose(model.predict(rows_of(values))[:, 0], pipeline.predict(values), rtol=1e-8)


@pytest.mark.parametrize("intercept", [True, False])
def test_the_lasso_matches_least_angle_regression_on_nearly_collinear_columns(intercept):
    horsepower, mpg = auto("horsepower")
    values, params = horsepower ** np.arange(1, 6), {"alpha": 1e-3, "fit_intercept": intercept}
    peer = make_pipeline(StandardScaler(with_mean=intercept), linear_model.LassoLars(**params))
    model = fitted("lasso", values, mpg, params=params)
    assert_allclose(model.predict(rows_of(values))[:, 0], peer.fit(values, mpg).predict(values), rtol=1e-7)


@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(
    ("name", "params"), [("linear", {}), ("lasso", {"alpha": 0.1}), ("elastic_net", {"alpha": 0.1})]
)
def test_exact_solutions_match_scikit_learns_converged_solvers(name, params, intercept, gaps):
    values, mpg = auto("horsepower", "weight", "acceleration")
    values = np.column_stack([values, np.full(len(mpg), 0.1)])
    new = np.vstack([values[:5], np.where(np.eye(4), np.nan, values[:4])])
    if gaps:
        values[::7, 0] = np.nan
    params = params | {"fit_intercept": intercept}
    steered = params | ({"tol": 1e-12} if name == "linear" else CONVERGED)
    ours, theirs = (fitted(name, values, mpg, params=each) for each in (params, steered))
    assert ours.compiled
    assert_allclose(ours.predict(rows_of(new)), theirs.predict(rows_of(new)), rtol=1e-7)


@pytest.mark.parametrize("name", ["linear", "ridge", "lasso", "poisson"])
def test_a_fit_leaves_its_rows_as_they_were(name):
    values, mpg = auto("horsepower", "weight")
    rows = Rows(values.copy(), {})
    for fields in ({"standardize": False}, {"steps": [{"step": "select_k_best", "k": 1}]}, {}):
        fit_model(Recipe(estimator=name, **fields), numbers(2), rows, mpg, class_count=None, seed=0)
    assert (rows.values == values).all()


@pytest.mark.parametrize("name", ["logistic", "poisson"])
def test_an_l1_penalty_meets_the_conditions_of_its_optimum(name):
    values, mpg = auto("horsepower", "weight", "displacement", "cylinders")
    targets, count, alpha = (mpg > 25, 2, 3) if name == "logistic" else (mpg.round(), None, 3 / len(mpg))
    model = fitted(name, values, targets, class_count=count, params={"alpha": alpha, "l1_ratio": 1})
    pulls = (targets - model.predict(rows_of(values))[:, -1]) @ StandardScaler().fit_transform(values)
    (weights,) = model.head.weights
    assert_allclose(pulls[weights != 0], 3 * np.sign(weights[weights != 0]), rtol=1e-6)
    assert (np.abs(pulls[weights == 0]) <= 3).all()


def test_boosting_takes_columns_with_few_values_or_none():
    values = np.full((300, 3), np.nan)
    values[:, 0], values[0, 1] = np.arange(300), 1
    beside, alone = (fitted("gradient_boosting", each, values[:, 0]) for each in (values, values[:, :1]))
    assert_allclose(beside.predict(rows_of(values)), alone.predict(rows_of(values[:, :1])))


def test_steps_match_a_scikit_learn_pipeline():
    values, mpg = auto("horsepower", "weight", "acceleration")
    peer = PolynomialFeatures(2, include_bias=False), SelectKBest(f_regression, k=4), StandardScaler()
    pipeline = make_pipeline(*peer, linear_model.Ridge()).fit(values, mpg)
    steps = [{"step": "polynomial", "degree": 2}, {"step": "select_k_best", "k": 4}]
    model = fitted("ridge", values, mpg, steps=steps)
    assert_allclose(model.predict(rows_of(values))[:, 0], pipeline.predict(values), rtol=1e-10)


@pytest.mark.parametrize("params", [{"C": 1e-4}, {"alpha": 1e4}, {"alpha": 1e4, "l1_ratio": 1}])
def test_logistic_is_penalised_when_asked(params):
    values, mpg = auto("weight")
    model = fitted("logistic", values, mpg > 25, class_count=2, params=params)
    assert np.ptp(model.predict(rows_of(values))[:, 1]) < 0.05


@pytest.mark.parametrize("name", ["linear", "ridge", "decision_tree", "gradient_boosting"])
def test_adding_a_billion_to_the_targets_adds_it_to_the_predictions(name):
    values, targets = mixed_rows(0, 300)
    params = {} if name in ("linear", "ridge") else {"max_depth": 3}
    near, far = (fitted(name, values, targets + shift, params=params) for shift in (0, 1e9))
    assert_allclose(far.predict(rows_of(values)) - 1e9, near.predict(rows_of(values)), atol=1e-4)


def test_boosting_stops_early_with_a_class_of_one_row():
    values = np.random.default_rng(0).normal(size=(10_100, 1))
    classes = np.append(values[:-1, 0] > 0, 2)
    model = fitted("gradient_boosting", values, classes, class_count=3, params={"max_iter": 3})
    assert model.predict(rows_of([[-2], [2]])).argmax(axis=1).tolist() == [0, 1]


def test_boosting_does_not_diverge_on_rare_classes():
    random = np.random.default_rng(0)
    values = random.normal(size=(4_000, 3))
    classes = np.append((values[:-8, 0] + random.normal(size=3_992) > 0), np.arange(8) // 2 + 2)
    model = fitted(
        "gradient_boosting", values[1_000:], classes[1_000:], class_count=6, params={"max_iter": 20}
    )
    probabilities = model.predict(rows_of(values[:1_000]))[np.arange(1_000), classes[:1_000]]
    assert -np.log(probabilities).mean() < np.log(2)


def test_many_penalised_classes_reach_the_optimum_that_the_whole_hessian_does():
    random = np.random.default_rng(0)
    classes = np.arange(500) % 25
    values = random.normal(size=(25, 3))[classes] + random.normal(size=(500, 3))
    ours = fitted("logistic", values, classes, class_count=25, params={"alpha": 0.5})
    exact = linear_model.LogisticRegression(alpha=0.5, solver="newton-cholesky", tol=1e-12)
    theirs = make_pipeline(StandardScaler(), exact).fit(values, classes).predict_proba(values)
    assert_allclose(ours.predict(rows_of(values)), theirs, atol=1e-8)
