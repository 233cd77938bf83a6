"""Making a loaded estimator safe to call.

scikit-learn checks the rows that it is given, but takes its own attributes on trust, and its native code
(like Treelite's) follows any index that it finds in them. A file sets every attribute.
"""

import inspect
from collections.abc import Callable, Iterator
from functools import partial
from types import FunctionType
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.interpolate import BSpline
from sklearn.base import BaseEstimator, is_classifier
from sklearn.ensemble._forest import BaseForest
from sklearn.ensemble._gb import BaseGradientBoosting
from sklearn.ensemble._hist_gradient_boosting.common import PREDICTOR_RECORD_DTYPE
from sklearn.ensemble._hist_gradient_boosting.gradient_boosting import BaseHistGradientBoosting
from sklearn.ensemble._hist_gradient_boosting.predictor import TreePredictor
from sklearn.ensemble._stacking import _BaseStacking
from sklearn.neighbors._base import NeighborsBase
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm._base import BaseLibSVM
from sklearn.tree import BaseDecisionTree
from sklearn.tree._tree import Tree
from sklearn.utils import check_array

from .allowed import FUNCTIONS
from .feed import as_table
from .saved_estimator import Estimator
from .soundness import require, require_below

# Otherwise the file could start processes, write to the log, or name a folder to unpickle from.
_OUR_SETTINGS = {"n_jobs": None, "verbose": False, "memory": None}
_PLACES_OF_FUNCTIONS = ("func", "inverse_func", "score_func", "_asarray", "_call")


def vet(estimator: Estimator) -> None:
    """Raise unless `estimator` is sound, and put right what is the service's to set."""
    everything = objects_in(estimator)
    for holder in everything:
        _check_places(holder)
        if isinstance(holder, BaseEstimator):
            vars(holder).update({name: ours for name, ours in _OUR_SETTINGS.items() if name in vars(holder)})
    # What an object holds comes before it, so a check may call on that.
    for each in everything:
        for kind, (fitted, check) in _CHECKS.items():
            if isinstance(each, kind) and hasattr(each, fitted):
                check(each)


def objects_in(root: object) -> list[Any]:
    """Everything that `root` holds, once, each after what it holds in turn; and last, `root`."""
    seen: set[int] = set()

    def visit(holder: object) -> Iterator[object]:
        if id(holder) not in seen:
            seen.add(id(holder))
            for _, held in _contents(holder):
                yield from visit(held)
            yield holder

    return list(visit(root))


def _contents(holder: object) -> list[tuple[object, object]]:
    """What `holder` holds, each with its name if it has one."""
    if isinstance(holder, np.ndarray):
        return [(None, each) for each in holder.flat] if holder.dtype == object else []
    if isinstance(holder, list | tuple | set):
        return [(None, each) for each in holder]
    if isinstance(holder, dict):
        return list(holder.items())
    return list(_attributes(holder).items())


def _attributes(holder: object) -> dict[str, Any]:
    is_code = inspect.isclass(holder) or inspect.isroutine(holder) or inspect.ismodule(holder)
    return {} if is_code else getattr(holder, "__dict__", {})


def _check_places(holder: object) -> None:
    for name in _attributes(holder):
        method = inspect.getattr_static(type(holder), name, None)
        require(not inspect.isroutine(method), f"the method {name} is replaced")
    for place, held in _contents(holder):
        if isinstance(held, Tree):
            require(isinstance(holder, BaseDecisionTree) and place == "tree_", "a tree is out of place")
        elif isinstance(held, FunctionType | partial):
            require(place in _PLACES_OF_FUNCTIONS, "a function is out of place")


def _check_function(transformer: Estimator) -> None:
    for function in (transformer.func, transformer.inverse_func):
        called = function.func if isinstance(function, partial) else function
        require(called in (None, check_array, *FUNCTIONS), "a FunctionTransformer's function is not allowed")


def _check_stack(stack: Estimator) -> None:
    methods = {"predict", "predict_proba", "decision_function", "drop"}
    require(set(stack.stack_method_) <= methods, "a stack calls a method that does not predict")


def _check_sparse(matrix: Any) -> None:
    require(matrix.format in ("csr", "csc"), "a sparse matrix is in neither rows nor columns")
    matrix.check_format(full_check=True)
    require((np.diff(matrix.indptr) >= 0).all(), "a sparse matrix's index is out of range")


def _check_spline(spline: Any) -> None:
    knots, degree = spline.t, spline.k
    require(
        knots.ndim == 1 and 0 <= degree < len(knots) - degree - 1 <= len(spline.c),
        "a spline's degree is out of range",
    )
    require((np.diff(knots) >= 0).all(), "a spline's knots are not in order")


def _rebuild_search(neighbours: Estimator) -> None:
    names = {name: value for name, value in vars(neighbours).items() if name == "feature_names_in_"}
    targets = neighbours._y
    if is_classifier(neighbours) and targets.ndim == 1:
        targets = neighbours.classes_[targets]
    neighbours.fit(neighbours._fit_X, targets)
    neighbours.__dict__.update(names)


def _check_machine(machine: Estimator) -> None:
    require(machine.kernel in ("linear", "poly", "rbf", "sigmoid"), "an SVM's kernel is not one of libsvm's")
    require(not {"_impl", "_sparse_kernels"} & set(vars(machine)), "an SVM's kind is replaced")
    count, classes = len(machine.support_), len(machine._n_support)
    pairs = classes * (classes - 1) // 2
    odds = pairs if getattr(machine, "_effective_probability", False) else len(machine._probA)
    coefficients = machine._dual_coef_.data if machine._sparse else machine._dual_coef_
    require(
        machine.support_vectors_.shape == (count, machine.n_features_in_)
        and (not machine._sparse or machine.support_vectors_.format == "csr")
        and classes == (len(machine.classes_) if is_classifier(machine) else 2) > 1
        and machine._dual_coef_.shape == (classes - 1, count)
        and coefficients.size == (classes - 1) * count
        and machine._intercept_.shape == (pairs,)
        and len(machine._probA) == len(machine._probB) == odds in (0, pairs),
        "an SVM's arrays do not fit together",
    )
    if is_classifier(machine):
        require_below(machine._n_support, count + 1, "a count of support vectors")
        require(machine._n_support.sum() == count, "an SVM's arrays do not fit together")


