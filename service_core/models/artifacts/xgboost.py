"""XGBoost's JSON and UBJ files."""

import json
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np
import treelite
from msgspec import Meta, Struct

from ...arrays import Floats
from ...errors import Invalid, listed, quoted
from ..links import LINKS, Link
from ..soundness import require, require_below, require_same_length
from ..tree_reading import NotCompilable
from . import ubjson
from .artifact import Artifact
from .boosters import CLASS_LINKS, artifact_of, faults_of, input_of, require_tree
from .boosters import bind as bind
from .formats import Format
from .signature import Input

_OBJECTIVES: dict[str, Link] = {
    "reg:squarederror": "identity",
    "reg:squaredlogerror": "identity",
    "reg:absoluteerror": "identity",
    "reg:pseudohubererror": "identity",
    "reg:quantileerror": "identity",
    "count:poisson": "exponential",
    "reg:gamma": "exponential",
    "reg:tweedie": "exponential",
    "reg:logistic": "logistic",
    "binary:logistic": "sigmoid",
    "binary:logitraw": "sigmoid",
    "multi:softprob": "softmax",
    "multi:softmax": "softmax",
}
# The scikit-learn wrapper that saved a model has the last word on its task.
_WRAPPED: dict[tuple[str | None, str], Link] = {
    ("classifier", "reg:logistic"): "sigmoid",
    ("regressor", "binary:logistic"): "logistic",
}
_OLDEST, _NEXT_MAJOR = [1, 6], [4]
_FIRST_TO_SAVE_ANY_TEXT = [3, 4]

Index = Annotated[int, Meta(ge=0, lt=2**31)]
Count = Annotated[int, Meta(ge=0, le=1_000_000)]


class _Tree(Struct):
    tree_param: dict[str, int]
    left_children: list[int]
    right_children: list[int]
    split_indices: list[int]
    split_type: list[int]
    split_conditions: list[float]
    """A leaf's is its value."""
    default_left: list[int]
    categories: list[Index]
    categories_nodes: list[Index]
    categories_segments: list[Index]
    categories_sizes: list[Index]
    sum_hessian: list[float] = []


class _Categories(Struct):
    values: list[int | float]
    offsets: list[Index] | None = None
    """Where each text starts among `values`, which are then its bytes."""


# Versions keep moving the weights of dropout. A field in a new place must not be passed over.
class _Forest(Struct, forbid_unknown_fields=True):
    trees: list[_Tree]
    tree_info: list[Index]
    gbtree_model_param: dict[str, Index]
    iteration_indptr: Any = None
    cats: dict[str, Any] = {}
    weight_drop: list[float] = []


class _Booster(Struct, forbid_unknown_fields=True):
    name: str
    model: Any = None
    gbtree: _Booster | None = None
    weight_drop: list[float] = []


class _Shape(Struct):
    base_score: str
    num_class: Count
    num_feature: Count
    num_target: Count = 1


class _Objective(Struct):
    name: str


class _Learner(Struct):
    attributes: dict[str, str]
    feature_names: list[str]
    gradient_booster: _Booster
    learner_model_param: _Shape
    objective: _Objective


class _Wrapper(Struct):
    role: str | None = msgspec.field(name="_estimator_type", default=None)


def read(path: Path, form: Format) -> Artifact:
    with faults_of("XGBoost"), np.errstate(all="ignore"):
        # Python's own parser, because XGBoost writes NaN.
        document = (json.loads if form == "xgboost_json" else ubjson.loads)(path.read_bytes())
        version = _version(document)
        learner = msgspec.convert(document["learner"], _Learner, strict=False)
        link = _link(learner)
        baseline = _baseline(learner, link)
        forest = _forest(learner, len(baseline))
        inputs = _inputs(learner, forest, version)
        _count_first_round(forest, link, baseline)
        model = _through_treelite(forest, len(inputs), len(baseline))
        return artifact_of("xgboost", model, inputs, link, precision=np.float32, baseline=baseline)


def _version(document: dict[str, Any]) -> list[int]:
    if "learner" not in document:
        raise Invalid(
            "unsupported_format",
            "the file is JSON, but not an XGBoost model. With XGBoost or LightGBM, "
            "send what `save_model` writes, and not what `dump_model` gives",
        )
    version: list[int] = msgspec.convert(document["version"], list[int])
    if not _OLDEST <= version < _NEXT_MAJOR:
        raise NotCompilable(
            f"version {'.'.join(map(str, version))} saved it; load it in one from 1.6 to 3, and save it again"
        )
    return version


def _link(learner: _Learner) -> Link:
    objective = learner.objective.name
    if learner.gradient_booster.name == "gblinear":
        raise NotCompilable("its booster is gblinear, which has no trees")
    if learner.learner_model_param.num_target != 1:
        raise NotCompilable("it has more than one target or quantile; save a model for each")
    if objective not in _OBJECTIVES:
        raise NotCompilable(
            f"its objective, {quoted(objective)}, gives neither an amount nor probabilities that are "
            f"understood here; those that do are {', '.join(_OBJECTIVES)}"
        )
    role = msgspec.convert(json.loads(learner.attributes.get("scikit_learn", "{}")), _Wrapper).role
    link = _WRAPPED.get((role, objective), _OBJECTIVES[objective])
    if role and (role == "classifier") != (link in CLASS_LINKS):
        raise NotCompilable(f"it is a {role}, and its objective, {quoted(objective)}, is not for one")
    return link


