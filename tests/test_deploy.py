"""The files in deploy/ against their formats' schemas, and against what the product has."""

import json
import re
import subprocess
import sys
import tomllib
from importlib.metadata import version
from pathlib import Path

import kubernetes_validate
import pytest
import typer
import yaml

from giveortake.cli.running import commands
from giveortake.settings import Settings
from service_core.storage.store import Store
from tests.service import until

ROOT = Path(__file__).parent.parent
COMPOSE = ROOT / "deploy/compose.yml"
SERVICES = yaml.safe_load(COMPOSE.read_text())["services"]
RESOURCES = [
    each for file in sorted(ROOT.glob("deploy/kubernetes/*")) for each in yaml.safe_load_all(file.read_text())
]
PODS = [each["spec"]["template"] for each in RESOURCES if each["kind"] == "Deployment"]
CONTAINERS = [container for pod in PODS for container in pod["spec"]["containers"]]
COMMANDS = typer.main.get_command(commands).commands
IMAGE = f"giveortake:{version('giveortake')}"


def test_the_compose_file_fits_its_schema():
    command = [sys.executable, "-m", "check_jsonschema", "--builtin-schema=vendor.compose-spec", COMPOSE]
    run = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert run.returncode == 0, run.stdout + run.stderr


@pytest.mark.parametrize("release", ["1.30", "1.37"])
def test_the_manifests_fit_kubernetes_schemas_with_no_unknown_field(release):
    for resource in RESOURCES:
        kubernetes_validate.validate(resource, release, strict=True)


def test_commands_and_variables_are_the_products_and_their_values_parse(tmp_path):
    uses = [(each["command"], each["environment"]) for each in SERVICES.values() if each["image"] == IMAGE]
    uses += [
        (each["args"], {variable["name"]: variable["value"] for variable in each["env"]})
        for each in CONTAINERS
        if each["image"] == IMAGE
    ]
    assert sorted(name for (name,), _ in uses) == ["api", "api", "serve", "worker", "worker"]
    for (name,), variables in uses:
        with pytest.MonkeyPatch.context() as patch:
            for variable, value in variables.items():
                patch.setenv(variable, __file__ if variable == "GIVEORTAKE_BUNDLE" else value)
            settings = Settings(**COMMANDS[name].make_context(name, []).params)
        settings.upstreams()
        if settings.database_url:
            Store(tmp_path, settings.database_url, settings.storage_url).close()
    texts = [(ROOT / name).read_text() for name in ("Dockerfile", "docs/deploying.md", "docs/container.md")]
    named = set(re.findall(r"GIVEORTAKE_[A-Z_]+", str([texts, uses])))
    assert named <= {option.envvar for option in COMMANDS["serve"].params}


def test_the_image_installs_extras_that_exist():
    (extras,) = re.findall(r"/source\[(.*)\]", (ROOT / "Dockerfile").read_text())
    offered = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    assert {"postgres", "s3"} <= set(extras.split(",")) <= offered.keys()


def test_probes_ask_routes_that_need_no_key():
    paths = json.loads((ROOT / "openapi/openapi.json").read_text())["paths"]
    for container in CONTAINERS:
        if container["image"] == IMAGE and container["args"] != ["worker"]:
            assert container["ports"] == [{"name": "http", "containerPort": 8000}]
            for kind in ("startup", "readiness", "liveness"):
                asked = container[f"{kind}Probe"]["httpGet"]
                assert (asked["port"], paths[asked["path"]]["get"]["security"]) == ("http", [])


def test_every_container_is_confined_and_what_is_named_exists():
    for service in SERVICES.values():
        assert service["read_only"]
        assert service["user"] not in ("0", "root")
        assert service["deploy"]["resources"]["limits"].keys() == {"cpus", "memory"}
    for pod in (each["spec"] for each in PODS):
        assert (pod["securityContext"]["runAsNonRoot"], pod["enableServiceLinks"]) == (True, False)
        mounted = {mount["name"] for each in pod["containers"] for mount in each["volumeMounts"]}
        assert mounted == {volume["name"] for volume in pod["volumes"]}
    for container in CONTAINERS:
        assert container["securityContext"]["readOnlyRootFilesystem"]
        assert container["resources"]["limits"].keys() == {"cpu", "memory"}
    for selector in (resource["spec"]["selector"] for resource in RESOURCES):
        assert selector.get("matchLabels", selector) in [pod["metadata"]["labels"] for pod in PODS]


IN_A_CONTAINER = """
import builtins, os, sys
from giveortake.cli import main

def moved(use):
    return lambda path, *a, **k: use({"/sys/fs/cgroup/cpu.max": "cpu.max"}.get(path, path), *a, **k)

builtins.open, os.path.exists = moved(open), moved(os.path.exists)
os.cpu_count, os.sched_getaffinity = lambda: 64, lambda _: set(range(64))
main()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="control groups are Linux's")
def test_a_workers_slots_follow_the_cpu_limit_and_not_the_machines_cores(tmp_path):
    (tmp_path / "cpu.max").write_text("250000 100000\n")
    with (log := tmp_path / "log").open("w") as file:
        command = [sys.executable, "-c", IN_A_CONTAINER, "worker", "--data-dir=data"]
        worker = subprocess.Popen(command, cwd=tmp_path, stdout=file, stderr=file)
    try:
        until(lambda: "worker ready" in log.read_text() or worker.poll() is not None, 240)
    finally:
        worker.terminate()
        worker.wait()
    assert '"slots":3,' in log.read_text()
