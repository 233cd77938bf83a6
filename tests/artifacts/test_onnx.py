import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from sklearn.linear_model import LinearRegression, LogisticRegression

from service_core.errors import Conflict, Invalid, Unavailable
from service_core.models.artifacts.formats import bind
from service_core.models.given import check_outputs
from service_core.models.onnx_model import OnnxModel
from service_core.models.onnx_session import runtime
from service_core.parts import pack, unpack
from tests.artifacts.serving import (
    features_and_rows,
    outcomes_of_damage,
    refusal,
    served,
    stored,
    task,
    with_bytes_changed,
)

pytestmark = pytest.mark.skipif(sys.version_info >= (3, 15), reason="onnxruntime has no build for it")

FLOAT, DOUBLE, INT64, STRING = TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.INT64, TensorProto.STRING
ML = "ai.onnx.ml"
tensor, node = helper.make_tensor_value_info, helper.make_node


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.onnx"


def save(path, nodes, inputs, outputs, **constants):
    weights = [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()]
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid(ML, 3), helper.make_opsetid("custom", 1)]
    graph = helper.make_graph(nodes, "model", inputs, outputs, weights)
    model = helper.make_model(graph, opset_imports=opsets, ir_version=9)
    path.write_bytes(model.SerializeToString())
    return model


def measures(name):
    table, targets = task(name)
    table = table.select_dtypes("number").fillna(0)
    return ((table - table.mean()) / table.std()).to_numpy(), targets


def save_product(path, weights, rows="N", then="Identity", **attributes):
    kind = helper.np_dtype_to_tensor_dtype(weights.dtype)
    nodes = [node("MatMul", ["X", "W"], ["margins"]), node(then, ["margins"], ["y"], **attributes)]
    inputs, outputs = (
        [tensor("X", kind, [rows, len(weights)])],
        [tensor("y", kind, [rows, *weights.shape[1:]])],
    )
    return save(path, nodes, inputs, outputs, W=weights)


@pytest.mark.parametrize("rows", ["N", None, 1])
@pytest.mark.parametrize("shape", [(-1,), (-1, 1)])
@pytest.mark.parametrize(("dtype", "slack"), [("float32", 1e-5), ("float64", 1e-12)])
def test_a_regression_matches_scikit_learn(path, rows, shape, dtype, slack):
    values, amounts = (each[:200] for each in measures("amount"))
    estimator = LinearRegression(fit_intercept=False).fit(values, amounts)
    save_product(path, estimator.coef_.astype(dtype).reshape(shape), rows)
    assert stored(path).signature.task == "regression"
    assert_allclose(served(path, values)[:, 0], estimator.predict(values), atol=slack)


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize("labels", [("b", "é", "a"), (7, -2, 300), (0, 1, 2)], ids=str)
def test_a_classifier_matches_scikit_learn_and_names_its_classes(path, labels, zipped):
    values, classes = measures("many")
    estimator = LogisticRegression().fit(values, classes)
    kind = STRING if isinstance(labels[0], str) else INT64
    classifier = node(
        "LinearClassifier",
        ["X"],
        ["label", "scores"],
        domain=ML,
        coefficients=estimator.coef_.ravel().tolist(),
        intercepts=estimator.intercept_.tolist(),
        post_transform="SOFTMAX",
        **{"classlabels_strings" if kind == STRING else "classlabels_ints": labels},
    )
    nodes, answer = [classifier], tensor("scores", FLOAT, [None, 3])
    if zipped:
        listing = {"classlabels_strings" if kind == STRING else "classlabels_int64s": labels}
        nodes.append(node("ZipMap", ["scores"], ["maps"], domain=ML, **listing))
        each = helper.make_map_type_proto(kind, helper.make_tensor_type_proto(FLOAT, []))
        answer = helper.make_value_info("maps", helper.make_sequence_type_proto(each))
    save(path, nodes, [tensor("X", FLOAT, [None, values.shape[1]])], [tensor("label", kind, [None]), answer])
    assert stored(path).signature.labels == (None if labels == (0, 1, 2) else labels)
    assert_allclose(served(path, values), estimator.predict_proba(values), atol=1e-5)