def _check_tree(estimator: Estimator) -> None:
    tree, inputs = estimator.tree_, estimator.n_features_in_
    is_category = getattr(estimator, "is_categorical_", None)
    require(
        type(tree) is Tree
        and (tree.node_count, tree.n_features) == (tree.capacity, inputs)
        and (is_category is None or len(is_category) == inputs)
        and tree.value.size,
        "a tree miscounts its parts",
    )
    _check_splits(tree.children_left != -1, tree.children_left, tree.children_right, tree.feature, inputs)


def _check_members(trees: Any, inputs: int) -> None:
    require(
        all(isinstance(tree, BaseDecisionTree) and tree.tree_.n_features == inputs for tree in trees),
        "an ensemble's trees do not read its columns",
    )


def _check_forest(forest: Estimator) -> None:
    _check_members(forest.estimators_, forest.n_features_in_)
    require(np.shape(getattr(forest, "n_classes_", 1)) in ((), (forest.n_outputs_,)), "classes go missing")
    forest.n_estimators = len(forest.estimators_)


def _margins(booster: Estimator) -> int:
    classes = len(booster.classes_) if is_classifier(booster) else 1
    require(booster.n_trees_per_iteration_ == (classes if classes > 2 else 1), "a round miscounts its trees")
    return int(booster.n_trees_per_iteration_)


def _check_booster(booster: Estimator) -> None:
    rounds, margins = booster.estimators_.shape
    _check_members(booster.estimators_.flat, booster.n_features_in_)
    start = booster._raw_predict_init(np.zeros((2, booster.n_features_in_)))
    require(start.shape == (2, margins) == (2, _margins(booster)), "a round miscounts its trees")
    require(not is_classifier(booster) or booster.n_classes_ == len(booster.classes_), "classes go missing")
    # Early stopping leaves fewer rounds than were asked for, and Treelite reads as many as were.
    booster.n_estimators = rounds


def _check_histogram_booster(booster: Estimator) -> None:
    inputs, margins = booster.n_features_in_, _margins(booster)
    is_category, baseline = booster._bin_mapper.is_categorical_, booster._baseline_prediction
    require(is_category.shape == (inputs,) and "_in_fit" not in vars(booster), "columns go missing")
    require((baseline.shape, baseline.dtype) == ((1, margins), np.float64), "a round miscounts its trees")
    for trees in booster._predictors:
        require(len(trees) == margins, "a round miscounts its trees")
        for tree in trees:
            _check_boosted_tree(tree, is_category)
    if (encoder := booster._preprocessor) is not None:
        zeros = [np.zeros(1, object)] * inputs
        require(encoder.n_features_in_ == inputs, "columns go missing")
        for names in (None, getattr(encoder, "feature_names_in_", None)):
            require(encoder.transform(as_table(zeros, names)).shape == (1, inputs), "columns go missing")


def _check_boosted_tree(tree: Any, is_category: NDArray[Any]) -> None:
    nodes = tree.nodes
    require(
        type(tree) is TreePredictor and (nodes.dtype, nodes.ndim) == (PREDICTOR_RECORD_DTYPE, 1),
        "a tree's nodes are of another type",
    )
    is_split = nodes["is_leaf"] == 0
    _check_splits(is_split, nodes["left"], nodes["right"], nodes["feature_idx"], len(is_category))
    by_category = nodes[is_split & (nodes["is_categorical"] != 0)]
    require(is_category[by_category["feature_idx"]].all(), "a number is split as a category")
    require(tree.raw_left_cat_bitsets.shape[1:] == (8,), "a set of categories is not of 256 bits")
    require_below(by_category["bitset_idx"], len(tree.raw_left_cat_bitsets), "a set of categories")
    # Treelite tells a leaf by its left child.
    require(not nodes["left"][~is_split].any(), "a leaf's child is out of range")


def _check_splits(
    is_split: NDArray[Any], left: NDArray[Any], right: NDArray[Any], columns: NDArray[Any], inputs: int
) -> None:
    require(len(is_split), "a tree has no nodes")
    splits = np.flatnonzero(is_split)
    require_below(columns[splits], inputs, "a split's column")
    children = np.stack([left[splits], right[splits]])
    require(((splits < children) & (children < len(is_split))).all(), "a node's child is out of range")
    require(np.bincount(children.ravel()).max(initial=0) <= 1, "a node has two parents")


_CHECKS: dict[Any, tuple[str, Callable[[Any], None]]] = {
    FunctionTransformer: ("func", _check_function),
    _BaseStacking: ("stack_method_", _check_stack),
    sparse.sparray | sparse.spmatrix: ("format", _check_sparse),
    BSpline: ("t", _check_spline),
    NeighborsBase: ("_fit_X", _rebuild_search),
    BaseLibSVM: ("support_vectors_", _check_machine),
    BaseDecisionTree: ("tree_", _check_tree),
    BaseForest: ("estimators_", _check_forest),
    BaseGradientBoosting: ("estimators_", _check_booster),
    BaseHistGradientBoosting: ("_predictors", _check_histogram_booster),
}
"""Each kind's check, after the attribute without which it predicts nothing: a template has none."""
