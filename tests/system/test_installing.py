"""The package as users get it: from a wheel or a git URL, with run-time dependencies alone."""

import zipfile

import pytest

from tests.service import Service, covered
from tests.system.environments import LOCK, installed, run

pytestmark = pytest.mark.system


@pytest.fixture(params=["python_with_wheel", "latest_python_with_git_url"])
def python(request):
    return request.getfixturevalue(request.param)


def test_the_wheel_holds_every_file_of_both_packages_and_no_other(repository, wheel):
    sources = {
        f"{package}/{name}"
        for package, folder in {"giveortake": "app", "service_core": "service_core"}.items()
        for name in run("git", "ls-files", cwd=repository / folder).splitlines()
    }
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == sources


def test_the_lock_pins_every_run_time_dependency(python):
    pins = {line.split()[0] for line in LOCK.read_text().splitlines()}
    assert {f"{name}=={version}" for name, version in installed(python).items()} <= pins
    assert "numba" in installed(python)


@pytest.mark.parametrize("own_app", [False, True], ids=["empty_folder", "folder_with_its_own_app"])
def test_the_command_runs_the_main_job_outside_the_checkout(python, tmp_path, houses, own_app):
    if own_app:
        (tmp_path / "app").mkdir()
        (tmp_path / "app" / "__init__.py").write_text("raise SystemExit('imported the app of the user')")
    service = Service(tmp_path, environment={"PYTHONPATH": str(tmp_path)})
    service.command = [python.with_name("giveortake"), "serve", f"--port={service.port}"]
    known, new = houses[:300], houses[300:].cast({"sold": str})
    with service:
        name = service.calibrate(dataset=service.upload(known.write_csv()), target="price")["predictor"]
        results = service.predict(name, new.drop("price").to_dicts())["results"]
    assert covered(results, new["price"]) >= 0.8
    assert max(result["upper"] - result["lower"] for result in results) < houses["price"].std()
