"""The winner as a bundle, and through the real server."""

import io
import json
import subprocess
import sys
import zipfile

import numpy as np
import pytest
import skops.io
from sklearn.linear_model import LinearRegression

from service_core.errors import Invalid
from service_core.parts import pack
from service_core.predictors.predictor import Predictor
from tests.auto.tables import quickly, skewed
from tests.conformal.calibrating import calibrate, numbers

TABLE, NEW = skewed(200), skewed(40, 1)
SERVE = """
import sys
from pathlib import Path

# Numba looks for SciPy's BLAS, and does without.
sys.modules["scipy"] = sys.modules["sklearn"] = None
from service_core.predictors.answers import Question
from service_core.predictors.predictor import Predictor

predictor = Predictor.load(Path(sys.argv[1]).read_bytes())
print(predictor.answer(predictor.reader.read([[0.5, 1, "Ayr"]]), Question()).results["upper"][0])
"""


@pytest.fixture(scope="module")
def made():
    return quickly(TABLE)


def test_a_row_gets_the_same_answer_alone_and_in_a_batch(made):
    assert [made.ends(NEW[at])[0].tolist() for at in range(len(NEW))] == made.ends(NEW).tolist()


def test_the_request_in_its_description_gives_the_same_bundle(made):
    assert pack(calibrate(TABLE, **made.predictor.origin.request).predictor) == pack(made.predictor)


def test_it_is_served_without_scikit_learn_or_scipy(made, tmp_path):
    (file := tmp_path / "bundle").write_bytes(pack(made.predictor))
    printed = subprocess.check_output([sys.executable, "-c", SERVE, file], text=True)
    assert float(printed) == made.ends(NEW[0].with_columns(x=0.5, z=1.0, town=np.array(["Ayr"])))[0, 1]


def parts(tree):
    if isinstance(tree, dict):
        yield tree
    for child in tree.values() if isinstance(tree, dict) else tree if isinstance(tree, list) else ():
        yield from parts(child)


def short(array):
    return array[1:]


def missing(array):
    return array * np.nan


@pytest.mark.parametrize(
    ("kind", "field", "damage"),
    [
        *(
            (kind, field, damage)
            for kind, fields in {
                "bend": ("corners", "heights"),
                "nearness": ("centres", "weights", "intercepts"),
                "blend": ("weights",),
                "with_spread": ("tails",),
            }.items()
            for field in fields
            for damage in (short, missing)
        ),
        ("bend", "corners", np.negative),
        ("blend", "within", lambda pair: pair[::-1]),
        ("blend", "warp", lambda warp: warp | {"floor": 2, "ceiling": 1}),
        ("with_spread", "floor", lambda _: 0),
    ],
)
def test_a_damaged_part_is_refused_at_load(made, kind, field, damage):
    with zipfile.ZipFile(io.BytesIO(pack(made.predictor))) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(files["manifest.json"])
    part = next(part for part in parts(manifest) if part.get("kind") == kind)
    if isinstance(name := part[field], str):
        np.save(array := io.BytesIO(), damage(np.load(io.BytesIO(files[name]))))
        files[name] = array.getvalue()
    else:
        part[field] = damage(part[field])
    with zipfile.ZipFile(bundle := io.BytesIO(), "w") as archive:
        for name, content in (files | {"manifest.json": json.dumps(manifest)}).items():
            archive.writestr(name, content)
    with pytest.raises(Invalid, match="damaged"):
        Predictor.load(bundle.getvalue())


def test_the_server_searches_by_default_and_says_what_it_tried(service, made):
    result = service.calibrate(dataset=service.upload(TABLE), target="y", budget_seconds=1)
    transform, model, tails = result["search"]
    assert [each["of"] for each in result["search"]] == ["transform", "model", "tails"]
    scores = {each["option"]: each["score"] for each in transform["tried"]}
    assert list(scores) == ["none", "sqrt", "log"]
    assert transform["winner"] == min(scores, key=scores.get) == "log"
    assert f"{scores['log']:.4g}" in transform["reason"]
    for choice in (model, tails):
        assert choice["winner"] in [each["option"] for each in choice["tried"]]
        assert sum(each["weight"] or 0 for each in choice["tried"]) == pytest.approx(1, abs=0.35)
    described = service.describe(result["predictor"])
    assert (described["score"], described["compiled"]) == ("auto", True)
    results = service.predict(result["predictor"], NEW.drop("y").to_dicts())["results"]
    assert [[each["lower"], each["upper"]] for each in results] == made.ends(NEW).tolist()


def test_a_stored_model_keeps_its_predictions_and_gains_tails(service):
    table = numbers(400).select("x", "y")
    line = LinearRegression().fit([[1], [5]], [22, 30])
    model = {"artifact": service.store_model(skops.io.dumps(line))}
    result = service.calibrate(dataset=service.upload(table), target="y", model=model, budget_seconds=1)
    assert ([each["of"] for each in result["search"]], result["report"]["calibration_rows"]) == (
        ["tails"],
        200,
    )
    calm, wild = service.predict(result["predictor"], [[1.25], [4.75]])["results"]
    assert (calm["prediction"], wild["prediction"]) == pytest.approx((22.5, 29.5))
    assert wild["upper"] - wild["lower"] > 1.3 * (calm["upper"] - calm["lower"])