def test_one_probability_beside_a_label_is_the_second_class(path):
    nodes = [node("Sigmoid", ["X"], ["chance"]), node("Greater", ["X", "zero"], ["label"])]
    outputs = [tensor("label", TensorProto.BOOL, ["N", 1]), tensor("chance", FLOAT, ["N", 1])]
    save(path, nodes, [tensor("X", FLOAT, ["N", 1])], outputs, zero=np.float32(0))
    assert_allclose(served(path, {"odds": np.log([1, 3])}), [[0.5, 0.5], [0.25, 0.75]], atol=1e-6)


def save_columns(path, *, unknown_allowed=True):
    homes = ["rent", "owner", "parents", ""]
    nodes = [
        node("OneHotEncoder", ["Home"], ["homes"], domain=ML, cats_strings=homes, zeros=int(unknown_allowed)),
        node(
            "Imputer",
            ["Income"],
            ["filled"],
            domain=ML,
            imputed_value_floats=[99.0],
            replaced_value_float=np.nan,
        ),
        node("Cast", ["Age"], ["years"], to=FLOAT),
        node("Concat", ["homes", "filled", "years"], ["encoded"], axis=1),
        node("MatMul", ["encoded", "W"], ["y"]),
    ]
    inputs = [
        tensor("Home", STRING, ["N"]),
        tensor("Income", FLOAT, ["N", 1]),
        tensor("Age", INT64, ["N", 1]),
    ]
    return save(path, nodes, inputs, [tensor("y", FLOAT, ["N"])], W=np.float32([10, 20, 30, 40, 0.5, 2]))


def test_an_input_for_each_column_matches_the_definition(path):
    save_columns(path)
    table = pd.concat([task("amount")[0]] * 4)
    homes = table["Home"].astype(object).fillna("").map({"rent": 10, "owner": 20, "parents": 30, "": 40})
    assert table["Home"].isna().any()
    expected = homes.fillna(0) + table["Income"].fillna(99) / 2 + 2 * table["Age"]
    assert_allclose(served(path, table)[:, 0], expected)


def test_a_network_matches_onnxs_reference(path):
    values, _ = measures("many")
    model = save_product(path, np.random.default_rng(0).normal(size=(5, 3)), then="Softmax")
    assert_allclose(served(path, values), ReferenceEvaluator(model).run(None, {"X": values})[0], atol=1e-12)


@pytest.mark.parametrize(
    ("row", "fault"),
    [
        ({"Age": 30.5}, 'column "Age": the model takes int64, which cannot hold 30.5'),
        ({"Age": np.nan}, "cannot hold a missing value"),
        ({"Home": "boat"}, "fails on these rows .*Unknown Category"),
    ],
)
def test_rows_that_the_model_cannot_take_are_named(path, row, fault):
    save_columns(path, unknown_allowed=False)
    usual = {"Home": "rent", "Income": 1, "Age": 30}
    with pytest.raises(Invalid, match=fault):
        served(path, [usual, usual | row])


def test_logits_are_named_as_such(path):
    save_product(path, np.eye(5, 3))
    with pytest.raises(Invalid, match="logits"):
        check_outputs(served(path, measures("many")[0]), range(344))


def test_a_model_that_mixes_rows_is_refused(path):
    save_product(path, np.eye(5, 3), then="Softmax", axis=0)
    with pytest.raises(Invalid, match="one answer alone and another in a batch"):
        served(path, measures("many")[0])


