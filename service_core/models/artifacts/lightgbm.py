"""LightGBM's text files."""

import re
from dataclasses import dataclass
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

import msgspec
import numpy as np
import treelite
from numpy.typing import NDArray

from ...arrays import Floats, Integers
from ...errors import listed, quoted
from ..links import Link
from ..soundness import require, require_below, require_same_length
from ..steps import Lookup, Step
from ..tree_reading import NotCompilable
from ..trees import LARGEST, NEAR_ZERO
from .artifact import Artifact
from .boosters import artifact_of, faults_of, input_of, require_tree
from .boosters import bind as bind
from .formats import Format
from .signature import Input

_OBJECTIVES: dict[str, Link] = {
    "regression": "identity",
    "regression_l1": "identity",
    "huber": "identity",
    "fair": "identity",
    "quantile": "identity",
    "mape": "identity",
    "poisson": "exponential",
    "gamma": "exponential",
    "tweedie": "exponential",
    "cross_entropy": "logistic",
    "binary": "sigmoid",
    "multiclass": "softmax",
    "multiclassova": "one_against_all",
}
# A split's `decision_type` has a bit for being on a category, and two for what counts as missing.
_ON_CATEGORY, _MISSING, _ZERO, _NAN = 1, 12, 4, 8

Lines = dict[str, str]


@dataclass
class _Tree:
    """The fields that Treelite reads, by LightGBM's names."""

    num_leaves: int
    num_cat: int
    split_feature: Integers
    threshold: Floats
    decision_type: Integers
    left_child: Integers
    right_child: Integers
    leaf_value: Floats
    leaf_count: Integers
    cat_boundaries: Integers
    cat_threshold: Integers


def read(path: Path, form: Format) -> Artifact:
    with faults_of("LightGBM"):
        body, ending, footer = path.read_text("utf-8-sig").partition("\nend of trees\n")
        require(ending, "its trees do not end")
        header, *blocks = (_lines(block) for block in body.split("\nTree="))
        if header["version"] not in ("v3", "v4"):
            raise NotCompilable(f"its format is {quoted(header['version'])}; save it with LightGBM 3 or 4")
        link, slope = _link(header)
        inputs = _inputs(header, footer)
        margins = int(header["num_class"])
        if not blocks:
            raise NotCompilable("it has no trees")
        require(len(blocks) == len(header["tree_sizes"].split()), "a tree is absent")
        require(margins > 0 and len(blocks) % margins == 0, "the classes have unequal numbers of trees")
        trees = [_tree(lines, len(inputs)) for lines in blocks]
        zero_is_missing = _take_out_zeros(trees)
        return artifact_of(
            "lightgbm",
            _through_treelite(trees, len(inputs), margins, averaged="average_output" in header),
            inputs,
            link,
            precision=np.float64,
            baseline=np.zeros(margins),
            slope=slope,
            steps=_unseen_as_missing(inputs, trees),
            zero_is_missing=zero_is_missing,
        )


def _lines(block: str) -> Lines:
    return {name: value for name, _, value in (line.partition("=") for line in block.split("\n"))}


def _link(header: Lines) -> tuple[Link, float]:
    """The link, and what multiplies the margins before it."""
    objective, *options = header.get("objective", "custom").split(" ")
    if objective not in _OBJECTIVES:
        raise NotCompilable(
            f"its objective, {quoted(objective)}, gives neither an amount nor probabilities that are "
            f"understood here; those that do are {', '.join(_OBJECTIVES)}"
        )
    settings = _lines("\n".join(options).replace(":", "="))
    slope = float(settings.get("sigmoid", 1))
    require(slope > 0, "its sigmoid is not positive")
    return "signed_square" if "sqrt" in settings else _OBJECTIVES[objective], slope


def _inputs(header: Lines, footer: str) -> list[Input]:
    names, ranges = header["feature_names"].split(" "), header["feature_infos"].split(" ")
    require(len(names) == len(ranges) == int(header["max_feature_idx"]) + 1, "a feature has no name")
    # Only Python's package writes a last line, so a file that ends just before it may be whole.
    require(
        re.search(r"\nend of parameters\n\s*(pandas_categorical:.*\s*)?\Z", footer),
        "its last lines are absent",
    )
    stored = footer.partition("\npandas_categorical:")[2] or "null"
    lists = msgspec.json.decode(stored, type=list[list[str | bool | int | float]] | None) or []
    declared = re.findall(r"\d+", "".join(re.findall(r"\n\[categorical_feature: ([\d,]*)\]", footer)))
    categories = _columns_of(lists, ranges, set(map(int, declared)))
    unnamed = names == [f"Column_{column}" for column in range(len(names))]
    return [input_of(None if unnamed else name, categories.get(at, ())) for at, name in enumerate(names)]


