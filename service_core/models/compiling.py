"""From a fitted estimator to a model: plain arrays if they give its answers, and otherwise itself."""

from collections.abc import Callable
from typing import Any

import numpy as np
import treelite.sklearn
from sklearn import ensemble, linear_model, tree
from sklearn.base import is_classifier

from ..arrays import Floats
from .linear import Linear
from .links import LINKS, Link
from .model import CompiledModel, FittedModel, Head, ScikitLearnModel
from .saved_estimator import Estimator, SavedEstimator, agree, answers_of, spaced_rows
from .steps import Step
from .tree_reading import NotCompilable, read_trees

_COMPARED_ROWS = 2_000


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
        head, link = compile_estimator(estimator, spaced_rows(encoded, _COMPARED_ROWS).copy())
    except NotCompilable as reason:
        saved = SavedEstimator.of(estimator, encoded)
        return ScikitLearnModel(estimator=saved, why_not_compiled=str(reason), **shared)
    return CompiledModel(head=head, link=link, **shared)


def compile_estimator(estimator: Estimator, values: Floats) -> tuple[Head, Link]:
    """A head and link that give the estimator's answers on `values`, or `NotCompilable`."""
    if type(estimator) not in _COMPILERS:
        raise NotCompilable(f"{type(estimator).__name__} is neither a linear model nor made of trees")
    head, link = _COMPILERS[type(estimator)](estimator)
    if not agree(LINKS[link](head.apply(values)), answers_of(estimator, values)):
        raise NotCompilable("the compiled model gave other answers than the original")
    return head, link


def _weights(estimator: Estimator) -> Linear:
    weights = np.atleast_2d(estimator.coef_)
    return Linear(weights=weights, intercepts=np.full(len(weights), estimator.intercept_))


def _linear(estimator: Estimator) -> tuple[Head, Link]:
    return _weights(estimator), "identity"


def _poisson(estimator: Estimator) -> tuple[Head, Link]:
    return _weights(estimator), "exponential"


def _logistic(estimator: Estimator) -> tuple[Head, Link]:
    return _weights(estimator), "sigmoid" if len(estimator.classes_) == 2 else "softmax"


def _boosting(estimator: Estimator) -> tuple[Head, Link]:
    return read_trees(_through_treelite(estimator), precision=np.float64)


def _forest(estimator: Estimator) -> tuple[Head, Link]:
    return read_trees(_through_treelite(estimator), precision=np.float32)


def _lone_tree(estimator: Estimator) -> tuple[Head, Link]:
    # Treelite reads only ensembles.
    forest = (
        ensemble.RandomForestClassifier if is_classifier(estimator) else ensemble.RandomForestRegressor
    )(1)
    fitted = {name: value for name, value in vars(estimator).items() if name.endswith("_")}
    vars(forest).update(fitted, estimators_=[estimator])
    return _forest(forest)


def _through_treelite(estimator: Estimator) -> treelite.Model:
    try:
        return treelite.sklearn.import_model(estimator)
    except Exception as error:  # It reads private attributes, so a newer scikit-learn can fail it in any way.
        raise NotCompilable(f"Treelite cannot read this {type(estimator).__name__} ({error})") from error


_COMPILERS: dict[type, Callable[[Estimator], tuple[Head, Link]]] = {
    linear_model.LinearRegression: _linear,
    linear_model.Ridge: _linear,
    linear_model.Lasso: _linear,
    linear_model.ElasticNet: _linear,
    linear_model.PoissonRegressor: _poisson,
    linear_model.LogisticRegression: _logistic,
    tree.DecisionTreeRegressor: _lone_tree,
    tree.DecisionTreeClassifier: _lone_tree,
    ensemble.RandomForestRegressor: _forest,
    ensemble.RandomForestClassifier: _forest,
    ensemble.ExtraTreesRegressor: _forest,
    ensemble.ExtraTreesClassifier: _forest,
    ensemble.HistGradientBoostingRegressor: _boosting,
    ensemble.HistGradientBoostingClassifier: _boosting,
}
