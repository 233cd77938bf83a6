import numpy as np
import pytest
import sklearn
from scipy import stats
from sklearn import (
    calibration,
    compose,
    decomposition,
    discriminant_analysis,
    ensemble,
    gaussian_process,
    impute,
    linear_model,
    model_selection,
    naive_bayes,
    neighbors,
    neural_network,
    preprocessing,
    svm,
    tree,
)
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline

from service_core.errors import Conflict
from service_core.models import saved_estimator
from service_core.models.artifacts.artifact import Artifact
from service_core.models.artifacts.formats import bind
from service_core.models.artifacts.pipeline_inputs import feed_of
from service_core.models.artifacts.pipelines import model_of_pipeline
from service_core.models.artifacts.scikit_learn import load_original
from service_core.parts import pack, unpack
from tests.models.tables import stored_and_loaded

from .scikit_learn_models import (
    NUMBERS,
    TEXTS,
    artifact_of,
    assert_same,
    encoder,
    features_of,
    fit,
    own_answers,
    rows_of,
    served,
    split,
)

RIDGE, LOGISTIC = linear_model.Ridge(), linear_model.LogisticRegression()
COMPILED = [
    ("ames", linear_model.RidgeCV()),
    ("ames", ensemble.RandomForestRegressor(5)),
    ("diamonds", linear_model.LassoCV(alphas=3, cv=model_selection.RepeatedKFold(n_splits=2, n_repeats=1))),
    ("diamonds", linear_model.SGDRegressor(max_iter=5)),
    ("diamonds", linear_model.HuberRegressor(max_iter=5)),
    ("diamonds", linear_model.QuantileRegressor(alpha=0)),
    ("diamonds", linear_model.GammaRegressor()),
    ("diamonds", linear_model.TweedieRegressor(power=0)),
    ("diamonds", tree.DecisionTreeRegressor()),
    ("diamonds", ensemble.GradientBoostingRegressor(loss="huber", n_iter_no_change=1, tol=1e5)),
    ("credit", LOGISTIC),
    ("credit", linear_model.SGDClassifier(loss="log_loss")),
    ("credit", ensemble.GradientBoostingClassifier(n_estimators=5)),
    ("credit", ensemble.HistGradientBoostingClassifier(max_iter=5)),
    ("penguins", linear_model.LogisticRegressionCV(Cs=2, cv=2)),
    ("penguins", discriminant_analysis.LinearDiscriminantAnalysis()),
    ("penguins", ensemble.ExtraTreesClassifier(5)),
    ("penguins", ensemble.GradientBoostingClassifier(n_estimators=3)),
]
UNCOMPILED = [
    ("ames", svm.SVR(C=1e4)),
    ("diamonds", neighbors.KNeighborsRegressor(algorithm="ball_tree", weights="distance")),
    ("diamonds", compose.TransformedTargetRegressor(RIDGE, func=np.log1p, inverse_func=np.expm1)),
    ("diamonds", gaussian_process.GaussianProcessRegressor(optimizer=None)),
    ("diamonds", ensemble.StackingRegressor([("a", RIDGE), ("b", svm.NuSVR())], cv=2)),
    ("credit", calibration.CalibratedClassifierCV(svm.SVC(), method="isotonic", cv=2)),
    ("credit", ensemble.AdaBoostClassifier(n_estimators=3)),
    ("credit", naive_bayes.GaussianNB()),
    ("penguins", neural_network.MLPClassifier(5, max_iter=10)),
    ("penguins", svm.SVC(probability=True)),
    ("penguins", ensemble.BaggingClassifier(n_estimators=3, max_features=0.5)),
]


def check(estimator, table, kind):
    artifact, model, rows = served(estimator, table)
    assert model.kind == kind, model.why_not_compiled
    assert (artifact.compiled is not None) == (artifact.why_not_compiled is None) == model.compiled
    assert_same(stored_and_loaded(model).predict(rows), own_answers(estimator, table))
    return artifact


def named(case):
    return case if isinstance(case, str) else type(case).__name__


