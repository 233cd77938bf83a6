"""One data folder, served under scikit-learn 1.9 and then under 1.10."""

import pytest

from tests.real_tables import real_table
from tests.service import Service
from tests.system.environments import installed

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
    old_python_with_wheel, new_python_with_git_url, tmp_path
):
    assert installed(old_python_with_wheel)["scikit-learn"].startswith("1.9.")
    assert installed(new_python_with_git_url)["scikit-learn"].startswith("1.10.")
    penguins = real_table("penguins")

    def answers(service):
        return {
            name: service.predict(name, penguins.drop(target).to_dicts()) for name, target in targets.items()
        }

    targets = {}
    with Service(tmp_path, python=old_python_with_wheel) as old:
        dataset = old.upload(penguins)
        for estimator, target in COMPILED + SAVED:
            name = f"{estimator}.{target}"
            old.calibrate(name=name, dataset=dataset, target=target, model={"estimator": estimator})
            assert old.describe(name)["compiled"] == ((estimator, target) in COMPILED)
            targets[name] = target
        before = answers(old)

    with Service(tmp_path, python=new_python_with_git_url) as new:
        assert answers(new) == before
        for name in targets:
            assert new.calibrate(**new.describe(name)["request"])["version"] == 2
