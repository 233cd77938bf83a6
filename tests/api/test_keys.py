"""Keys with scopes, from a file that changes under a running service."""

import json
import re
import subprocess
import sys

import pytest

from giveortake.keys import Keys, KeyScope, parse_keys
from tests.service import Service, problem, until

FIXED = "the-simple-key"
KEYS = {scope.name: f"{scope.name}-0123456789abcdef" for scope in KeyScope}
LINES = "".join(f"{scope} {key}\n" for scope, key in KEYS.items())
FOR_PREDICT = {
    *("predict", "get_predictor", "get_version", "infer", "infer_of_version", "invocations", "metrics"),
    *("model_metadata", "model_metadata_of_version", "model_ready", "model_ready_of_version", "version"),
    *("server_metadata", "server_live", "server_ready", "live", "ready", "health", "ping"),
}
FOR_FEEDBACK = {"send_feedback", "get_coverage"}


def bearing(key):
    return {"Authorization": f"Bearer {key}"}


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    (path := tmp_path_factory.mktemp("keys") / "keys").write_text(LINES)
    return path


@pytest.fixture(scope="module")
def locked(file):
    with Service(file.parent, key=FIXED, environment={"GIVEORTAKE_KEYS_FILE": str(file)}) as running:
        yield running


@pytest.fixture(scope="module")
def name(locked, houses):
    request = {"dataset": locked.upload(houses), "target": "price", "model": {"estimator": "linear"}}
    return locked.calibrate(**request)["predictor"]


@pytest.mark.parametrize("scope", KeyScope, ids=lambda scope: scope.name)
def test_every_route_is_open_to_exactly_its_scopes(locked, scope):
    for path, operations in locked.api.get(f"{locked.url}/openapi.json").json()["paths"].items():
        for method, operation in operations.items():
            route = operation["operationId"]
            needed = (
                "predict" if route in FOR_PREDICT else "feedback" if route in FOR_FEEDBACK else "everything"
            )
            url = locked.url + re.sub(r"\{\w+\}", "1", path)
            answer = locked.api.request(method, url, headers=bearing(KEYS[scope.name]))
            if scope < KeyScope[needed]:
                assert f'the scope "{needed}"' in problem(answer, 403, "wrong_scope"), route
            else:
                assert answer.status_code not in (401, 403), route


@pytest.mark.parametrize("path", ["{}%2Fbundle", "{}/predict/../bundle", "{}/bundle?/predict", "{}/", ""])
def test_a_path_s_spelling_does_not_widen_a_scope(locked, name, path):
    answer = locked.api.get(f"/predictors/{path.format(name)}", headers=bearing(KEYS["predict"]))
    problem(answer, 403, "wrong_scope")


@pytest.mark.parametrize("scope", KeyScope, ids=lambda scope: scope.name)
@pytest.mark.parametrize("path", ["", "/versions/1"])
def test_only_a_key_for_everything_sees_true_values(locked, name, scope, path):
    report = locked.api.get(f"/predictors/{name}{path}", headers=bearing(KEYS[scope.name])).json()["report"]
    assert len(report["examples"]) == (100 if scope is KeyScope.everything else 0)


def test_keys_rotate_without_a_restart_and_are_never_logged(locked, file):
    def status(key):
        return locked.api.get(f"{locked.url}/v2", headers=bearing(key)).status_code

    new = "new-0123456789abcdef"
    assert status(new) == 401
    file.write_text(f"{LINES}predict {new}\n")
    assert (status(new), status(KEYS["predict"])) == (200, 200)
    file.write_text(f"predict {new}\nevrything {KEYS['everything']}\n")
    until(lambda: status(KEYS["predict"]) == 401)
    assert (status(new), status(KEYS["everything"]), status(FIXED)) == (200, 401, 200)
    file.write_text(LINES)
    assert status(KEYS["predict"]) == 200
    assert [2] in [line.get("broken_lines") for line in locked.logged()]
    assert not [key for key in (new, FIXED, *KEYS.values()) if key in locked.log.read_text()]


def test_no_other_process_is_given_a_key(locked, name, file):
    children = locked.family()[1:]
    assert locked.worker() in children
    for child in children:
        given = json.dumps([child.environ(), child.cmdline()])
        assert FIXED not in given
        assert f'"{file}"' not in given


def test_a_sidecar_takes_the_same_file(locked, name, house, tmp_path):
    (bundle := tmp_path / "bundle.zip").write_bytes(locked.bundle(name))
    (own := tmp_path / "keys").write_text(LINES)
    with Service(tmp_path, f"--bundle={bundle}", f"--keys-file={own}") as sidecar:
        problem(sidecar.ask(name, [house]), 401, "key_required")
        sidecar.api.headers.update(bearing(KEYS["predict"]))
        assert sidecar.predict(name, [house]) == locked.predict(name, [house])
        assert sidecar.api.post(f"{sidecar.url}/invocations", json={"dataframe_records": [house]}).is_success
        own.write_text("")
        until(lambda: sidecar.ask(name, [house]).status_code == 401)
        sidecar.api.headers.pop("Authorization")
        problem(sidecar.ask(name, [house]), 401, "key_required")


@pytest.mark.parametrize(
    "damage", [b"", b"everything\n", b"everything  \n", b"\xff\x00", b"everything a", None]
)
def test_a_broken_file_admits_nobody(tmp_path, damage):
    (path := tmp_path / "keys").write_text(LINES)
    keys = Keys("", path)
    assert keys.scope_of(KEYS["feedback"].encode()) is KeyScope.feedback
    path.unlink() if damage is None else path.write_bytes(damage)
    for key in ("", "a", "everything", *KEYS.values()):
        assert keys.scope_of(key.encode()) is None


def test_a_file_may_have_comments_and_come_from_windows():
    key = KEYS["predict"]
    text = f"\ufeff# shop\r\n\r\n  predict\t{key}  # old\r\neverything {key}\r\n{key}\r\n"
    assert parse_keys(text.encode()) == ({key.encode(): KeyScope.predict}, [5])


@pytest.mark.parametrize(
    ("text", "words"), [(None, "cannot be read"), ("# none\n", "holds no key"), ("admin hunter2", "line 1")]
)
def test_the_service_does_not_start_on_a_broken_file(tmp_path, text, words):
    if text:
        (tmp_path / "keys").write_text(text)
    command = [sys.executable, "-P", "-m", "giveortake", "serve", "--port=0", "--keys-file=keys"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=60)
    assert (run.returncode, words in run.stderr, "hunter2" in run.stderr) == (2, True, False)
