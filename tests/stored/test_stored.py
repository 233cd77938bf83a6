"""What each release stored opens whole, and answers as it did then."""

import io
import json
import shutil
import zipfile
from contextlib import closing
from pathlib import Path

import pytest

from service_core.storage import versions
from service_core.storage.shelf import Shelf
from service_core.storage.store import Store
from tests.service import Service, ok
from tests.stored.make import ROWS

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/expected.json"))


def assert_still_holds(then, now):
    """A later release may add fields, and another processor may round otherwise."""
    if isinstance(then, dict):
        for name, value in then.items():
            assert_still_holds(value, now[name])
    elif isinstance(then, list):
        for pair in zip(then, now, strict=True):
            assert_still_holds(*pair)
    else:
        assert now == (pytest.approx(then) if isinstance(then, float) else then)


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_a_data_folder_and_a_bundle_open(release, tmp_path):
    expected = json.loads((release / "expected.json").read_text())
    shutil.unpack_archive(release / "data.zip", tmp_path / "data")
    with Service(tmp_path, "--job-days=36500", "--feedback-days=36500") as service:
        for path, answer in expected["read"].items():
            assert_still_holds(answer, ok(service.api.get(path)))
        for name, answer in expected["predicted"].items():
            assert_still_holds(answer, service.predict(name, ROWS))
        again = {"rows": [ROWS[0] | {"price": 900}], "ids": ["a"]}
        assert ok(service.api.post("/predictors/adaptive/feedback", json=again))["duplicates"] == 1
        ok(service.api.post("/predictors/copy/bundle", content=(release / "bundle.zip").read_bytes()))
        assert_still_holds(
            expected["predicted"]["folds"]["results"], service.predict("copy", ROWS)["results"]
        )
        assert service.job(expected["queued"], wait=280)["status"] == "succeeded"


def test_the_shelf_is_bounded_by_memory_however_small_the_files(tmp_path):
    bundle = (RELEASES[-1] / "bundle.zip").read_bytes()
    with zipfile.ZipFile(io.BytesIO(bundle)) as plain:
        size = sum(member.file_size for member in plain.infolist())
        with zipfile.ZipFile(squeezed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
            for name in plain.namelist():
                archive.writestr(name, plain.read(name))
    with closing(Store(tmp_path)) as store:
        store.migrate()
        shelf = Shelf(store, 2 * size - 1, {})
        for name in "ab":
            versions.add(store, name, squeezed.getvalue())
            shelf.fetch(name, None)
        shelf.reweigh()
        assert [bool(shelf.peek(name, None)) for name in "ab"] == [False, True]
