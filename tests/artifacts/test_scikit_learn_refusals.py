import io
import zipfile
from functools import partial

import numpy as np
import pytest
import sklearn
from scipy import sparse
from sklearn import (
    cluster,
    dummy,
    ensemble,
    linear_model,
    model_selection,
    neighbors,
    preprocessing,
    svm,
    tree,
)
from sklearn.base import clone
from sklearn.feature_selection import mutual_info_regression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.utils import check_array

from service_core.errors import Invalid
from service_core.models.artifacts.converting import ModelFile, file_of
from service_core.models.artifacts.scikit_learn import load_original

from .scikit_learn_models import artifact_of, fit

VALUES = np.random.default_rng(0).uniform(1, 2, (60, 3))
TARGETS = VALUES.sum(axis=1)
CLASSES = np.arange(60) % 3
RIDGE = linear_model.Ridge()


def refusal(file):
    with pytest.raises(Invalid) as raised:
        file.read()
    return raised.value


def edited(estimator, old, new):
    """The estimator's file, with a change to the text of its schema."""
    changed = io.BytesIO()
    with (
        zipfile.ZipFile(io.BytesIO(file_of(estimator).content)) as source,
        zipfile.ZipFile(changed, "w") as target,
    ):
        for name in source.namelist():
            content = source.read(name)
            target.writestr(
                name, content.replace(old.encode(), new.encode()) if name == "schema.json" else content
            )
    return ModelFile(changed.getvalue(), "skops", ".skops")


def calling(function):
    return make_pipeline(preprocessing.FunctionTransformer(function), clone(RIDGE)).fit(VALUES, TARGETS)


@pytest.mark.parametrize(
    ("make", "code", "words"),
    [
        (lambda: RIDGE, "not_fitted", "Ridge"),
        (lambda: make_pipeline(preprocessing.StandardScaler(), RIDGE), "not_fitted", "Ridge"),
        (
            lambda: model_selection.GridSearchCV(RIDGE, {}, refit=False).fit(VALUES, TARGETS),
            "not_fitted",
            "refit",
        ),
        (lambda: {"model": RIDGE}, "not_an_estimator", "dict"),
        (lambda: preprocessing.StandardScaler().fit(VALUES), "not_an_estimator", "StandardScaler"),
        (lambda: clone(RIDGE).fit(VALUES, VALUES), "multi_output", "several"),
        (lambda: tree.DecisionTreeClassifier().fit(VALUES, VALUES > 1.5), "multi_output", "several"),
        (lambda: fit(MLPClassifier(2, max_iter=2), VALUES, VALUES > 1.5), "multi_output", "several"),
        (lambda: svm.SVC().fit(VALUES, CLASSES), "no_probabilities", "CalibratedClassifierCV"),
        (lambda: tree.DecisionTreeClassifier().fit(VALUES, CLASSES * 0), "unsupported_model", "one class"),
        (
            lambda: dummy.DummyClassifier(strategy="stratified").fit(VALUES, CLASSES),
            "unsupported_model",
            "twice",
        ),
        (
            lambda: make_pipeline(cluster.KMeans(2), clone(RIDGE)).fit(VALUES, TARGETS),
            "type_not_allowed",
            "KMeans",
        ),
        (lambda: calling(lambda values: values), "type_not_allowed", "lambda"),
        (lambda: calling(np.sin), "type_not_allowed", "numpy.sin"),
    ],
)
def test_what_cannot_be_served_is_refused_with_the_reason(make, code, words):
    problem = refusal(file_of(make()))
    assert (problem.code, words in problem.detail) == (code, True), problem


def test_a_file_cut_short_is_damaged():
    content = file_of(clone(RIDGE).fit(VALUES, TARGETS)).content
    assert refusal(ModelFile(content[:-40], "skops", ".skops")).code == "damaged_model"


def test_an_allowed_type_is_not_called_by_another_loader():
    file = edited(clone(RIDGE).fit(VALUES, TARGETS), "ObjectNode", "ConstructorFromReduceNode")
    assert refusal(file).code == "type_not_allowed"


@pytest.mark.parametrize("version", ["0.24.2", "1.3.0", "1.99.0", "2.0.0"])
def test_a_version_that_cannot_be_trusted_is_named_beside_ours(version):
    problem = refusal(edited(clone(RIDGE).fit(VALUES, TARGETS), sklearn.__version__, version))
    assert problem.code == "incompatible_version"
    assert f"under scikit-learn {version}, and scikit-learn {sklearn.__version__}" in problem.detail


