"""A predictor as one file: downloaded, imported, and served alone."""

import io
import subprocess
import sys
import zipfile

import pytest

from tests.service import Service, ok, problem


@pytest.fixture(scope="module")
def second_version(service, houses_id):
    name = service.calibrate(dataset=houses_id, target="price", model={"estimator": "linear"})["predictor"]
    service.calibrate(name=name, dataset=houses_id, target="price", model={"estimator": "extra_trees"})
    return name


def test_an_imported_bundle_answers_as_the_original(service, second_version, house):
    for number, pin in enumerate(({"version": 1}, {}), 1):
        imported = service.api.post("/predictors/copy/bundle", content=service.bundle(second_version, **pin))
        assert (imported.status_code, imported.json()["version"]) == (201, number)
        original = service.predict(second_version, [house], **pin)
        assert service.predict("copy", [house])["results"] == original["results"]


def test_a_sidecar_answers_as_the_service_and_stores_nothing(service, second_version, house, tmp_path):
    (file := tmp_path / "bundle.zip").write_bytes(service.bundle(second_version))
    with Service(tmp_path, f"--bundle={file}", key="secret") as sidecar:
        assert sidecar.predict(second_version, [house]) == service.predict(second_version, [house])
        assert sidecar.describe(second_version) == service.describe(second_version) | {"versions": [2]}
        assert "only version 2" in problem(
            sidecar.ask(second_version, [house], version=1), 404, "unknown_version"
        )
        problem(sidecar.ask("other", [house]), 404, "unknown_predictor")
        problem(sidecar.api.post("/datasets", content="a\n1"), 404, "not_found")
        problem(sidecar.api.get("/predictors/x", headers={"Authorization": "Bearer no"}), 401, "wrong_key")
        assert "giveortake_predicted_rows_total" in sidecar.api.get(f"{sidecar.url}/metrics").text
        (process,) = sidecar.family()
        libraries = (
            " ".join(mapped.path for mapped in process.memory_maps()) if sys.platform == "linux" else ""
        )
        assert not [name for name in ("sqlalchemy", "sqlite", "polars", "sklearn") if name in libraries]
    assert not sidecar.data_dir.exists()


def edited(bundle, edit):
    file = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(bundle)) as old, zipfile.ZipFile(file, "w") as new:
        for name in old.namelist():
            new.writestr(name, edit(old.read(name)) if name == "manifest.json" else old.read(name))
    return file.getvalue()


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda bundle: bundle[: len(bundle) // 2], "not a zip"),
        (lambda bundle: b"", "not a zip"),
        (
            lambda bundle: edited(bundle, lambda text: text.replace(b'"inputs":3', b'"inputs":1')),
            "out of range",
        ),
        (lambda bundle: edited(bundle, lambda text: text.replace(b'"format":1', b'"format":99')), "format"),
    ],
)
def test_a_damaged_bundle_is_refused_and_adds_nothing(service, second_version, damage, words):
    refusal = service.api.post("/predictors/broken/bundle", content=damage(service.bundle(second_version)))
    assert words in problem(refusal, 422, "damaged_bundle")
    assert "broken" not in [each["name"] for each in ok(service.api.get("/predictors"))["items"]]


def test_a_sidecar_does_not_start_on_what_is_no_bundle(tmp_path):
    (file := tmp_path / "bundle.zip").write_text("text")
    command = [sys.executable, "-P", "-m", "giveortake", "serve", f"--bundle={file}"]
    run = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert run.returncode == 1
    assert "is not a bundle" in run.stderr
    assert "Traceback" not in run.stderr