def _baseline(learner: _Learner, link: Link) -> Floats:
    """The margins before any tree. Most objectives save them as a prediction."""
    shape = learner.learner_model_param
    scores = np.array(shape.base_score.strip("[]").split(","), np.float32).astype(np.float64)
    if link == "exponential":
        scores = np.log(scores)
    elif learner.objective.name.endswith(":logistic"):
        scores = np.log(scores / (1 - scores))
    require(np.isfinite(scores).all(), "its base score is not a number")
    return np.full(max(shape.num_class, 1), scores)


def _forest(learner: _Learner, margins: int) -> _Forest:
    """The trees that count, checked, with their weights in their leaves."""
    booster = learner.gradient_booster
    forest: _Forest = msgspec.convert((booster.gbtree or booster).model, _Forest, strict=False)
    weights = booster.weight_drop or forest.weight_drop or [1.0] * len(forest.trees)
    require_same_length(forest.trees, forest.tree_info, weights)
    require_below(np.array(forest.tree_info), margins, "a tree's class")
    if "best_iteration" in learner.attributes:
        rounds = int(learner.attributes["best_iteration"]) + 1
        end = max(rounds, 0) * margins * forest.gbtree_model_param["num_parallel_tree"]
        del forest.trees[end:], forest.tree_info[end:]
    if not forest.trees:
        raise NotCompilable("it has no trees")
    for tree, weight in zip(forest.trees, weights, strict=False):
        _check(tree, learner.learner_model_param.num_feature)
        values = np.array(tree.split_conditions, np.float32)
        leaves = np.array(tree.left_children) < 0
        values[leaves] *= weight
        require(np.isfinite(values[leaves]).all(), "a leaf has no value")
        tree.split_conditions = np.nan_to_num(values).tolist()
    return forest


def _check(tree: _Tree, features: int) -> None:
    if tree.tree_param["size_leaf_vector"] > 1:
        raise NotCompilable('its leaves are vectors; train it with multi_strategy="one_output_per_tree"')
    by_node = (tree.left_children, tree.right_children, tree.split_indices, tree.split_type)
    require_same_length(*by_node, tree.split_conditions, tree.default_left, tree.sum_hessian)
    left, right, columns, types = np.array(by_node, np.int32)
    splits = left != -1
    require(len(left) and (right[~splits] == -1).all(), "a leaf has a child")
    require_tree(np.concatenate([left[splits], right[splits]]), len(left))
    require_below(columns[splits], features, "a feature's index")
    require_below(types, 2, "a split's type")
    require_same_length(tree.categories_nodes, tree.categories_segments, tree.categories_sizes)
    require(np.flatnonzero(types).tolist() == tree.categories_nodes, "a split has no categories")
    ends = np.add(tree.categories_segments, tree.categories_sizes)
    require_below(ends, len(tree.categories) + 1, "a split's last category")


def _inputs(learner: _Learner, forest: _Forest, version: list[int]) -> list[Input]:
    count = learner.learner_model_param.num_feature
    names: list[str | None] = [*learner.feature_names] or [None] * count
    stored = msgspec.convert(forest.cats.get("enc", []), list[_Categories]) or [_Categories([])] * count
    require_same_length(range(count), names, stored)
    return [input_of(name, _categories(each, version)) for name, each in zip(names, stored, strict=True)]


def _categories(stored: _Categories, version: list[int]) -> list[Any]:
    if stored.offsets is None:
        return stored.values
    text = np.array(stored.values, np.int64).astype(np.uint8).tobytes()
    names = [text[start:end] for start, end in pairwise(stored.offsets)]
    if not text.isascii() and version < _FIRST_TO_SAVE_ANY_TEXT:
        # It counted characters where it meant bytes.
        garbled = (name.decode(errors="replace") for name in names if not name.isascii())
        raise NotCompilable(
            f"before 3.4, XGBoost garbles categories that are not ASCII, such as {listed(garbled)}; "
            "rename them, or train with a later version"
        )
    return [name.decode() for name in names]


def _count_first_round(forest: _Forest, link: Link, baseline: Floats) -> None:
    """Turn sums of second derivatives into counts of rows, for the one round in which all rows' are equal."""
    if link in ("sigmoid", "logistic", "softmax"):
        chances = LINKS["softmax" if link == "softmax" else "logistic"](baseline[np.newaxis])[0]
        units = np.maximum(chances * (1 - chances) * (2 if link == "softmax" else 1), 1e-16)
        first_round = len(baseline) * forest.gbtree_model_param["num_parallel_tree"]
        for tree, margin in zip(forest.trees[:first_round], forest.tree_info, strict=False):
            tree.sum_hessian = (tree.sum_hessian / units[margin]).tolist()


def _through_treelite(forest: _Forest, features: int, margins: int) -> treelite.Model:
    def spelled(tree: _Tree) -> dict[str, Any]:
        zeros = [0] * len(tree.left_children)
        unread = {"parents": zeros} | dict.fromkeys(("loss_changes", "base_weights"), [0.0] * len(zeros))
        size = {"num_nodes": str(len(zeros)), "size_leaf_vector": "1"}
        return msgspec.structs.asdict(tree) | unread | {"tree_param": size}

    trees = {"trees": list(map(spelled, forest.trees)), "tree_info": forest.tree_info}
    shape = {"base_score": "0", "num_class": str(margins), "num_feature": str(features), "num_target": "1"}
    learner = {
        "gradient_booster": {"model": trees, "name": "gbtree"},
        "learner_model_param": shape,
        "objective": {"name": "multi:softprob" if margins > 1 else "reg:squarederror"},
    }
    return treelite.frontend.from_xgboost_json(
        msgspec.json.encode({"learner": learner, "version": [2, 1, 0]})
    )