@pytest.mark.parametrize(("name", "last"), COMPILED, ids=named)
def test_a_compiled_pipeline_matches_scikit_learn(name, last):
    training, targets, others = split(name)
    check(fit(make_pipeline(encoder(), clone(last)), training, targets), others, "compiled")


@pytest.mark.parametrize(("name", "last"), UNCOMPILED, ids=named)
def test_any_other_estimator_is_served_after_compiled_steps(name, last):
    training, targets, others = split(name)
    artifact = check(fit(make_pipeline(encoder(), clone(last)), training, targets), others, "scikit_learn")
    assert type(last).__name__ in artifact.why_not_compiled


@pytest.mark.parametrize(
    "transformer",
    [
        decomposition.PCA(3),
        preprocessing.SplineTransformer(),
        preprocessing.PowerTransformer(),
        preprocessing.QuantileTransformer(n_quantiles=20),
        preprocessing.KBinsDiscretizer(),
        preprocessing.MinMaxScaler(clip=True),
        preprocessing.FunctionTransformer(np.log1p),
        impute.KNNImputer(),
    ],
    ids=named,
)
def test_any_other_transformer_is_served_on_the_raw_cells(transformer):
    training, targets, others = split("credit")
    columns = compose.make_column_transformer(
        (make_pipeline(impute.SimpleImputer(), transformer), NUMBERS),
        (preprocessing.OneHotEncoder(handle_unknown="ignore"), TEXTS),
    )
    artifact = check(fit(make_pipeline(columns, clone(LOGISTIC)), training, targets), others, "pipeline")
    assert type(transformer).__name__ in artifact.why_not_compiled


def test_an_ensemble_of_pipelines_takes_the_levels_of_all():
    training, targets, others = split("penguins")
    islands = compose.make_column_transformer((preprocessing.OrdinalEncoder(), ["island"]))
    members = [("a", make_pipeline(encoder(), LOGISTIC)), ("b", make_pipeline(islands, LOGISTIC))]
    artifact = check(
        fit(ensemble.VotingClassifier(members, voting="soft"), training, targets), others, "pipeline"
    )
    assert artifact.signature.inputs[0].levels == ("Biscoe", "Dream", "Torgersen")
    assert artifact.signature.labels == ("Adelie", "Chinstrap", "Gentoo")


@pytest.mark.parametrize("name", ["diamonds", "credit", "penguins"])
def test_boostings_own_categories_compile(name):
    training, targets, others = split(name)
    training = training.astype(dict.fromkeys([*TEXTS(training), *training.filter(["year"])], "category"))
    kind = (
        ensemble.HistGradientBoostingRegressor
        if name == "diamonds"
        else ensemble.HistGradientBoostingClassifier
    )
    others.iloc[::5, others.columns.get_loc(TEXTS(others)[0])] = "new"
    artifact = check(fit(kind(max_iter=5, min_samples_leaf=5), training, targets), others, "compiled")
    assert len(artifact.compiled.head.tables)


@pytest.mark.parametrize(
    ("estimator", "kind"),
    [
        (ensemble.RandomForestClassifier(5), "compiled"),
        (make_pipeline(impute.SimpleImputer(), neighbors.KNeighborsClassifier()), "scikit_learn"),
    ],
)
def test_arrays_have_inputs_without_names(estimator, kind):
    training, targets, others = split("credit")
    columns = NUMBERS(training)
    fit(estimator, training[columns].to_numpy(), (targets == "good").to_numpy())
    artifact = check(estimator, others[columns].to_numpy(), kind)
    assert {each.name for each in artifact.signature.inputs} == {None}
    assert artifact.signature.labels == (False, True)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda inner: model_selection.GridSearchCV(inner, {"ridge__alpha": [1, 9]}, cv=2, scoring="r2"),
        lambda inner: model_selection.RandomizedSearchCV(
            inner, {"ridge__alpha": stats.expon()}, n_iter=1, cv=2
        ),
        lambda inner: make_pipeline(inner[0], model_selection.GridSearchCV(inner[1], {"alpha": [9]}, cv=2)),
        lambda inner: FrozenEstimator(inner.fit(*split("diamonds")[:2])),
    ],
)
def test_a_wrapper_gives_way_to_what_it_settled_on(wrap):
    training, targets, others = split("diamonds")
    wrapped = fit(wrap(make_pipeline(encoder(), clone(RIDGE))), training, targets)
    check(make_pipeline(wrapped), others, "compiled")


