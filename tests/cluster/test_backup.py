"""The steps of docs/production.md, taken while the service runs."""

import shutil
import sqlite3
import subprocess
from contextlib import closing

import pytest

from tests.cluster.machines import Machine, all_ready
from tests.cluster.servers import postgres_program
from tests.cluster.traffic import RECIPE, ROWS
from tests.service import ok

pytestmark = pytest.mark.system


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_a_backup_restores_datasets_predictors_and_feedback(database, postgres, houses, tmp_path):
    def machine(name, role):
        urls = {"database": postgres.new_database(), "storage": str(tmp_path / name / "data" / "blobs")}
        return Machine(tmp_path / name, role, **urls if database == "postgres" else {})

    def all_it_holds(service):
        paths = (f"/datasets/{dataset}/file", "/predictors/kept/coverage", "/jobs")
        return [service.predict("kept", ROWS), *(service.api.get(path).text for path in paths)]

    old, new = machine("old", "serve"), machine("new", "api")
    with old:
        all_ready(old)
        old.calibrate(name="kept", dataset=(dataset := old.upload(houses)), adaptive=True, **RECIPE)
        shutil.copytree(old.data_dir / "blobs", new.data_dir / "blobs")
        ok(old.api.post("/predictors/kept/feedback", json={"rows": [[100, "Bath", 900]]}))
        late, held = old.upload("x\n1\n"), all_it_holds(old)
        if database == "postgres":
            source, target = (each.environment["GIVEORTAKE_DATABASE_URL"] for each in (old, new))
            dump = subprocess.check_output([postgres_program("pg_dump"), "--format=custom", source])
            subprocess.run(
                [postgres_program("pg_restore"), "--no-owner", "--dbname", target], input=dump, check=True
            )
        else:
            with closing(sqlite3.connect(old.data_dir / "giveortake.sqlite")) as records:
                records.execute("VACUUM INTO ?", [str(new.data_dir / "giveortake.sqlite")])
        shutil.copytree(old.data_dir / "blobs", new.data_dir / "blobs", dirs_exist_ok=True)
    shutil.rmtree(old.data_dir)
    with new:
        all_ready(new)
        assert all_it_holds(new) == held
        assert new.api.get(f"/datasets/{late}/file").text.split() == ["x", "1"]
