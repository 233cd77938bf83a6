"""Estimators as skops files: only listed types load, and no index is followed before it is checked."""

import copy
from collections.abc import Iterator
from typing import Any, get_args

import numpy as np
import skops.io
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.compose import ColumnTransformer
from sklearn.ensemble._hist_gradient_boosting.binning import _BinMapper
from sklearn.ensemble._hist_gradient_boosting.predictor import TreePredictor
from sklearn.neighbors._base import NeighborsBase
from sklearn.preprocessing import FunctionTransformer, LabelEncoder, OrdinalEncoder
from sklearn.tree import ExtraTreeClassifier, ExtraTreeRegressor
from sklearn.tree._tree import Tree

from .catalog import CATALOG
from .recipes import Task
from .saved_estimator import Estimator
from .soundness import require, require_below

# skops itself trusts plain data, and every scikit-learn estimator. `_ESTIMATORS` narrows those.
_ALSO_TRUSTED = [
    "functools.partial",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "sklearn.tree._tree.Tree",
    "sklearn.utils.validation.check_array",
]
_ESTIMATORS = {
    *(entry.load(task) for entry in CATALOG.values() for task in get_args(Task) if entry.fits(task)),
    # What those keep inside them.
    *(ExtraTreeClassifier, ExtraTreeRegressor),
    *(_BinMapper, ColumnTransformer, FunctionTransformer, LabelEncoder, OrdinalEncoder),
}


def dump(estimator: Estimator) -> bytes:
    if isinstance(estimator, NeighborsBase):
        # The search tree is only an index of the rows, and is safer built again than checked.
        estimator = copy.copy(estimator)
        estimator._tree = None
    return bytes(skops.io.dumps(estimator))


def load(file: bytes, *, inputs: int) -> Estimator:
    """The estimator that `dump` wrote, safe to call on rows of `inputs` columns."""
    estimator = skops.io.loads(file, trusted=_ALSO_TRUSTED)
    require(type(estimator) in _ESTIMATORS, f"{type(estimator).__name__} is not an allowed estimator")
    for held in _objects_in(estimator):
        if isinstance(held, BaseEstimator):
            require(type(held) in _ESTIMATORS, f"{type(held).__name__} is not an allowed estimator")
            require(held is estimator or not isinstance(held, NeighborsBase), "neighbours must stand alone")
        elif isinstance(held, Tree):
            _check_tree(held, inputs)
        elif isinstance(held, TreePredictor):
            _check_boosted_tree(held, estimator._bin_mapper.is_categorical_, inputs)
    if preprocessor := getattr(estimator, "_preprocessor", None):
        require(preprocessor.transform(np.zeros((1, inputs))).shape[1] == inputs, "columns go missing")
    if isinstance(estimator, NeighborsBase):
        targets = estimator.classes_[estimator._y] if hasattr(estimator, "classes_") else estimator._y
        estimator.fit(estimator._fit_X, targets)
    return estimator


def _objects_in(holder: object) -> Iterator[object]:
    """`holder`, and everything that it holds."""
    yield holder
    if isinstance(holder, np.ndarray):
        held = list(holder.flat) if holder.dtype == object else []
    elif isinstance(holder, list | tuple | set):
        held = list(holder)
    elif isinstance(holder, dict):
        held = list(holder.values())
    else:
        held = [] if isinstance(holder, type) else list(getattr(holder, "__dict__", {}).values())
    for each in held:
        yield from _objects_in(each)


def _check_tree(tree: Any, inputs: int) -> None:
    require((tree.node_count, tree.n_features) == (tree.capacity, inputs), "a tree miscounts its parts")
    _check_splits(tree.children_left != -1, tree.children_left, tree.children_right, tree.feature, inputs)


def _check_boosted_tree(tree: Any, is_category: NDArray[Any], inputs: int) -> None:
    nodes = tree.nodes
    _check_splits(nodes["is_leaf"] == 0, nodes["left"], nodes["right"], nodes["feature_idx"], inputs)
    by_category = nodes[(nodes["is_leaf"] == 0) & (nodes["is_categorical"] != 0)]
    require(is_category[by_category["feature_idx"]].all(), "a number is split as a category")
    require(tree.raw_left_cat_bitsets.shape[1:] == (8,), "a set of categories is not of 256 bits")
    require_below(by_category["bitset_idx"], len(tree.raw_left_cat_bitsets), "a set of categories")


def _check_splits(
    is_split: NDArray[Any], left: NDArray[Any], right: NDArray[Any], columns: NDArray[Any], inputs: int
) -> None:
    require(len(is_split), "a tree has no nodes")
    splits = np.flatnonzero(is_split)
    require_below(columns[splits], inputs, "a split's column")
    for children in (left[splits], right[splits]):
        require(((splits < children) & (children < len(is_split))).all(), "a node's child is out of range")