def _columns_of(lists: list[list[Any]], ranges: list[str], declared: set[int]) -> dict[int, list[Any]]:
    """Each list of categories by its column. The file has the lists in order, without their columns.

    An ordered category is split as a number, and numbers may be split as categories. So take the one placing
    in which each column's values are codes of its list, and the most lists fall on declared categories.
    """
    largest = np.array([_largest_code(each) for each in ranges])
    gains = np.array([at in declared or each[:1] not in "[n" for at, each in enumerate(ranges)])
    best, before = [], np.zeros(len(ranges))
    for categories in lists:
        # Text may go by a mere likeness, since calibration would refuse it in a column of numbers.
        likeness = (
            (largest == len(categories) - 1) * any(isinstance(each, str) for each in categories) / 2**20
        )
        best.append(np.where(largest < len(categories), before + gains + likeness, -np.inf))
        before = np.maximum.accumulate(np.append(-np.inf, best[-1][:-1]))
    placed, end = {}, len(ranges)
    for categories, scores in zip(reversed(lists), reversed(best), strict=True):
        require(scores[:end].max() >= 0, "its categories fit none of its features")
        end, *rivals = np.flatnonzero(scores[:end] == scores[:end].max()).tolist()
        if rivals:
            raise NotCompilable(
                f"the file does not say which column has the categories {listed(categories)}. "
                "Train with that column unordered and in `categorical_feature`, or as plain numbers"
            )
        placed[end] = categories
    return placed


def _largest_code(seen: str) -> float:
    """Of a column whose training values were `[least:most]`, `code:code:…` or `none`."""
    if seen == "none":
        return -1
    values = np.array(seen.strip("[]").split(":"), np.float64)
    are_codes = (values == values.round()).all() and (values.min() >= 0 or not seen.startswith("["))
    return float(values.max()) if are_codes else np.inf


def _tree(lines: Lines, features: int) -> _Tree:
    if lines.get("is_linear", "0") != "0":
        raise NotCompilable("its leaves are linear models; train it without `linear_tree`")

    def numbers(name: str, kind: type = np.int32) -> NDArray[Any]:
        return np.array(lines.get(name, "").split(), kind)

    columns, types, thresholds = (
        numbers("split_feature"),
        numbers("decision_type"),
        numbers("threshold", float),
    )
    left, right, values = numbers("left_child"), numbers("right_child"), numbers("leaf_value", float)
    require_same_length(columns, types, thresholds, left, right, values[1:])
    require(len(values) and np.isfinite(values).all(), "a leaf has no value")
    require(not np.isnan(thresholds).any(), "a split has no threshold")
    children = np.concatenate([left, right])
    require((children < len(left)).all(), "a node's index is out of range")
    # Leaves are numbered -1, -2 and so on.
    require_tree(np.where(children < 0, len(left) + ~children.astype(np.int64), children), 2 * len(left) + 1)
    require_below(columns, features, "a feature's index")
    require_below(types, _MISSING, "a split's type")
    bounds, bits = numbers("cat_boundaries"), numbers("cat_threshold", np.uint32)
    require_below(thresholds[types & _ON_CATEGORY > 0], len(bounds) - 1, "a split's categories")
    require((np.diff(bounds, prepend=0, append=len(bits)) >= 0).all(), "a split's categories are absent")
    # The one value that is on this threshold counts as zero, and so as above it.
    thresholds[thresholds == -NEAR_ZERO] = np.nextafter(-NEAR_ZERO, -1)
    thresholds, counts = thresholds.clip(-LARGEST, LARGEST), numbers("leaf_count")
    require(len(counts) in (0, len(values)), "a leaf has no count")
    sets = max(len(bounds) - 1, 0)
    return _Tree(len(values), sets, columns, thresholds, types, left, right, values, counts, bounds, bits)


def _take_out_zeros(trees: list[_Tree]) -> list[int]:
    """The columns where zero is missing. Treelite would ignore their splits' sides, so they are told NaN."""
    found: dict[int, set[int]] = {_ZERO: set(), _NAN: set()}
    for tree in trees:
        kinds = tree.decision_type & (_MISSING | _ON_CATEGORY)
        for kind, columns in found.items():
            columns.update(tree.split_feature[kinds == kind].tolist())
        tree.decision_type[kinds == _ZERO] += _NAN - _ZERO
    if found[_ZERO] & found[_NAN]:
        raise NotCompilable("only some of its trees were trained with `zero_as_missing`")
    return sorted(found[_ZERO])


def _unseen_as_missing(inputs: list[Input], trees: list[_Tree]) -> tuple[Step, ...]:
    """As pandas codes them. A split on a category already sends the two the same way."""
    as_numbers = np.concatenate(
        [tree.split_feature[tree.decision_type & _ON_CATEGORY == 0] for tree in trees]
    )
    sizes = {at: len(levels) for at in np.unique(as_numbers).tolist() if (levels := inputs[at].levels)}
    if not sizes:
        return ()
    codes = np.concatenate([np.arange(size) for size in sizes.values()])
    lookup = Lookup(
        inputs=len(inputs),
        columns=np.array(list(sizes)),
        bounds=np.cumsum([0, *sizes.values()]),
        keys=codes,
        replacements=codes,
        otherwise=np.full(len(sizes), np.nan),
    )
    return (lookup,)


def _through_treelite(trees: list[_Tree], features: int, margins: int, *, averaged: bool) -> treelite.Model:
    objective = f"multiclass num_class:{margins}" if margins > 1 else "regression"
    with NamedTemporaryFile("w") as file:
        file.write(f"num_class={margins}\nmax_feature_idx={features - 1}\nobjective={objective}\n")
        file.write("average_output\n" if averaged else "")
        for number, tree in enumerate(trees):
            file.write(f"Tree={number}\n")
            for name, value in vars(tree).items():
                file.write(f"{name}={' '.join(map(str, np.ravel(value).tolist()))}\n")
        file.flush()
        return treelite.frontend.load_lightgbm_model(file.name)
