"""Damaged bundles for the loader. It runs in a process of its own, so that a crash is seen as one.

python -m tests.system.mutating COUNT BUNDLE...
"""

import faulthandler
import io
import json
import random
import resource
import sys
import traceback
import warnings
import zipfile
from collections import Counter
from pathlib import Path

import numpy as np

from service_core.errors import Problem
from service_core.predictors.answers import Question
from service_core.predictors.description import Description
from service_core.predictors.predictor import Predictor
from service_core.predictors.served import Served

MANIFEST = "manifest.json"
CELLS = {"number": (0.2, 0.2), "category": ("Bath", "Crewe"), "datetime": ("2024-05-01", "1900-01-01")}
VALUES = [None, True, 0, 1, 2, -1, 7, 2**31, 10**30, 0.5, -1e308, "", "x", "arrays/0.npy", [], [0], {}]


def places(node):
    for key in node if isinstance(node, dict) else range(min(len(node), 4)):
        yield node, key
        # A report is only shown, and would take most of the draws.
        if isinstance(node[key], dict | list) and key not in ("report", "origin"):
            yield from places(node[key])


def change_manifest(members, chance):
    manifest = json.loads(members[MANIFEST])
    node, key = chance.choice(list(places(manifest)))
    if chance.random() < 0.2:
        del node[key]
    elif type(node[key]) is int and chance.random() < 0.5:
        node[key] += chance.choice([-1, 1])
    else:
        node[key] = chance.choice(VALUES)
    members[MANIFEST] = json.dumps(manifest).encode()


def change_array(members, chance):
    name = chance.choice([name for name in members if name != MANIFEST])
    array = np.load(io.BytesIO(members[name]))
    if array.size and array.dtype.kind in "fiu" and chance.random() < 0.6:
        odd = [np.nan, np.inf, -1e308, 0] if array.dtype.kind == "f" else [-1, 0, 1, 100, 2**31 - 1, -(2**40)]
        array.flat[chance.randrange(array.size)] = np.array(chance.choice(odd)).astype(array.dtype)
    else:
        twice = np.concatenate([array, array])
        array = chance.choice([array[:0], array[:-1], array[::-1], array.T, array[..., :-1], twice])
    np.save(file := io.BytesIO(), array)
    members[name] = file.getvalue()


def change_header(members, chance):
    name = chance.choice([name for name in members if name != MANIFEST])
    array, file = np.load(io.BytesIO(members[name])), io.BytesIO()
    header = np.lib.format.header_data_from_array_1_0(array)
    np.lib.format.write_array_header_1_0(file, header | {"shape": (chance.choice([-1, 2**36, 2**70]),)})
    members[name] = chance.choice([file.getvalue() + array.tobytes(), flipped(members[name], chance, 128)])


def flipped(content, chance, within):
    """`within` is how many bytes, from the start or if negative from the end, may change."""
    content, at = bytearray(content), chance.randrange(min(abs(within), len(content)))
    content[at if within > 0 else -1 - at] = chance.randrange(256)
    return bytes(content)


def mutated(bundle, chance):
    change = chance.choice([change_manifest] * 4 + [change_array] * 4 + [change_header, None])
    if change is None:
        return flipped(bundle, chance, chance.choice([100, -500, len(bundle)]))
    with zipfile.ZipFile(io.BytesIO(bundle)) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    change(members, chance)
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def ending(bundle):
    """A bundle must be refused with a reason, or else describe itself and answer."""
    try:
        predictor = Predictor.load(bundle)
        Description.of(Served("damaged", 1, predictor), [1]).model_dump_json()
        rows = [[CELLS[feature.type][row] for feature in predictor.features] for row in range(2)]
        predictor.answer(predictor.reader.read(rows), Question(confidence=0.8))
    except Problem:
        return "refused"
    except Exception as error:
        place = [frame for frame in traceback.extract_tb(error.__traceback__) if "service_core" in frame[0]][
            -1
        ]
        return f"{type(error).__name__} at {Path(place.filename).name}:{place.lineno}"
    return "answered"


if __name__ == "__main__":
    faulthandler.enable()
    warnings.simplefilter("ignore")
    resource.setrlimit(resource.RLIMIT_DATA, (3 * 2**30,) * 2)
    for path in map(Path, sys.argv[2:]):
        bundle, seeds = path.read_bytes(), range(int(sys.argv[1]))
        endings = Counter(ending(mutated(bundle, random.Random(f"{path.stem} {seed}"))) for seed in seeds)
        print(json.dumps({"bundle": path.stem, **endings}), flush=True)