def test_an_older_model_is_taken_if_it_works_and_its_version_is_blamed_if_not():
    estimator = clone(RIDGE).fit(VALUES, TARGETS)
    assert edited(estimator, sklearn.__version__, "1.5.2").read().compiled
    del estimator.intercept_
    assert refusal(edited(estimator, sklearn.__version__, "1.5.2")).code == "incompatible_version"


FOREST, MACHINE = ensemble.RandomForestRegressor(2), svm.SVC(probability=True)
BOOSTER, HISTOGRAMS = (
    ensemble.GradientBoostingClassifier(n_estimators=2),
    ensemble.HistGradientBoostingClassifier(max_iter=2),
)
SPLINES = make_pipeline(preprocessing.SplineTransformer(), RIDGE)
FUNCTION = make_pipeline(preprocessing.FunctionTransformer(), RIDGE)
WIDER = tree.DecisionTreeRegressor().fit(np.hstack([VALUES, VALUES]), TARGETS)


def change(name, how):
    return lambda estimator: setattr(estimator, name, how(getattr(estimator, name)))


@pytest.mark.parametrize(
    ("template", "damage", "words"),
    [
        (FOREST, lambda forest: forest[1].tree_.children_left.put(0, 10**6), "out of range"),
        (FOREST, lambda forest: forest[1].tree_.children_right.put(0, 1), "two parents"),
        (FOREST, lambda forest: delattr(forest[0], "n_features_in_"), "n_features_in_"),
        (FOREST, lambda forest: forest.estimators_.append(forest[0].tree_), "out of place"),
        (FOREST, change("_validate_X_predict", lambda _: np.sqrt), "is replaced"),
        (BOOSTER, lambda booster: booster.estimators_.put(0, WIDER), "do not read its columns"),
        (BOOSTER, change("estimators_", lambda trees: np.hstack([trees, trees])), "miscounts"),
        (HISTOGRAMS, lambda booster: booster._predictors[0].pop(), "miscounts"),
        (HISTOGRAMS, change("n_features_in_", lambda _: 1), "columns go missing"),
        (MACHINE, change("_n_support", lambda counts: counts + np.int32([99, -99, 0])), "out of range"),
        (MACHINE, change("_dual_coef_", lambda weights: weights[:1]), "do not fit"),
        (MACHINE, change("_intercept_", lambda each: each[:1]), "do not fit"),
        (MACHINE, change("_probB", lambda each: each[:1]), "do not fit"),
        (MACHINE, change("kernel", lambda _: "precomputed"), "kernel"),
        (SPLINES, lambda chain: setattr(chain[0].bsplines_[0], "k", 99), "out of range"),
        (FUNCTION, lambda chain: setattr(chain[0], "func", mutual_info_regression), "not allowed"),
        (RIDGE, change("solver", lambda _: partial(check_array)), "out of place"),
        (ensemble.StackingRegressor([("a", RIDGE)]), change("stack_method_", lambda _: ["fit"]), "method"),
    ],
)
def test_a_doctored_model_is_refused_before_it_predicts(template, damage, words):
    damage(estimator := fit(clone(template), VALUES, CLASSES))
    problem = refusal(file_of(estimator))
    assert (problem.code, words in problem.detail) == ("damaged_model", True), problem


@pytest.mark.parametrize(
    ("template", "matrix"), [(svm.SVR(), "support_vectors_"), (neighbors.KNeighborsRegressor(), "_fit_X")]
)
def test_a_sparse_matrixs_bad_index_is_refused(template, matrix):
    estimator = template.fit(sparse.csr_array(VALUES), TARGETS)
    getattr(estimator, matrix).indices[0] = 10**6
    assert refusal(file_of(estimator)).code == "damaged_model"


def test_a_search_tree_is_built_again_and_never_read():
    estimator = neighbors.KNeighborsRegressor().fit(VALUES, TARGETS)
    expected = estimator.predict(VALUES)
    estimator._tree = neighbors.KDTree(np.zeros((500, 3)))
    np.testing.assert_array_equal(load_original(artifact_of(estimator)).predict(VALUES), expected)


def test_a_file_chooses_no_processes_logs_or_folders():
    estimator = fit(make_pipeline(clone(FOREST)), VALUES, TARGETS)
    estimator.set_params(
        memory="somewhere", randomforestregressor__n_jobs=64, randomforestregressor__verbose=9
    )
    loaded = load_original(artifact_of(estimator))
    assert (loaded.memory, loaded[0].n_jobs, loaded[0].verbose) == (None, None, False)