@pytest.fixture(scope="module")
def diamonds():
    """A fitted pipeline, its artifact, the features, and other rows."""
    training, targets, others = split("diamonds")
    estimator = fit(make_pipeline(encoder(), clone(RIDGE)), training, targets)
    artifact = unpack(Artifact, pack(artifact_of(estimator)))
    return estimator, artifact, (features := features_of(artifact, others)), rows_of(features, others)


def test_a_compiled_model_that_differs_on_real_rows_does_not_serve(diamonds):
    estimator, artifact, features, rows = diamonds
    head = artifact.compiled.head.model_copy(update={"weights": artifact.compiled.head.weights * 1.000001})
    wrong = artifact.model_copy(update={"compiled": artifact.compiled.model_copy(update={"head": head})})
    assert_same(bind(wrong, features, rows).predict(rows), own_answers(estimator, split("diamonds")[2]))


def test_a_compiler_that_errs_is_found_out_on_reading(diamonds, monkeypatch):
    monkeypatch.setattr("service_core.models.model.LINKS", {"identity": lambda margins: margins + 0.1})
    artifact = check(diamonds[0], split("diamonds")[2], "scikit_learn")
    assert "other answers" in artifact.why_not_compiled


def test_after_an_upgrade_only_a_compiled_artifact_binds(diamonds):
    _, artifact, features, rows = diamonds
    old = artifact.model_copy(
        update={"original": artifact.original[::2], "versions": {"scikit-learn": "1.5"}}
    )
    assert bind(old, features, rows) is artifact.compiled
    with pytest.raises(Conflict, match=rf"scikit-learn 1\.5.*scikit-learn {sklearn.__version__}"):
        bind(old.model_copy(update={"compiled": None}), features, rows)


@pytest.mark.parametrize("native", [False, True])
def test_a_refit_on_our_rows_matches_a_refit_on_the_users_own(native):
    training, targets, others = split("penguins")
    estimator = make_pipeline(encoder(), clone(LOGISTIC))
    if native:
        estimator = ensemble.HistGradientBoostingClassifier(max_iter=3, min_samples_leaf=3)
        training = training.astype(dict.fromkeys(TEXTS(training), "category"))
    known = training.island != "Dream"
    artifact = artifact_of(fit(estimator, training[known], targets[known]))
    features = features_of(artifact, training)
    features[0] = features[0].model_copy(update={"levels": ("Biscoe", "Dream", "Torgersen")})
    original, fold = load_original(artifact), (targets != "Chinstrap").to_numpy()
    feed, rows = feed_of(original, features), rows_of(features, training[fold])
    refitted = fit(clone(original), feed.table(rows.values), targets[fold])
    model = model_of_pipeline(refitted, feed, rows, ["Adelie", "Chinstrap", "Gentoo"])
    expected = own_answers(fit(clone(estimator), training[fold], targets[fold]), others)
    assert model.compiled
    assert_same(model.predict(rows_of(features, others)), np.insert(expected, 1, 0, axis=1))


@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_neighbours_answer_a_row_alike_in_any_batch_and_only_ties_go_alone(weights, monkeypatch):
    generator = np.random.default_rng(0)
    values = generator.normal(size=(900, 20))
    values[::3] = generator.integers(0, 2, (300, 20)) / 10 + 7.3
    estimator = neighbors.KNeighborsRegressor(weights=weights).fit(values[:750], generator.normal(size=750))
    _, model, rows = served(estimator, values[720:])
    alone = np.concatenate([estimator.predict(row[np.newaxis]) for row in rows.values])
    calls, answers_of = [], saved_estimator.answers_of
    monkeypatch.setattr(saved_estimator, "answers_of", lambda *both: calls.append(1) or answers_of(*both))
    assert_same(model.predict(rows)[:, 0], alone)
    assert 1 < len(calls) < len(rows) / 2
