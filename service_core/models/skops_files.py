"""Estimators as skops files: only listed types load, and no index is followed before it is checked."""

import copy
import io
import json
import math
import shutil
import zipfile
from collections.abc import Callable
from typing import Any

import skops.io

from ..errors import Invalid, listed
from .allowed import ALLOWED
from .saved_estimator import Estimator
from .soundness import require
from .vetting import objects_in, vet

Node = dict[str, Any]
"""An object, as skops describes it."""

_SCHEMA = "schema.json"
_NOTHING = {"__class__": "str", "__module__": "builtins", "__loader__": "JsonNode", "content": "null"}
# A search tree is only an index of the rows, and is safer built again than checked.
_LEFT_OUT = {"BallTree", "KDTree", "AdamOptimizer", "SGDOptimizer"}
_WRAPPERS = {
    "GridSearchCV",
    "RandomizedSearchCV",
    "HalvingGridSearchCV",
    "HalvingRandomSearchCV",
    "FrozenEstimator",
    "FixedThresholdClassifier",
    "TunedThresholdClassifierCV",
    "_RemainderColsList",  # A list, in a ColumnTransformer of 1.5 or 1.6.
}
_WRAPPED = ("best_estimator_", "estimator_", "estimator", "data")
# What skops cannot save, and pipelines often hold: columns chosen by `frame.select_dtypes().columns`, say.
_PLAIN: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(("builtins.range", "pandas.Index", "pandas.RangeIndex", "pandas.Series"), list),
    "pandas.NAType": lambda _: math.nan,
}


def dump(estimator: Estimator) -> bytes:
    plain = {id(each): change(each) for each in objects_in(estimator) if (change := _PLAIN.get(_name(each)))}
    return bytes(skops.io.dumps(copy.deepcopy(estimator, plain) if plain else estimator))


def load(file: bytes) -> Estimator:
    """The estimator, safe to call. A search or the like gives way to the estimator that it settled on.

    Raises `Invalid` for a type off the list, and anything at all for a damaged file.
    """
    with zipfile.ZipFile(io.BytesIO(file)) as archive:
        schema = json.dumps(json.loads(archive.read(_SCHEMA), object_hook=_essential))
        trusted = _allowed_names(schema)
        estimator = skops.io.loads(_with_schema(archive, schema), trusted=trusted)
    vet(estimator)
    return estimator


def writer_of(file: bytes) -> str | None:
    """The version of scikit-learn that the file's estimator was saved under, if it holds one."""
    with zipfile.ZipFile(io.BytesIO(file)) as archive:
        schema = json.loads(archive.read(_SCHEMA))
    try:
        return str(json.loads(_attributes(schema)["_sklearn_version"]["content"]))
    except KeyError, TypeError:
        return None


def _name(thing: object) -> str:
    return f"{type(thing).__module__.partition('.')[0]}.{type(thing).__name__}"


def _attributes(node: Node) -> dict[str, Node]:
    attributes: dict[str, Node] = node["content"]["content"]
    return attributes


def _essential(node: Node) -> Node:
    """`node` without what only fitting needed, so that none of that has to be trusted."""
    if node.get("__module__") == "_loss":  # Its name in scikit-learn's builds before 1.9.
        return node | {"__module__": "sklearn._loss._loss"}
    if not str(node.get("__module__")).startswith("sklearn."):
        return node
    if node["__class__"] in _LEFT_OUT:
        return _NOTHING
    if node["__class__"] in _WRAPPERS:
        attributes = _attributes(node)
        return node | next(attributes[name] for name in _WRAPPED if name in attributes)
    return node


def _allowed_names(schema: str) -> list[str]:
    named: set[tuple[str, str]] = set()

    def note(node: Node) -> Any:
        if "__loader__" in node:
            named.add((node["__loader__"], f"{node['__module__']}.{node['__class__']}"))
        return node.get("protocol")

    # Older protocols name functions in other fields.
    require(json.loads(schema, object_hook=note) >= 2, "it was written by a skops before 0.10")
    if refused := sorted({name for loader, name in named if name not in ALLOWED.get(loader, ())}):
        raise Invalid(
            "type_not_allowed",
            f"the model holds {listed(refused)}, which the service does not load. For XGBoost or LightGBM, "
            "use `giveortake convert`. Or do that part before the rows are sent, "
            "export the model to ONNX, or calibrate on its predictions",
        )
    return [name for _, name in named]


def _with_schema(archive: zipfile.ZipFile, schema: str) -> bytes:
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as changed:
        changed.writestr(_SCHEMA, schema)
        for name in set(archive.namelist()) - {_SCHEMA}:
            with archive.open(name) as source, changed.open(name, "w", force_zip64=True) as target:
                shutil.copyfileobj(source, target)
    return file.getvalue()
