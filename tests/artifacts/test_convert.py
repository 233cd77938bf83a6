import subprocess
import sys

import joblib
import lightgbm
import numpy as np
import pytest
import sklearn
import xgboost
from sklearn import linear_model, svm
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from typer.testing import CliRunner

from giveortake.cli.converting import commands
from service_core.errors import Invalid
from service_core.models.artifacts.formats import bind, format_of, read_artifact

from .scikit_learn_models import NUMBERS, features_of, own_answers, rows_of, split


def fitted(estimator):
    training, targets, others = split("diamonds")
    return estimator.fit(training[NUMBERS(training)], targets), others[NUMBERS(others)]


def convert(*arguments):
    return CliRunner().invoke(commands, list(map(str, arguments)))


@pytest.fixture
def pickle(tmp_path):
    return tmp_path / "model.joblib"


@pytest.mark.parametrize(
    ("estimator", "suffix", "words"),
    [
        (linear_model.Ridge(), ".skops", "It compiles"),
        (svm.SVR(), ".skops", "SVR is neither"),
        (xgboost.XGBRegressor(n_estimators=5, n_jobs=1), ".ubj", "It compiles"),
        (lightgbm.LGBMRegressor(n_estimators=5, n_jobs=1, verbose=-1), ".txt", "It compiles"),
    ],
)
def test_a_pickle_and_its_conversion_give_the_models_own_answers(pickle, estimator, suffix, words):
    estimator, others = fitted(estimator)
    joblib.dump(estimator, pickle, compress=3)
    result = convert(pickle)
    assert (result.exit_code, words in result.stdout) == (0, True), result.output
    for path in (pickle, pickle.with_suffix(suffix)):
        artifact = read_artifact(path, format_of(path, pickle_allowed=path == pickle))
        rows = rows_of(features := features_of(artifact, others), others)
        answers = bind(artifact, features, rows).predict(rows)
        np.testing.assert_allclose(answers, own_answers(estimator, others), rtol=1e-5)


def test_what_the_service_would_refuse_is_not_written(pickle):
    joblib.dump(fitted(make_pipeline(FunctionTransformer(np.sin), linear_model.Ridge()))[0], pickle)
    result = convert(pickle, "-o", pickle.with_name("out"))
    assert (result.exit_code, "numpy.sin" in result.stderr) == (1, True)
    assert list(pickle.parent.iterdir()) == [pickle]


def test_the_pickle_is_never_overwritten(pickle):
    joblib.dump(fitted(linear_model.Ridge())[0], pickle)
    before = pickle.read_bytes()
    assert convert(pickle, "-o", pickle).exit_code == 2
    assert pickle.read_bytes() == before


@pytest.mark.parametrize(
    ("damage", "code"),
    [
        (lambda content: content[:200], "damaged_model"),
        (lambda content: content.replace(b"sklearn.linear", b"nowhere.linear"), "missing_library"),
        (
            lambda content: content.replace(
                sklearn.__version__.encode(), b"0.2.".ljust(len(sklearn.__version__), b"0")
            ),
            "incompatible_version",
        ),
    ],
)
def test_a_bad_pickle_is_refused_with_the_reason(pickle, damage, code):
    joblib.dump(fitted(linear_model.Ridge())[0], pickle)
    pickle.write_bytes(damage(pickle.read_bytes()))
    with pytest.raises(Invalid) as raised:
        read_artifact(pickle, "pickle")
    assert raised.value.code == code


def test_xgboosts_own_marker_of_missing_is_refused_since_its_file_loses_it(pickle):
    joblib.dump(fitted(xgboost.XGBRegressor(n_estimators=1, n_jobs=1, missing=0))[0], pickle)
    assert "missing=0" in convert(pickle).stderr


def test_the_command_line_starts_without_scikit_learn():
    script = "import sys, giveortake.cli.converting; sys.exit('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-P", "-c", script], check=False).returncode == 0
