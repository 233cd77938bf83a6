import subprocess
import sys

import joblib
import numpy as np
import pytest
import sklearn
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler, TargetEncoder
from xgboost import XGBClassifier, XGBRegressor

from service_core.errors import Invalid
from service_core.models.artifacts import converted
from service_core.models.artifacts.converting import file_of
from service_core.models.artifacts.formats import read_artifact

from .scikit_learn_models import NUMBERS, TEXTS, artifact_of, encoder, fit, own_answers, served, split
from .serving import refusal

XGBOOST = {"n_estimators": 20, "n_jobs": 1}
LIGHTGBM = XGBOOST | {"verbose": -1, "min_child_samples": 5}


def beside_numbers(transformer):
    return make_column_transformer((transformer, TEXTS), remainder="passthrough")


ENCODERS = {
    "dense": lambda: encoder(sparse_threshold=0),
    "sparse": lambda: encoder(sparse_threshold=1),
    "gaps kept": lambda: beside_numbers(OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)),
    "frames": lambda: beside_numbers(TargetEncoder(target_type="continuous")).set_output(transform="pandas"),
}


def assert_served_as_it_answers(pipeline, others):
    artifact, model, rows = served(pipeline, others)
    np.testing.assert_allclose(model.predict(rows), own_answers(pipeline, others), rtol=1e-5, atol=1e-6)
    return artifact


@pytest.mark.parametrize("front", ENCODERS)
@pytest.mark.parametrize("library", ["xgboost", "lightgbm"])
@pytest.mark.parametrize("name", ["ames", "credit", "penguins"])
def test_a_pipeline_gives_its_own_answers(name, library, front):
    training, targets, others = split(name)
    kinds, options = {
        "xgboost": ((XGBRegressor, XGBClassifier), XGBOOST),
        "lightgbm": ((LGBMRegressor, LGBMClassifier), LIGHTGBM),
    }[library]
    targets = targets if name == "ames" else targets.astype("category").cat.codes.astype(int)
    pipeline = fit(make_pipeline(ENCODERS[front](), kinds[name != "ames"](**options)), training, targets)
    artifact = assert_served_as_it_answers(pipeline, others)
    assert (artifact.library, artifact.signature.labels) == (library, None)


def test_codes_that_lightgbm_splits_as_categories():
    training, targets, others = split("diamonds")
    pipeline = make_pipeline(ENCODERS["gaps kept"](), LGBMRegressor(**LIGHTGBM, min_data_per_group=5))
    pipeline.fit(training, targets, lgbmregressor__categorical_feature=[0, 1, 2])
    assert_served_as_it_answers(pipeline, others.assign(color=others["color"].replace("E", "new")))


def test_frames_that_passed_by_a_global_setting():
    training, targets, others = split("diamonds")
    with sklearn.config_context(transform_output="pandas"):
        steps = beside_numbers(OneHotEncoder(sparse_output=False)), StandardScaler(), XGBRegressor(**XGBOOST)
        pipeline = make_pipeline(*steps).fit(training, targets)
    assert_served_as_it_answers(pipeline, others)


def test_a_search_gives_way_to_its_best_pipeline():
    training, targets, others = split("diamonds")
    pipeline = make_pipeline(encoder(), XGBRegressor(**XGBOOST))
    search = GridSearchCV(pipeline, {"xgbregressor__max_depth": [2, 3]}, cv=2).fit(training, targets)
    assert_served_as_it_answers(search, others)


@pytest.mark.parametrize("in_pipeline", [True, False])
def test_lightgbms_labels_are_kept(in_pipeline):
    training, targets, others = split("penguins")
    model = (
        make_pipeline(encoder(), LGBMClassifier(**LIGHTGBM)) if in_pipeline else LGBMClassifier(**LIGHTGBM)
    )
    columns = list(training) if in_pipeline else NUMBERS(training)
    artifact = assert_served_as_it_answers(fit(model, training[columns], targets), others[columns])
    assert artifact.signature.labels == ("Adelie", "Chinstrap", "Gentoo")


@pytest.mark.parametrize("booster", [XGBRegressor(**XGBOOST), LGBMRegressor(**LIGHTGBM)])
def test_training_rows_are_still_noticed(booster):
    training, targets, others = split("ames")
    pipeline = fit(make_pipeline(encoder(sparse_threshold=1), booster), training, targets)
    for table in (training, others):
        artifact, _, rows = served(pipeline, table)
        assert artifact.footprint.left_by(rows) == (table is training)


class Doubled(LGBMRegressor):
    def predict(self, table):
        return 2 * super().predict(table)


@pytest.mark.parametrize(
    ("steps", "words"),
    [
        ((encoder(sparse_threshold=0), PCA(3), XGBRegressor(**XGBOOST)), "PCA is not among"),
        ((encoder(), Doubled(**LIGHTGBM)), "other answers"),
        (
            (beside_numbers("passthrough").set_output(transform="pandas"), LGBMRegressor(**LIGHTGBM)),
            'cut".* must be encoded',
        ),
    ],
)
def test_a_pipeline_that_does_not_compile_is_refused_with_the_reason(steps, words):
    training, targets, _ = split("diamonds")
    training = training.astype(dict.fromkeys(TEXTS(training), "category"))
    with pytest.raises(Invalid, match=words):
        file_of(fit(make_pipeline(*steps), training, targets))


@pytest.fixture(scope="module")
def pipeline():
    return fit(make_pipeline(encoder(), LGBMClassifier(**LIGHTGBM)), *split("penguins")[:2])


def test_a_trusted_pickle_is_read_as_its_conversion(pipeline, tmp_path):
    joblib.dump(pipeline, path := tmp_path / "model.joblib")
    assert converted.dump(read_artifact(path, "pickle")) == file_of(pipeline).content


def test_the_file_is_read_without_the_libraries(pipeline, tmp_path):
    (path := tmp_path / "model").write_bytes(file_of(pipeline).content)
    script = """
import pathlib, sys
sys.modules.update(xgboost=None, lightgbm=None)
from service_core.models.artifacts.formats import format_of, read_artifact
path = pathlib.Path(sys.argv[1])
assert read_artifact(path, format_of(path, pickle_allowed=False)).compiled.outputs == 3
"""
    subprocess.run([sys.executable, "-c", script, path], check=True)


def test_a_damaged_file_is_refused(pipeline, tmp_path):
    artifact, path = artifact_of(pipeline), tmp_path / "model"
    signatures = [{"inputs": ()}, {"outputs": 2}, {"labels": ("Adelie",)}, {"task": "regression"}]
    changes = [{"signature": artifact.signature.model_copy(update=each)} for each in signatures]
    changes += [{"compiled": None}, {"library": "onnx"}]
    damaged = [converted.dump(artifact.model_copy(update=each)) for each in changes]
    for content in [*damaged, converted.dump(artifact)[:-500]]:
        path.write_bytes(content)
        assert refusal(path).startswith("damaged_model: the converted file")
