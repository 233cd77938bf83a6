"""One data folder, served before and after an upgrade of Python and scikit-learn."""

import pytest

from tests.real_tables import real_table
from tests.service import Service
from tests.system.environments import environment, installed, uv

pytestmark = pytest.mark.system

COMPILED = [
    ("gradient_boosting", "body_mass_g"),
    ("gradient_boosting", "species"),
    ("random_forest", "body_mass_g"),
    ("random_forest", "species"),
    ("ridge", "body_mass_g"),
    ("logistic", "species"),
]
SAVED = [("nearest_neighbors", "body_mass_g"), ("nearest_neighbors", "species")]


def test_predictors_answer_the_same_after_an_upgrade(
    wheel, latest_python_with_git_url, tmp_path, tmp_path_factory
):
    older = environment(tmp_path_factory.mktemp("older"), wheel)
    uv("pip", "install", "--python", older, "--no-deps", "scikit-learn==1.9.1")
    assert installed(older)["scikit-learn"] != installed(latest_python_with_git_url)["scikit-learn"]
    penguins = real_table("penguins")

    def answers(service):
        return {
            name: service.predict(name, penguins.drop(target).to_dicts()) for name, target in targets.items()
        }

    targets = {}
    with Service(tmp_path, python=older) as old:
        dataset = old.upload(penguins)
        for estimator, target in COMPILED + SAVED:
            name = f"{estimator}.{target}"
            model = {"estimator": estimator, "params": {"C": 1} if estimator == "logistic" else {}}
            old.calibrate(name=name, dataset=dataset, target=target, model=model)
            assert old.describe(name)["compiled"] == ((estimator, target) in COMPILED)
            targets[name] = target
        before = answers(old)

    with Service(tmp_path, python=latest_python_with_git_url) as new:
        assert answers(new) == before
        for name in targets:
            assert new.calibrate(**new.describe(name)["request"])["version"] == 2