@pytest.mark.parametrize(
    ("shape", "outputs", "reason"),
    [
        ([8, 2], {"y": FLOAT}, "the rows free or 1"),
        (["N", "M"], {"y": FLOAT}, "the features fixed"),
        (["N", 3, 8], {"y": FLOAT}, "shape ['N', 3, 8]"),
        (["N", 1], {"label": INT64}, 'not_probabilities: the model\'s outputs, "label", are labels'),
        (["N", 1], {"mean": FLOAT, "spread": FLOAT}, '"mean", "spread" may be the answer'),
    ],
)
def test_other_shapes_are_refused_with_the_reason(path, shape, outputs, reason):
    nodes = [node("Cast", ["X"], [name], to=kind) for name, kind in outputs.items()]
    save(path, nodes, [tensor("X", FLOAT, shape)], [tensor(*each, shape) for each in outputs.items()])
    assert reason in refusal(path)


@pytest.mark.parametrize("place", ["initializer", "constant", "branch"])
def test_weights_in_another_file_are_never_read(path, monkeypatch, place):
    monkeypatch.chdir(path.parent)
    (path.parent / "weights").write_bytes(np.float32(7).tobytes())
    weight = TensorProto(name="W", data_type=FLOAT, dims=[1], data_location=TensorProto.EXTERNAL)
    weight.external_data.add(key="location", value="weights")
    branch = helper.make_graph([node("Identity", ["W"], ["V"])], "b", [], [tensor("V", FLOAT, [1])], [weight])
    sources = {
        "initializer": [],
        "constant": [node("Constant", [], ["W"], value=weight)],
        "branch": [node("If", ["yes"], ["W"], then_branch=branch, else_branch=branch)],
    }
    nodes = [*sources[place], node("Add", ["X", "W"], ["y"])]
    model = save(path, nodes, [tensor("X", FLOAT, ["N"])], [tensor("y", FLOAT, ["N"])], yes=True)
    model.graph.initializer.extend([weight] * (place == "initializer"))
    path.write_bytes(model.SerializeToString())
    assert "its weights are in other files" in refusal(path)


def test_a_column_may_be_called_location(path):
    nodes = [node("Add", ["location", "W"], ["y"])]
    save(path, nodes, [tensor("location", FLOAT, ["N"])], [tensor("y", FLOAT, ["N"])], W=np.float32([7]))
    assert served(path, {"location": [1]}) == 8


def test_a_custom_operator_is_refused(path):
    nodes = [node("Mine", ["X"], ["y"], domain="custom")]
    save(path, nodes, [tensor("X", FLOAT, ["N"])], [tensor("y", FLOAT, ["N"])])
    assert "custom:Mine" in refusal(path)


def test_cut_or_altered_files_never_crash(path):
    save_columns(path)
    content = path.read_bytes()
    assert "damaged_model" in outcomes_of_damage(
        path, [*with_bytes_changed(content, 100, b"\0\1\x7f\xff"), content]
    )
    assert outcomes_of_damage(path, (content[:end] for end in range(3, len(content) - 40, 13))) == {
        "damaged_model"
    }


def test_other_answers_after_an_upgrade_name_both_versions(path):
    save_columns(path)
    artifact = stored(path)
    model = bind(artifact, *features_and_rows(artifact, task("amount")[0]))
    older = model.model_copy(update={"version": "1.0.0"})
    assert unpack(OnnxModel, pack(older)).row_cost == np.inf
    for change in ({"check_answers": model.check_answers * 1.001}, {"file": model.file[:50]}):
        with pytest.raises(Conflict, match=rf"onnxruntime 1\.0\.0, .* {runtime().__version__}") as caught:
            unpack(OnnxModel, pack(older.model_copy(update=change)))
        assert caught.value.code == "model_changed"


def test_without_onnxruntime_the_error_says_to_install_it(path, monkeypatch):
    save_columns(path)
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(Unavailable, match="pip install onnxruntime"):
        stored(path)


def test_no_reader_imports_the_library_that_wrote_its_files():
    script = (
        "import sys; from service_core.models.artifacts import lightgbm, onnx, xgboost;"
        "print({'lightgbm', 'onnx', 'onnxruntime', 'xgboost'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
