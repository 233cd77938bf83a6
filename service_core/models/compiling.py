"""From a fitted estimator to a model: plain arrays if they give its answers, and otherwise itself."""

from collections.abc import Callable
from typing import Any

import numpy as np
import treelite.sklearn
from scipy.sparse import issparse
from sklearn import discriminant_analysis, ensemble, linear_model, svm, tree
from sklearn._loss.link import LogLink
from sklearn.base import is_classifier

from ..arrays import Floats
from .linear import Linear
from .links import LINKS, Link
from .model import CompiledModel, FittedModel, Head, ScikitLearnModel
from .saved_estimator import Estimator, SavedEstimator, agree, answers_of, spaced_rows
from .steps import Step
from .tree_reading import NotCompilable, Precision, read_forest, read_trees

COMPARED_ROWS = 2_000


def model_of(
    estimator: Estimator, steps: tuple[Step, ...], encoded: Floats, *, class_count: int | None
) -> FittedModel:
    """The model that applies `steps` and then `estimator`. `encoded` is real rows, after those steps."""
    shared: dict[str, Any] = {
        "inputs": steps[0].inputs if steps else encoded.shape[1],
        "steps": steps,
        "outputs": class_count or 1,
        "learned": estimator.classes_ if class_count else [0],
    }
    try:
        head, link = compile_estimator(estimator, spaced_rows(encoded, COMPARED_ROWS).copy())
    except NotCompilable as reason:
        saved = SavedEstimator.of(estimator, encoded)
        return ScikitLearnModel(estimator=saved, why_not_compiled=str(reason), **shared)
    return CompiledModel(head=head, link=link, **shared)


def compile_estimator(estimator: Estimator, values: Floats) -> tuple[Head, Link]:
    """A head and link that give the estimator's answers on `values`, or `NotCompilable`."""
    head, link = head_of(estimator)
    if not agree(LINKS[link](head.apply(values)), answers_of(estimator, values)):
        raise NotCompilable("the compiled model gave other answers than the original")
    return head, link


def head_of(estimator: Estimator) -> tuple[Head, Link]:
    """What should give the estimator's answers. Nothing has compared the two yet."""
    if type(estimator) in _LINEAR:
        weights = np.atleast_2d(estimator.coef_.toarray() if issparse(estimator.coef_) else estimator.coef_)
        head = Linear(weights=weights, intercepts=np.full(len(weights), estimator.intercept_))
        return head, _LINEAR[type(estimator)](estimator)
    if type(estimator) in _AVERAGED:
        _require_readable(estimator)
        members = getattr(estimator, "estimators_", [estimator])
        return read_forest([member.tree_ for member in members], estimator.n_features_in_), "identity"
    model, precision = trees_of(estimator)
    return read_trees(model, precision=precision)


def _require_readable(estimator: Estimator) -> None:
    name = type(estimator).__name__
    if type(estimator) not in _TREES:
        raise NotCompilable(f"{name} is neither a linear model nor a tree, a forest or gradient boosting")
    if _TREES[type(estimator)] is np.float32 and getattr(estimator, "is_categorical_", None) is not None:
        raise NotCompilable(f"the splits on categories of a {name} cannot be read")


def trees_of(estimator: Estimator) -> tuple[treelite.Model, Precision]:
    _require_readable(estimator)
    name, precision = type(estimator).__name__, _TREES[type(estimator)]
    whole = _as_forest(estimator) if isinstance(estimator, tree.BaseDecisionTree) else estimator
    try:
        return treelite.sklearn.import_model(whole), precision
    except Exception as error:  # It reads private attributes, so a newer scikit-learn can fail it in any way.
        raise NotCompilable(f"Treelite cannot read this {name} ({error})") from error


def _as_forest(lone_tree: Estimator) -> Estimator:
    # Treelite reads only ensembles.
    forest = (
        ensemble.RandomForestClassifier if is_classifier(lone_tree) else ensemble.RandomForestRegressor
    )(1)
    fitted = {name: value for name, value in vars(lone_tree).items() if name.endswith("_")}
    vars(forest).update(fitted, estimators_=[lone_tree])
    return forest


def _identity(_: Estimator) -> Link:
    return "identity"


def _generalised(estimator: Estimator) -> Link:
    return "exponential" if isinstance(estimator._base_loss.link, LogLink) else "identity"


def _logistic(estimator: Estimator) -> Link:
    return "sigmoid" if len(estimator.classes_) == 2 else "softmax"


def _descended(estimator: Estimator) -> Link:
    if estimator.loss != "log_loss" or len(estimator.classes_) > 2:
        raise NotCompilable("SGDClassifier compiles only with `log_loss` and two classes")
    return "sigmoid"


_LEAST_SQUARES_AND_KIN = """
    ARDRegression BayesianRidge ElasticNet ElasticNetCV HuberRegressor Lars LarsCV Lasso LassoCV LassoLars
    LassoLarsCV LassoLarsIC LinearRegression OrthogonalMatchingPursuit OrthogonalMatchingPursuitCV
    QuantileRegressor Ridge RidgeCV SGDRegressor TheilSenRegressor"""
_LINEAR: dict[type, Callable[[Estimator], Link]] = {
    **{getattr(linear_model, name): _identity for name in _LEAST_SQUARES_AND_KIN.split()},
    svm.LinearSVR: _identity,
    linear_model.GammaRegressor: _generalised,
    linear_model.PoissonRegressor: _generalised,
    linear_model.TweedieRegressor: _generalised,
    linear_model.LogisticRegression: _logistic,
    linear_model.LogisticRegressionCV: _logistic,
    discriminant_analysis.LinearDiscriminantAnalysis: _logistic,
    linear_model.SGDClassifier: _descended,
}
_AVERAGED = (
    tree.DecisionTreeRegressor,
    tree.DecisionTreeClassifier,
    tree.ExtraTreeRegressor,
    tree.ExtraTreeClassifier,
    ensemble.RandomForestRegressor,
    ensemble.RandomForestClassifier,
    ensemble.ExtraTreesRegressor,
    ensemble.ExtraTreesClassifier,
)
_TREES: dict[type, Precision] = {
    **dict.fromkeys(_AVERAGED, np.float32),
    ensemble.GradientBoostingRegressor: np.float32,
    ensemble.GradientBoostingClassifier: np.float32,
    ensemble.HistGradientBoostingRegressor: np.float64,
    ensemble.HistGradientBoostingClassifier: np.float64,
}
